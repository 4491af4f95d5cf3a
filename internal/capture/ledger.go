package capture

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// maxUnackedBytes bounds what a reader has handed out and not had acknowledged, over all its tables.
	maxUnackedBytes = 16 << 20
	// eventOverhead is roughly what a message costs besides its body.
	eventOverhead = 1024
	// maxLedgerEntries stops a table from running ever further ahead of one batch that is never acknowledged.
	maxLedgerEntries = 1024
)

// outlet is where all tables of a reader send.
type outlet struct {
	batches chan *Batch
	unacked *semaphore.Weighted
}

// ledger sends one table's batches and works out how far they have all been acknowledged.
type ledger struct {
	out *outlet
	// confirm fails once the table may no longer be sent.
	confirm func(context.Context) error
	// advanced signals that acknowledged has a new result.
	advanced chan struct{}

	mu      sync.Mutex
	changed signal
	entries []*entry // from the oldest unacknowledged batch on
	busy    map[string]struct{}
	acked   *Checkpoint
}

type entry struct {
	sentAt time.Time
	acked  bool
	// withdrawn marks a batch that was never handed out. Nothing after it can count as acknowledged.
	withdrawn bool
	// then holds once this batch and all before it are acknowledged.
	then *Checkpoint
}

func newLedger(out *outlet, confirm func(context.Context) error) *ledger {
	return &ledger{out: out, confirm: confirm, advanced: make(chan struct{}, 1), busy: map[string]struct{}{}}
}

// send hands a batch out. With ordered set it first waits until no unacknowledged batch holds any of its keys, so that
// nothing downstream can swap two versions of a row.
func (l *ledger) send(ctx context.Context, batch *Batch, ordered bool) error {
	var ids []string
	size := int64(0)
	for i := range batch.Events {
		size += int64(len(batch.Events[i].Body) + eventOverhead)
		if ordered {
			ids = append(ids, batch.Events[i].ID)
		}
	}
	size = min(size, maxUnackedBytes)

	isBusy := func(id string) bool { _, busy := l.busy[id]; return busy }
	if err := l.await(ctx, func() bool { return len(l.entries) < maxLedgerEntries && !slices.ContainsFunc(ids, isBusy) }); err != nil {
		return err
	}
	if err := l.out.unacked.Acquire(ctx, size); err != nil {
		return err
	}
	e := &entry{sentAt: time.Now()}
	l.mu.Lock()
	l.entries = append(l.entries, e)
	for _, id := range ids {
		l.busy[id] = struct{}{}
	}
	l.mu.Unlock()

	finish := func(flag *bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		*flag = true
		for _, id := range ids {
			delete(l.busy, id)
		}
		l.out.unacked.Release(size)
		l.advance()
	}
	batch.Ack = sync.OnceFunc(func() { finish(&e.acked) })
	err := l.confirm(ctx)
	if err == nil {
		err = sendOn(ctx, l.out.batches, batch)
	}
	if err != nil {
		finish(&e.withdrawn)
	}
	return err
}

// mark records a checkpoint that holds once everything sent so far is acknowledged.
func (l *ledger) mark(checkpoint Checkpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.entries) == 0 {
		l.entries = append(l.entries, &entry{acked: true})
	}
	l.entries[len(l.entries)-1].then = &checkpoint
	l.advance()
}

func (l *ledger) advance() {
	for len(l.entries) > 0 && l.entries[0].acked {
		if then := l.entries[0].then; then != nil {
			l.acked = then
			select {
			case l.advanced <- struct{}{}:
			default:
			}
		}
		l.entries[0], l.entries = nil, l.entries[1:]
	}
	l.changed.fire()
}

// acknowledged is nil until the first mark. The result is never modified.
func (l *ledger) acknowledged() *Checkpoint {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.acked
}

func (e *entry) outstanding() bool { return !e.acked && !e.withdrawn }

// drain waits until every batch that was handed out is acknowledged.
func (l *ledger) drain(ctx context.Context) error {
	return l.await(ctx, func() bool { return !slices.ContainsFunc(l.entries, (*entry).outstanding) })
}

func (l *ledger) oldestUnacked() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if at := slices.IndexFunc(l.entries, (*entry).outstanding); at >= 0 {
		return time.Since(l.entries[at].sentAt)
	}
	return 0
}

func (l *ledger) await(ctx context.Context, ready func() bool) error {
	for {
		l.mu.Lock()
		if ready() {
			l.mu.Unlock()
			return ctx.Err()
		}
		changed := l.changed.next()
		l.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// signal wakes every waiter on a change. Its owner's mutex guards it.
type signal struct{ fired chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.fired == nil {
		s.fired = make(chan struct{})
	}
	return s.fired
}

func (s *signal) fire() {
	if s.fired != nil {
		close(s.fired)
		s.fired = nil
	}
}
