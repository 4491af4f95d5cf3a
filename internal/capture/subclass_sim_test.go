package capture_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/fake"
)

// TestClassSimulation changes, reclassifies and deletes rows between any two requests, under restarts, crashes, late commits and
// lagging replicas. What was sent has to add up to the table, each row with the columns of its class.
// SIM_CLASS_SEEDS sets how many histories it tries.
func TestClassSimulation(t *testing.T) {
	for seed := range envNumber(t, "SIM_CLASS_SEEDS", 20) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0xc1a55))
			options := quickAnswers()
			options.Seed, options.History, options.ReclassifyAudited = seed, time.Minute, random.IntN(3) == 0
			withClasses(t, options, func(r *rig) { (&classSimulation{rig: r, random: random, crashes: seed%2 == 1}).run() })
		})
	}
}

type classSimulation struct {
	*rig
	// crashes ends each run without its last checkpoint.
	crashes bool
	// mu guards the rest, since requests change rows too.
	mu     sync.Mutex
	random *rand.Rand
	ids    []string
}

var simulatedClasses = []string{items, servers, linux, printers}

func (s *classSimulation) run() {
	query := []string{"", "kind!=out"}[s.random.IntN(2)]
	s.conf.LateCommitWindow, s.conf.BackfillParallelism, s.limits.MaxConcurrent = time.Minute, 1+s.random.IntN(3), 1+s.random.IntN(3)
	*s.table() = capture.TableConfig{
		Name: []string{items, servers}[s.random.IntN(2)], Deletes: capture.DeletesTombstone, DeleteOnFilterExit: true,
		SubclassFields: s.random.IntN(4) > 0, PageSize: 3 + s.random.IntN(8),
	}
	s.filter(query)
	for _, class := range simulatedClasses {
		s.ids = append(s.ids, s.in.Seed(class, fake.Seeding{Rows: 15})...)
	}
	s.in.Delete(items, s.in.Seed(items, fake.Seeding{Rows: 1})[0]) // An audit with no rows counts as denied.
	s.wait(time.Hour)
	lengths := []time.Duration{s.upTo(2 * time.Second), s.upTo(time.Minute), s.upTo(time.Minute)}

	s.in.SetFaults(s.disturb)
	for _, length := range lengths {
		s.runFor(length)
	}
	s.in.SetFaults(nil)
	s.runFor(4 * time.Minute)
	s.requireCopy(query)
}

func (s *classSimulation) upTo(d time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(d)))
}

// runFor checks that within one run no version follows a newer one.
func (s *classSimulation) runFor(length time.Duration) {
	before, reader := len(s.events), s.start()
	s.wait(length)
	if s.crashes {
		s.crash(reader)
	} else {
		reader.stop()
	}
	s.wait(time.Second)
	latest := map[string]int{}
	for _, event := range s.events[before:] {
		if event.ModCount >= 0 {
			require.GreaterOrEqual(s.t, event.ModCount, latest[event.ID], "row %s went back", event.ID)
			latest[event.ID] = event.ModCount
		}
	}
}

func (s *classSimulation) disturb(fake.Request) (fault fake.Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var options []fake.ChangeOption
	if s.random.IntN(5) == 0 {
		options = append(options, fake.Late(s.upTo(25*time.Second)))
	}
	id, class := s.ids[s.random.IntN(len(s.ids))], simulatedClasses[s.random.IntN(len(simulatedClasses))]
	values := fake.Row{"n": strconv.Itoa(s.random.Int()), "kind": []string{"in", "in", "out"}[s.random.IntN(3)]}
	switch draw := s.random.IntN(100); {
	case draw < 8:
		s.in.Update(items, id, values, options...)
	case draw < 20:
		s.in.Reclassify(items, id, class, values, options...)
	case draw < 22:
		s.in.Delete(items, id, options...)
	case draw < 25:
		s.ids = append(s.ids, s.in.Insert(class, values, options...))
	case draw < 27:
		fault.Kind = fake.ServerError
	case draw < 45:
		fault.Lag = s.upTo(25 * time.Second)
	}
	return fault
}

func (s *classSimulation) history(id string) (lines []string) {
	for _, event := range only(s.events, func(d delivered) bool { return d.ID == id }) {
		lines = append(lines, fmt.Sprintf("%s %s %s at %v #%d", event.at.Format("04:05.000"), event.Operation, event.Class, event.Stamp, event.ModCount))
	}
	return lines
}

func (s *classSimulation) requireCopy(query string) {
	got, want := map[string]fake.Row{}, map[string]fake.Row{}
	for _, event := range s.events {
		if delete(got, event.ID); event.Operation != emit.OpDelete {
			got[event.ID] = event.row(s.t)
		}
	}
	for _, row := range s.in.Visible(s.table().Name, query) {
		if want[row.ID()] = row.Row(); !s.table().SubclassFields {
			want[row.ID()] = s.in.Get(s.table().Name, row.ID())
		}
	}
	require.NotEmpty(s.t, want)
	for id := range got {
		require.Equal(s.t, want[id], got[id], "sent: %v; now: %v", s.history(id), s.in.Get(items, id))
	}
	require.Len(s.t, got, len(want))
}
