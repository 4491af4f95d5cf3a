package capture_test

import (
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The simulation drives the real reader through a random history on virtual time and checks it against a model.
//
//	SIM_SEEDS=100000 runs that many seeds, from SIM_FIRST on.
//	SIM_SEED=17 replays one and prints its trace.
//
// Replays are exact because goroutines never draw from a shared random stream: each wait is a hash of the seed, the
// virtual time and what is being waited for.
func TestSimulation(t *testing.T) {
	first, count := envNumber(t, "SIM_FIRST", 1), envNumber(t, "SIM_SEEDS", 500)
	if os.Getenv("SIM_SEED") != "" {
		first, count = envNumber(t, "SIM_SEED", 0), 1
		oneAtATime(t)
	}
	var total simTotals
	failed := 0
	for seed := first; seed < first+count; seed++ {
		s := simulate(t, seed, extrasFor(seed), count == 1)
		if count == 1 {
			t.Logf("%+v\n%s", s.plan, s.log.text())
		}
		if len(s.model.violations) > 0 {
			t.Errorf("SIM_SEED=%d: %s", seed, s.model.violations[0])
			failed++
			require.Less(t, failed, 10, "too many seeds failed to go on")
		}
		total.add(s)
	}
	t.Logf("%d seeds from %d, %d failed: %+v", count, first, failed, total)
	if count >= 200 {
		require.NotZero(t, min(total.Resends, total.RacedPages, total.RacingWrites, total.LiveInOutage, total.LiveInBackfill),
			"the seeds no longer reach one of the cases that they are for")
	}
}

// These seeds each found a bug that the first few hundred do not reach. They did so with no extras.
func TestSimulationSeedsThatOnceFailed(t *testing.T) {
	for _, seed := range []uint64{5329, 9793, 24358, 40980} {
		require.Empty(t, simulate(t, seed, simExtras{}, false).model.violations, "seed %d", seed)
	}
}

// These found bugs in reading beside a snapshot, in the open second and without counts.
func TestSimulationSeedsThatOnceFailedOnALargeInstance(t *testing.T) {
	for _, seed := range []uint64{156, 340, 4533, 5065, 5602, 6341, 35345} {
		extras := extrasFor(seed)
		extras.Budget = simBudget{}
		require.Empty(t, simulate(t, seed, extras, false).model.violations, "seed %d", seed)
	}
}

// oneAtATime fixes the order of goroutines that wake at one instant, such as those that then queue for a request slot.
func oneAtATime(t *testing.T) {
	before := runtime.GOMAXPROCS(1)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

// resendID is random, and decides nothing.
var resendID = regexp.MustCompile(`[A-Z2-7]{26}`)

func TestSimulationReplaysExactly(t *testing.T) {
	oneAtATime(t)
	// Lines start with their time. Sorting them settles only the order of two tables that do the same at one instant.
	trace := func(seed uint64) []string {
		extras := extrasFor(seed)
		extras.Slots = 64 // The race detector shuffles goroutines, so leave them nothing to compete for.
		extras.Budget.PerHour = 0
		text := resendID.ReplaceAllString(simulate(t, seed, extras, true).log.text(), "ID")
		return slices.Sorted(strings.Lines(text + "\n"))
	}
	for seed := range envNumber(t, "SIM_REPLAYS", 40) {
		require.Equal(t, trace(seed), trace(seed), "seed %d", seed)
	}
}

func envNumber(t *testing.T, name string, otherwise uint64) uint64 {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	require.NoError(t, err, name)
	return n
}

type simTotals struct {
	Changes, Requests, BadAnswers, Messages, Crashes, CleanRestarts int
	// RacedPages counts changes to a row that a slow snapshot page was carrying.
	Resends, RacedPages, RacingWrites int
	// These count the times that a change had to get past a failing table or audit, or a backfill.
	LiveInOutage, LiveInBackfill int
}

func (total *simTotals) add(s *sim) {
	stats := s.in.Stats()
	total.Changes += s.model.writes
	total.Requests += stats.Requests
	total.BadAnswers += stats.Faults
	total.Messages += s.model.messages
	total.Crashes += s.crashes
	total.CleanRestarts += s.restarts
	total.Resends += s.model.resendsTaken
	total.RacedPages += s.model.racedPages
	total.RacingWrites += s.model.racingWrites
	total.LiveInOutage += s.liveInOutage
	total.LiveInBackfill += s.liveInBackfill
}
