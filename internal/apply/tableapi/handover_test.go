package tableapi_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
)

const simConsumers = 3

// TestHandoverSimulation is TestSimulation with several consumers that hand partitions over and stop, in place of crashes.
// So nothing may be repeated.
func TestHandoverSimulation(t *testing.T) {
	simulate(t, 150, func(s *simulation) { newGroup(s).run() })
}

func TestHandoverSimulationCatchesAnOldOwnerThatWritesOn(t *testing.T) {
	var caught []string
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			g := newGroup(newSimulation(t, seed))
			g.caught, g.writesOn = &caught, true
			var running sync.WaitGroup
			running.Go(g.run)
			running.Wait()
		})
	}
	require.Contains(t, strings.Join(caught, "\n"), "the order of key-")
}

func (s *simulation) Errorf(format string, args ...any) {
	if s.caught == nil {
		s.T.Errorf(format, args...)
		return
	}
	*s.caught = append(*s.caught, fmt.Sprintf(format, args...))
}

func (s *simulation) FailNow() {
	if s.caught == nil {
		s.T.FailNow()
	}
	runtime.Goexit()
}

// group is consumers that share the simulation's partitions.
type group struct {
	*simulation
	writers [simConsumers]*apply.Writer[tableapi.Message]
	stops   [simConsumers]func()
	terms   [simPartitions]*term
	notes   map[*step]*string
	// writesOn is the bug that a handover is not passed on to the writer.
	writesOn bool
	all      sync.WaitGroup
}

// term is one consumer's hold on a partition.
type term struct {
	owner int
	loan  *loan
	left  chan [][]*step // what is still to do, once the owner has let go
}

func newGroup(s *simulation) *group {
	g := &group{simulation: s, notes: map[*step]*string{}}
	for _, st := range s.steps {
		g.notes[st] = new("")
		if st.note != "" { // Only the process that wrote equal notes can tell them apart.
			st.Body = bytes.Replace(st.Body, []byte(st.note), fmt.Append(nil, "note of ", st.seq), 1)
		}
	}
	return g
}

func (g *group) start(consumer int) {
	for g.restart() != nil {
		time.Sleep(20 * time.Minute)
	}
	g.writers[consumer], g.stops[consumer], g.stop = g.writer, g.stop, func() {}
}

func (g *group) run() {
	for consumer := range simConsumers {
		g.start(consumer)
		defer func() { g.stops[consumer]() }()
	}
	g.scheduleOutage()
	for p := range g.terms {
		g.assign(p, p, g.pending[p])
	}
	for range 1 + g.random.IntN(12) {
		time.Sleep(g.upTo([]time.Duration{time.Second, 5 * time.Second, time.Minute}[g.random.IntN(3)]))
		p := g.random.IntN(simPartitions)
		if g.writesOn {
			g.assign(p, (g.terms[p].owner+1)%simConsumers, g.pending[p])
		} else if g.chance(0.6) {
			g.assign(p, g.random.IntN(simConsumers), g.revoke(p))
		} else {
			g.replace(g.terms[p].owner)
		}
	}
	patience := time.AfterFunc(12*time.Hour, func() {
		g.Errorf("the stream is held: %q", g.warnings)
		for _, term := range g.terms {
			term.loan.recall()
		}
	})
	g.all.Wait()
	patience.Stop()
	time.Sleep(time.Minute) // for late commits
	g.check()
}

// replace stops a consumer in good order, moves its partitions to the next, and starts it afresh.
func (g *group) replace(consumer int) {
	for p, term := range g.terms {
		if term.owner == consumer {
			g.assign(p, (consumer+1)%simConsumers, g.revoke(p))
		}
	}
	g.stops[consumer]()
	g.start(consumer)
}

func (g *group) revoke(p int) [][]*step {
	began := time.Now()
	g.terms[p].loan.recall()
	left := <-g.terms[p].left
	require.LessOrEqual(g, time.Since(began), grace, "the time that a handover took")
	return left
}

// assign feeds the consumer one batch at a time, until the partition is revoked.
func (g *group) assign(p, consumer int, batches [][]*step) {
	term, writer := &term{consumer, newLoan(), make(chan [][]*step, 1)}, g.writers[consumer]
	g.terms[p] = term
	g.all.Go(func() {
		for ; len(batches) > 0; batches = batches[1:] {
			if back := g.deliver(writer, term.loan, batches[0]); back != nil {
				batches = slices.Concat([][]*step{back}, batches[1:])
				break
			}
		}
		term.left <- batches
	})
}

func (g *group) deliver(writer *apply.Writer[tableapi.Message], l *loan, batch []*step) (back []*step) {
	var messages []tableapi.Message
	var claims []apply.Claim
	for _, st := range batch {
		messages, claims = append(messages, st.Message), append(claims, claim{l, g.notes[st]})
	}
	var deadLetter apply.DeadLetter
	if g.errorOutput {
		deadLetter = takeEverything
	}
	results, _ := writer.WriteClaimed(g.Context(), messages, claims, deadLetter) // That context outlives the run.
	g.mu.Lock()
	defer g.mu.Unlock()
	for i, st := range batch {
		if results[i].Outcome == apply.GivenBack {
			back = append(back, st)
		} else {
			st.result = results[i]
		}
	}
	return back
}
