package servicenow

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A round's cost is averaged over about roundsAveraged. What it makes beyond maxRoundCost is for a backlog, which
	// polling less often would not shrink.
	roundsAveraged, maxRoundCost = 8, 12
	// unpacedMemory is how long it takes to notice that writes have begun or ended.
	unpacedMemory = 5 * time.Minute
	// planLifetime spares a thousand tables from each making the plan again.
	planLifetime = 5 * time.Second
)

// Pace tells something that polls how long to leave between rounds, so that all of a user's polls fit its budget. It
// learns what a round costs from the requests that are made under its context.
type Pace struct {
	account *account
	rank    Rank
	// requests counts those of the present round.
	requests atomic.Int64

	// The pacer's mutex guards these.
	poll   Poll
	rounds int
}

// NewPace takes a share of the budget until Close.
func (c *Client) NewPace(rank Rank, interval time.Duration) *Pace {
	p := &Pace{account: c.account, rank: rank, poll: Poll{Rank: rank, Interval: interval, Requests: 1}}
	c.account.pacer.change(func(paces []*Pace) []*Pace { return append(paces, p) })
	return p
}

// Close leaves its share to the others.
func (p *Pace) Close() {
	p.account.pacer.change(func(paces []*Pace) []*Pace {
		return slices.DeleteFunc(paces, func(other *Pace) bool { return other == p })
	})
}

type paceKey struct{}

// Attach returns a context whose requests have the pace's rank, and count towards its rounds unless they are a snapshot's.
func (p *Pace) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, paceKey{}, p)
}

func paceOf(ctx context.Context) *Pace {
	pace, _ := ctx.Value(paceKey{}).(*Pace)
	return pace
}

// EndRound returns the time from the start of this round to the next: the wanted one, or more. The first round is a
// start-up, and says nothing of what the others cost.
func (p *Pace) EndRound(wanted time.Duration) time.Duration {
	cost := float64(min(p.requests.Swap(0), maxRoundCost))
	budget, copying := p.account.budget.perHour(), p.account.budget.holdsSnapshots()
	pacer := &p.account.pacer
	pacer.mu.Lock()
	defer pacer.mu.Unlock()
	if p.rounds++; p.rounds > 1 {
		p.poll.Requests += (cost - p.poll.Requests) / float64(min(p.rounds, roundsAveraged))
	}
	p.poll.Interval = wanted
	return max(wanted, pacer.plan(budget, copying).Least(p.rank))
}

// pacer keeps a plan for all of one user's paces.
type pacer struct {
	mu    sync.Mutex
	paces []*Pace
	// unpaced counts other requests, but for snapshots'. Each fades over unpacedMemory.
	unpaced   float64
	unpacedAt time.Time

	latest    Plan
	plannedAt time.Time
}

func (p *pacer) change(change func([]*Pace) []*Pace) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.paces, p.plannedAt = change(p.paces), time.Time{}
}

func (p *pacer) countUnpaced(requests int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.unpaced, p.unpacedAt = p.unpacedNow()+float64(requests), time.Now()
}

func (p *pacer) unpacedNow() float64 {
	return p.unpaced * math.Exp(-float64(time.Since(p.unpacedAt))/float64(unpacedMemory))
}

// wanted is the requests an hour that the polls would make without a budget.
func (p *pacer) wanted() float64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Plan{}.RequestsPerHour(p.polls())
}

func (p *pacer) polls() []Poll {
	polls := make([]Poll, len(p.paces))
	for i, pace := range p.paces {
		polls[i] = pace.poll
	}
	return polls
}

// plan takes copying to say that a snapshot is waiting for the budget.
func (p *pacer) plan(budget int, copying bool) Plan {
	if budget == 0 {
		return Plan{}
	}
	if time.Since(p.plannedAt) >= planLifetime {
		polls := p.polls()
		p.latest, p.plannedAt = PlanPolls(polls, budget, p.unpacedNow()/unpacedMemory.Hours()), time.Now()
		if copying {
			p.latest = p.latest.besideSnapshots(polls, budget)
		}
	}
	return p.latest
}
