package eventapi_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/fake"
)

const simKeys = 16

func TestSimulation(t *testing.T) {
	applytest.EachSeed(t, 100, func(t *testing.T, dice applytest.Dice) {
		s := newSimulation(t, dice)
		s.RunWithCrashes()
		s.check()
	})
}

func TestHandoverSimulation(t *testing.T) {
	applytest.EachSeed(t, 60, func(t *testing.T, dice applytest.Dice) {
		s := newSimulation(t, dice)
		s.RunWithHandovers()
		s.check()
	})
}

type step struct {
	*applytest.Step[apply.Message]
	key string
	bad bool
}

type simulation struct {
	*applytest.Simulation[apply.Message]
	steps []step
}

func newSimulation(t *testing.T, dice applytest.Dice) *simulation {
	// Among so many faults, a simulation is too patient ever to blame a 500, or a 200 without a count, on its event.
	handling := []fake.BadEventHandling{fake.BadEventSkipped, fake.BadEventStops, fake.BadEventSpoils, fake.BadEventGarbles}[dice.IntN(4)]
	r := newRig(t, fake.Options{Seed: dice.Seed, Settings: fake.Settings{
		NoGzip: true, Latency: fake.Latency{PerRequest: time.Millisecond + dice.UpTo(200*time.Millisecond), PerEvent: time.Millisecond},
		Events: fake.EventSettings{Refuse: refuseByType, OnBadEvent: handling, EmptyRefused: dice.Chance(0.3)},
	}})
	s := &simulation{Simulation: applytest.NewSimulation(r.Rig, dice)}
	role := []fake.RoleAnswer{fake.RoleAs400, fake.RoleAs403, fake.RoleAsNothing, fake.RoleAsLate400}[dice.IntN(4)]
	s.ErrorOutput, s.Slots = true, 1+dice.IntN(8)
	s.DenyWrites = func(denied bool) {
		r.switches(func(e *fake.EventSettings) { e.RoleMissing = map[bool]fake.RoleAnswer{true: role}[denied] })
	}
	bad := 0
	for seq := range 60 {
		key, why := s.IntN(simKeys), ""
		if bad < s.Policy.OutageThreshold-1 && s.Chance(0.03) {
			bad, why = bad+1, "Refused"
		}
		name := fmt.Sprint("key-", key)
		message := r.Message("", `{"message_key":%q,"severity":%d,"description":"%d","type":%q}`, name, s.IntN(6), seq, why)
		s.steps = append(s.steps, step{s.Add(key, message), name, why != ""})
	}
	return s
}

// check wants every good event stored, and each alert's in order. Only a crash may take an alert back to an earlier event.
func (s *simulation) check() {
	stored, latest := map[int]bool{}, map[string]int{}
	for i, write := range s.In.Writes("", "") {
		if slices.Contains(s.Crashes, i) {
			clear(latest)
		}
		seq, _ := strconv.Atoi(write.Values["description"])
		require.GreaterOrEqual(s, seq, latest[s.steps[seq].key], "the order of %s", s.steps[seq].key)
		stored[seq], latest[s.steps[seq].key] = true, seq
	}
	for seq, st := range s.steps {
		require.Equal(s, st.bad, st.Result.Err != nil, "event %d: %v", seq, st.Result.Err)
		require.Equal(s, !st.bad, stored[seq], "event %d", seq)
	}
}
