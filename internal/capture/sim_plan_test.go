package capture_test

import (
	"math/rand/v2"
	"time"
)

const (
	subItems = "u_subitem"
	// others shares no row with items and subItems.
	others = "u_other"
)

// simPlan is what one seed turns on.
type simPlan struct {
	Window, Poll, Lag, Late, History                   time.Duration
	PageSize, Parallelism, Remembered, Tables          int
	Filter, Exits, Deletes, OddIDs, Hidden, ByCreation bool
	Crashes, Restarts, SlowOutput, CacheFails          bool
	BadAnswers                                         float64
	simExtras
}

func planFor(random *rand.Rand, extras simExtras) simPlan {
	chance := func(p float64) bool { return random.Float64() < p }
	p := simPlan{
		Window: time.Duration(6+random.IntN(7)) * time.Second, Poll: time.Duration(1+random.IntN(3)) * time.Second,
		History:  time.Duration(8+random.IntN(14)) * time.Second,
		PageSize: 2 + random.IntN(9), Parallelism: 1 + random.IntN(3), Tables: 1, simExtras: extras,
		Filter: chance(0.4), Deletes: chance(0.7), OddIDs: chance(0.3), Hidden: chance(0.6), ByCreation: chance(0.05),
		Crashes: chance(0.5), Restarts: chance(0.3), SlowOutput: chance(0.7), CacheFails: chance(0.3),
	}
	p.Exits = p.Filter && chance(0.6)
	// Together they stay inside the window, which is what the guarantee asks.
	if chance(0.5) {
		p.Lag = time.Duration(random.Int64N(int64(p.Window / 2)))
	}
	if chance(0.7) {
		p.Late = p.Window - p.Lag
	}
	if chance(0.4) {
		p.BadAnswers = 0.15 * random.Float64()
	}
	if chance(0.1) {
		p.Remembered = 1 + random.IntN(6)
	}
	if chance(0.15) || extras.Subclass {
		p.Tables = 2
	}
	p.Restarts = p.Restarts || extras.Requests // A pause ends a run as an orderly stop does.
	return p
}

// simExtras is drawn from a random stream of its own, as is all that it leads to. A seed therefore keeps its history when
// they are left out, whatever is added here.
type simExtras struct {
	// Subclass and Unrelated each add a table.
	Subclass, Unrelated bool
	// OldRows lengthen the backfill, and SlowPages is the longest that a snapshot's page is on its way.
	OldRows   int
	SlowPages time.Duration
	// Failing is a table, or the audit, that answers 500 from FailsAfter until the others have shown that they move.
	Failing    string
	FailsAfter time.Duration

	Resends, RacingWrites      bool
	CancelCountAbove, MaxLimit int
	// Slots is the client's MaxConcurrent. It is never drawn, so that seeds run short of the default.
	Slots int
	// Requests has commands pause, resume, resend and cancel from outside. It is never drawn either.
	Requests bool
	Budget   simBudget
}

func extrasFor(seed uint64) simExtras {
	random := rand.New(rand.NewPCG(seed, 1))
	chance := func(p float64) bool { return random.Float64() < p }
	e := simExtras{Subclass: chance(0.1), Unrelated: chance(0.1), Resends: chance(0.25), RacingWrites: chance(0.3)}
	if chance(0.3) {
		// The window is from 6 to 12 s.
		e.OldRows, e.SlowPages = 10+random.IntN(30), time.Duration([]int{2, 5, 20}[random.IntN(3)])*time.Second
	}
	if chance(0.15) {
		e.Failing = []string{items, others, audit, audit}[random.IntN(4)]
		e.Unrelated = e.Unrelated || e.Failing != audit
		e.FailsAfter = time.Duration(random.IntN(8)) * time.Second
	}
	if chance(0.15) {
		e.CancelCountAbove = 4 + random.IntN(12)
	}
	if chance(0.15) {
		e.MaxLimit = 4 + random.IntN(4)
	}
	e.Budget = budgetFor(seed)
	return e
}

// tables returns the names of those that are read.
func (p simPlan) tables() []string {
	names := []string{items, subItems}[:p.Tables]
	if p.Unrelated {
		names = append(names, others)
	}
	return names
}

// checksLiveness says whether the history ends by showing that healthy tables move.
func (p simPlan) checksLiveness() bool { return p.Failing != "" || p.SlowPages > 0 }
