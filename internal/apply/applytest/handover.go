package applytest

import (
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
)

const consumers = 3

// RunWithHandovers is Run with several consumers that hand partitions over and stop in good order. So nothing may be repeated.
func (s *Simulation[M]) RunWithHandovers() { (&group[M]{Simulation: s}).run() }

// RunWithOldOwnersWritingOn is RunWithHandovers with a bug, for showing that a model notices disorder.
func (s *Simulation[M]) RunWithOldOwnersWritingOn() { (&group[M]{Simulation: s, writesOn: true}).run() }

// group is consumers that share the simulation's partitions.
type group[M any] struct {
	*Simulation[M]
	writers [consumers]*apply.Writer[M]
	stops   [consumers]func()
	terms   [partitions]*term[M]
	// writesOn is the bug that a handover is not passed on to the writer.
	writesOn bool
	all      sync.WaitGroup
	// results guards those of the steps, which two owners write under that bug.
	results sync.Mutex
}

// term is one consumer's hold on a partition.
type term[M any] struct {
	owner int
	loan  *Loan
	left  chan [][]*Step[M] // what is still to do, once the owner has let go
}

func (g *group[M]) start(consumer int) {
	g.restartPatiently()
	g.writers[consumer] = g.writer
	g.stops[consumer] = g.detach()
}

func (g *group[M]) run() {
	for consumer := range consumers {
		g.start(consumer)
		defer func() { g.stops[consumer]() }()
	}
	g.scheduleTrouble()
	for p := range g.terms {
		g.assign(p, p, g.pending[p])
	}
	for range 1 + g.IntN(12) {
		time.Sleep(g.UpTo([]time.Duration{time.Second, 5 * time.Second, time.Minute}[g.IntN(3)]))
		p := g.IntN(partitions)
		if g.writesOn {
			g.assign(p, (g.terms[p].owner+1)%consumers, g.pending[p])
		} else if g.Chance(0.6) {
			g.assign(p, g.IntN(consumers), g.revoke(p))
		} else {
			g.replace(g.terms[p].owner)
		}
	}
	patience := time.AfterFunc(12*time.Hour, func() {
		g.Errorf("the stream is held: %q", g.Warnings())
		for _, term := range g.terms {
			term.loan.Recall()
		}
	})
	g.all.Wait()
	patience.Stop()
	time.Sleep(time.Minute) // for late commits
}

// replace stops a consumer in good order, moves its partitions to the next, and starts it afresh.
func (g *group[M]) replace(consumer int) {
	for p, term := range g.terms {
		if term.owner == consumer {
			g.assign(p, (consumer+1)%consumers, g.revoke(p))
		}
	}
	g.stops[consumer]()
	g.start(consumer)
}

func (g *group[M]) revoke(p int) [][]*Step[M] {
	began := time.Now()
	g.terms[p].loan.Recall()
	left := <-g.terms[p].left
	require.LessOrEqual(g, time.Since(began), Grace, "the time that a handover took")
	return left
}

// assign feeds the consumer one batch at a time, until the partition is revoked.
func (g *group[M]) assign(p, consumer int, batches [][]*Step[M]) {
	term, writer := &term[M]{consumer, NewLoan(), make(chan [][]*Step[M], 1)}, g.writers[consumer]
	g.terms[p] = term
	g.all.Go(func() {
		for ; len(batches) > 0; batches = batches[1:] {
			if back := g.deliver(writer, term.loan, batches[0]); back != nil {
				batches = slices.Concat([][]*Step[M]{back}, batches[1:])
				break
			}
		}
		term.left <- batches
	})
}

func (g *group[M]) deliver(writer *apply.Writer[M], l *Loan, batch []*Step[M]) (back []*Step[M]) {
	var claims []apply.Claim
	for _, step := range batch {
		claims = append(claims, l.Claim(&step.note))
	}
	results, _ := writer.WriteClaimed(g.Context(), messagesOf(batch), claims, g.deadLetter()) // That context outlives the run.
	g.results.Lock()
	defer g.results.Unlock()
	for i, step := range batch {
		if results[i].Outcome == apply.GivenBack {
			back = append(back, step)
		} else {
			step.Result = results[i]
		}
	}
	return back
}
