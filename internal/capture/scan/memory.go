package scan

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// pageBytes is what a page of whole rows should weigh.
	pageBytes = 4 << 20
	// maxPageBytes cuts off a page whose rows are much heavier than those before. A single row has only the client's cap.
	maxPageBytes = 3 * pageBytes
	// spareTurns is how many more snapshots may wait for their first page than there are slots.
	spareTurns = 64
)

// Memory bounds, over all tables, the pages of whole rows that are on the wire or are waiting for the output. Polls,
// backlogs and snapshots have a pool each, so that none keeps another waiting.
type Memory struct {
	// urgentPolls are those of high tables, which must not wait behind pages that are waiting for the budget.
	polls, urgentPolls, backlogs, snapshots pool
	// afterTimeout bounds the tries that follow one that timed out, so that tables that hang leave slots for the others.
	afterTimeout *semaphore.Weighted
	// rosters bounds those that are longer than a page.
	rosters *semaphore.Weighted
	// turns bounds the snapshots that have begun and have had no page yet.
	turns *semaphore.Weighted
}

type pool struct {
	room *semaphore.Weighted
	size int64
}

func (p pool) roomFor(rowBytes int) int64 { return min(int64(max(pageBytes, rowBytes)), p.size) }

// NewMemory keeps one of the slots from snapshots, unless one table's parallelism asks for them all.
func NewMemory(slots, parallelism int) *Memory {
	ofPages := func(pages int) pool {
		return pool{room: semaphore.NewWeighted(int64(pages) * pageBytes), size: int64(pages) * pageBytes}
	}
	return &Memory{
		polls: ofPages(slots), urgentPolls: ofPages(max(1, slots/2)),
		backlogs: ofPages(parallelism), snapshots: ofPages(max(slots-1, parallelism)),
		afterTimeout: semaphore.NewWeighted(int64(max(1, slots/2))), rosters: semaphore.NewWeighted(int64(max(slots, parallelism))),
		turns: semaphore.NewWeighted(int64(slots + spareTurns)),
	}
}

// ForPolls returns a context whose reads take room for one page at a time from the polls' pool.
func (m *Memory) ForPolls(ctx context.Context, rank servicenow.Rank) context.Context {
	if rank == servicenow.RankHigh {
		return (&permit{pool: m.urgentPolls}).in(ctx)
	}
	return (&permit{pool: m.polls}).in(ctx)
}

// ForSnapshot does the same with the snapshots' pool. Each goroutine needs a context of its own.
func (m *Memory) ForSnapshot(ctx context.Context) context.Context {
	endTurn, _ := ctx.Value(turnKey{}).(func())
	return (&permit{pool: m.snapshots, endTurn: endTurn}).in(ctx)
}

type turnKey struct{}

// AwaitTurn keeps a thousand snapshots from all waiting for room at once, each with its goroutines and plans. The turn
// ends with the first page or failure under the returned context, so neither a long table nor a broken one keeps it.
func (m *Memory) AwaitTurn(ctx context.Context, monitor *health.Monitor) (_ context.Context, end func(), err error) {
	if !m.turns.TryAcquire(1) {
		defer monitor.Waiting(health.OnMemory)()
		if err := m.turns.Acquire(ctx, 1); err != nil {
			return nil, nil, err
		}
	}
	end = sync.OnceFunc(func() { m.turns.Release(1) })
	return health.ReleasingOnFailure(context.WithValue(ctx, turnKey{}, end), end), end, nil
}

// withoutPermit is for reads whose room is held for them.
func withoutPermit(ctx context.Context) context.Context {
	return context.WithValue(ctx, permitKey{}, (*permit)(nil))
}

// ReleasePage gives back the room for the page that was last read under ctx. Scan and Lookup do so by themselves.
func ReleasePage(ctx context.Context) { permitOf(ctx).release() }

// releasePage leaves the room alone after a read of keys, which may be made while a page is held.
func (r Read) releasePage(ctx context.Context) {
	if r.Whole {
		ReleasePage(ctx)
	}
}

// permit is the room for one page. It is taken before a request, and given back when the page has gone to the output or
// the request has failed. A nil permit is always granted.
type permit struct {
	pool pool
	// endTurn is nil unless this is a snapshot that has waited for one.
	endTurn func()

	// taking lets one of the requests that share the permit wait for it.
	taking wait.Lock
	held   atomic.Int64
}

type permitKey struct{}

func (p *permit) in(ctx context.Context) context.Context {
	return health.ReleasingOnFailure(context.WithValue(ctx, permitKey{}, p), p.release)
}

func permitOf(ctx context.Context) *permit {
	p, _ := ctx.Value(permitKey{}).(*permit)
	return p
}

// take does nothing if the room is held already.
func (p *permit) take(ctx context.Context, monitor *health.Monitor, rowBytes int) error {
	if p == nil {
		return nil
	}
	if err := p.taking.Lock(ctx); err != nil {
		return err
	}
	defer p.taking.Unlock()
	if p.held.Load() > 0 {
		return nil
	}
	bytes := p.pool.roomFor(rowBytes)
	defer monitor.Waiting(health.OnMemory)()
	if err := p.pool.room.Acquire(ctx, bytes); err != nil {
		return err
	}
	p.held.Store(bytes)
	return nil
}

func (p *permit) release() {
	if p == nil {
		return
	}
	p.pool.room.Release(p.held.Swap(0))
	if p.endTurn != nil {
		p.endTurn()
	}
}
