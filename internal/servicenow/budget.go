package servicenow

import (
	"context"
	"slices"
	"sync"
	"time"
)

// claimant is a kind of request that has its own queue for the budget.
type claimant int

const (
	urgentPolls claimant = iota
	otherPolls
	// unpaced are writes, their look-ups, and whatever else has no Pace.
	unpaced
	snapshots
	claimants
)

// weights say how claimants that are all waiting share the budget. None is 0, so none starves.
var weights = [claimants]float64{urgentPolls: 16, otherPolls: 8, unpaced: 8, snapshots: 1}

// leftBySnapshots is the share of the reserve that a snapshot does not draw, so that a poll or a write rarely waits.
const leftBySnapshots = 0.25

func claimantOf(ctx context.Context) claimant {
	switch pace := paceOf(ctx); {
	case PriorityOf(ctx) == PrioritySnapshot:
		return snapshots
	case pace == nil:
		return unpaced
	case pace.rank == RankHigh:
		return urgentPolls
	}
	return otherPolls
}

// budget holds one user's requests to requests_per_hour, by weighted fair queueing.
type budget struct {
	mu        sync.Mutex
	terms     []budgetTerms // one per open client
	allowance allowance
	queues    [claimants][]*claim
	// served is the turn of the claim that was granted last, and lastTurn that of each queue's newest.
	served   float64
	lastTurn [claimants]float64
	timer    *time.Timer
	// shortSince is when the queues were last all empty.
	shortSince time.Time
}

// budgetTerms are what one client brings to the budget.
type budgetTerms struct{ perHour, keptBack int }

type claim struct {
	requests int
	// turn orders the claims of different queues.
	turn    float64
	granted chan struct{}
}

// join returns the function that takes the terms back. The smallest budget holds, also for clients that name none.
func (b *budget) join(terms budgetTerms) (leave func()) {
	b.changeTerms(func() { b.terms = append(b.terms, terms) })
	return func() {
		b.changeTerms(func() {
			at := slices.Index(b.terms, terms)
			b.terms = slices.Delete(b.terms, at, at+1)
		})
	}
}

func (b *budget) changeTerms(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	a := &b.allowance
	a.spare(time.Now()) // What has been earned so far was earned at the old rate.
	a.perHour, a.keptBack = 0, 0
	for _, terms := range b.terms {
		if terms.perHour > 0 && (a.perHour == 0 || terms.perHour < a.perHour) {
			a.perHour = terms.perHour
		}
		a.keptBack += terms.keptBack
	}
	b.grant()
}

// take waits until so many requests may go; spend or giveBack must follow. If they cannot go at once it calls waiting,
// and at the end of the wait what that returns.
func (b *budget) take(ctx context.Context, requests int, waiting func() (over func())) error {
	who := claimantOf(ctx)
	mine, granted := b.enqueue(who, requests)
	if granted {
		return nil
	}
	defer waiting()()
	select {
	case <-mine.granted:
		return nil
	case <-ctx.Done():
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := slices.Index(b.queues[who], mine); at >= 0 {
		b.queues[who] = slices.Delete(b.queues[who], at, at+1)
	} else {
		b.allowance.giveBack(requests)
	}
	if len(b.queues[who]) == 0 {
		b.lastTurn[who] = b.served // Claims that were called off cost their successors nothing.
	}
	b.grant()
	return ctx.Err()
}

func (b *budget) enqueue(who claimant, requests int) (mine *claim, granted bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.allowance.perHour == 0 {
		b.allowance.take(requests)
		return nil, true
	}
	if b.waiting() == 0 {
		b.shortSince = time.Now()
	}
	b.lastTurn[who] = max(b.lastTurn[who], b.served) + float64(requests)/weights[who]
	mine = &claim{requests: requests, turn: b.lastTurn[who], granted: make(chan struct{})}
	b.queues[who] = append(b.queues[who], mine)
	b.grant()
	return mine, len(b.queues[who]) == 0
}

func (b *budget) waiting() (claims int) {
	for _, queue := range b.queues {
		claims += len(queue)
	}
	return claims
}

// grant lets go what may, and sets the timer for the rest.
func (b *budget) grant() {
	if b.timer != nil {
		b.timer.Stop()
	}
	for b.waiting() > 0 {
		who, leaving := b.nextInTurn(), 0.0
		next := b.queues[who][0]
		if who == snapshots && b.waiting() == len(b.queues[who]) {
			leaving = leftBySnapshots
		}
		if delay := b.allowance.delay(time.Now(), next.requests, leaving); delay > 0 {
			b.timer = time.AfterFunc(delay, func() { b.adjust(func(*allowance) {}) })
			return
		}
		b.allowance.take(next.requests)
		b.served, b.queues[who] = max(b.served, next.turn), b.queues[who][1:]
		close(next.granted)
	}
}

func (b *budget) nextInTurn() claimant {
	first := claimants
	for who, queue := range b.queues {
		if len(queue) > 0 && (first == claimants || queue[0].turn < b.queues[first][0].turn) {
			first = claimant(who)
		}
	}
	return first
}

func (b *budget) adjust(change func(*allowance)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.allowance)
	b.grant()
}

func (b *budget) spend(requests int) { b.adjust(func(a *allowance) { a.spend(time.Now(), requests) }) }

func (b *budget) giveBack(requests int) { b.adjust(func(a *allowance) { a.giveBack(requests) }) }

// spendUnasked counts a request that has gone without waiting.
func (b *budget) spendUnasked() {
	b.adjust(func(a *allowance) {
		a.spare(time.Now())
		a.take(1)
		a.spend(time.Now(), 1)
	})
}

func (b *budget) countThrottled() { b.adjust(func(a *allowance) { a.ledger.add(time.Now(), 0, 1) }) }

func (b *budget) perHour() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.allowance.perHour
}

func (b *budget) holdsSnapshots() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.queues[snapshots]) > 0
}

// spare is how many requests could go at once; limited is false without a budget.
func (b *budget) spare() (requests int, limited bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return int(b.allowance.spare(time.Now())), b.allowance.perHour > 0
}

// recentRate is the requests an hour over the last stretch of time.
func (b *budget) recentRate(over time.Duration) float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return float64(b.allowance.ledger.since(time.Now().Add(-over))) / over.Hours()
}

// usage fills in what the budget knows.
func (b *budget) usage() Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := &b.allowance
	a.ledger.expire(time.Now())
	usage := Usage{Requests: a.ledger.requests, Throttled: a.ledger.throttled, Budget: a.perHour, Waiting: b.waiting()}
	if usage.Waiting > 0 {
		usage.WaitingSince = b.shortSince
	}
	return usage
}
