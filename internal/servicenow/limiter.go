package servicenow

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"
)

// successesPerSlot is how many good answers win back one slot after a 429.
const successesPerSlot = 10

// limiter bounds the requests in flight to one instance, the most urgent first. A 429 halves the bound.
type limiter struct {
	mu        sync.Mutex
	ceilings  []int // one per open client
	withheld  int   // slots lost to throttling
	successes int
	inFlight  int
	halvedAt  time.Time
	waiting   []waiter // in order of due
}

type waiter struct {
	turn chan struct{}
	due  time.Time
}

// limitTo adds a client's bound, and returns the function that removes it.
func (l *limiter) limitTo(ceiling int) func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ceilings = append(l.ceilings, ceiling)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		at := slices.Index(l.ceilings, ceiling)
		l.ceilings = slices.Delete(l.ceilings, at, at+1)
		l.admit()
	}
}

func (l *limiter) slots() int {
	if len(l.ceilings) == 0 {
		return 1
	}
	return max(1, slices.Min(l.ceilings)-l.withheld)
}

func (l *limiter) acquire(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	me := waiter{turn: make(chan struct{}), due: time.Now().Add(patience[PriorityOf(ctx)])}
	l.mu.Lock()
	place := sort.Search(len(l.waiting), func(i int) bool { return l.waiting[i].due.After(me.due) })
	l.waiting = slices.Insert(l.waiting, place, me)
	l.admit()
	l.mu.Unlock()

	select {
	case <-me.turn:
		return nil
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := slices.Index(l.waiting, me); at >= 0 {
		l.waiting = slices.Delete(l.waiting, at, at+1)
	} else {
		l.inFlight--
		l.admit()
	}
	return ctx.Err()
}

func (l *limiter) release() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight--
	l.admit()
}

func (l *limiter) admit() {
	for len(l.waiting) > 0 && l.inFlight < l.slots() {
		close(l.waiting[0].turn)
		l.waiting = l.waiting[1:]
		l.inFlight++
	}
}

func (l *limiter) succeeded() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.successes++; l.withheld > 0 && l.successes >= successesPerSlot {
		l.withheld--
		l.successes = 0
		l.admit()
	}
}

// halve takes in the refusal of a request that began at the given time.
func (l *limiter) halve(began time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	// Requests that were in flight together are refused together, and count as one refusal.
	if began.After(l.halvedAt) {
		l.withheld += l.slots() / 2
		l.halvedAt = time.Now()
	}
	l.successes = 0
}
