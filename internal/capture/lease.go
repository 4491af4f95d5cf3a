package capture

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
)

// handoverTimeout bounds the wait for acknowledgements before a table moves to another process.
const handoverTimeout = 5 * time.Second

// Assigner shares tables among processes.
type Assigner interface {
	// Acquire waits until this process may read the table with the given alias. It fails only when ctx ends.
	Acquire(ctx context.Context, alias string) (Lease, error)
}

// Lease is the right to read one table.
type Lease interface {
	// Ended is closed when the table has to be given up, or has been lost.
	Ended() <-chan struct{}
	// Confirm waits until the lease is known to hold now, and fails if it has ended. It is called before every batch and
	// before the checkpoint is taken, since a process that was paused may not have heard of its loss yet.
	Confirm(ctx context.Context) error
	// Exclusive reports whether no other process can have been given the table since Acquire. Unlike Confirm, it
	// stays true through an orderly handover.
	Exclusive() bool
	// Release reports that the table has stopped and its checkpoint is saved.
	Release()
}

// tenure is one table's time under one lease.
type tenure struct {
	Lease
	// offered counts the batches that were let through, and landed those known to have been acknowledged while the
	// lease was exclusive. The others may have overwritten newer rows from the next owner.
	offered atomic.Int64
	landed  int64
	// acked is the latest of any session in the tenure.
	acked *Checkpoint
}

func (n *tenure) Confirm(ctx context.Context) error {
	err := n.Lease.Confirm(ctx)
	if err == nil {
		n.offered.Add(1)
	}
	return err
}

// review depends on its order: a batch is in the ledger before it counts as offered.
func (n *tenure) review(l *ledger) {
	offered := n.offered.Load()
	n.acked = cmp.Or(l.acknowledged(), n.acked)
	if l.idle() && n.Exclusive() {
		n.landed = offered
	}
}

func (l *ledger) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !slices.ContainsFunc(l.entries, (*entry).outstanding)
}

// runLeased reads the table whenever it is assigned to this process.
func (t *table) runLeased(ctx context.Context, assigner Assigner) {
	rewinds := &rewinder{keeper: t.keeper}
	for ctx.Err() == nil {
		lease, err := assigner.Acquire(ctx, t.conf.Alias)
		if err != nil {
			return
		}
		t.status.infof("assigned to this replica")
		t.status.set(Starting, nil)
		held := &tenure{Lease: lease}
		t.lease = held
		t.hold(ctx, held, rewinds)
		held.review(t.ledger.Load())
		lease.Release()
		if ctx.Err() == nil {
			t.status.infof("no longer assigned to this replica")
			t.status.setCacheFailing(false)
			t.status.set(Standby, nil)
			// What is in the pipeline cannot be called back. Nothing new may overtake it, and its repair must follow it.
			_ = t.ledger.Load().drain(ctx)
		}
		// A full refresh mends itself.
		if held.landed < held.offered.Load() && held.acked != nil && t.conf.FullRefresh == 0 {
			rewinds.request(ctx, held.acked)
		}
	}
}

// hold reads the table until the lease or ctx ends, starting again whenever a former owner asks for a rewind.
func (t *table) hold(ctx context.Context, held *tenure, rewinds *rewinder) {
	leased, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-held.Ended():
			cancel()
		case <-leased.Done():
		}
	}()
	for leased.Err() == nil && held.Lease.Confirm(leased) == nil {
		rewinds.apply(leased)
		t.keeper.owner = Owner{}
		reading, interrupt := context.WithCancel(leased)
		var watching sync.WaitGroup
		watching.Go(func() {
			defer interrupt()
			for wait.Sleep(reading, rewindCheckInterval) == nil {
				held.review(t.ledger.Load())
				if rewinds.wanted(reading) {
					return
				}
			}
		})
		t.run(reading, ctx)
		watching.Wait()
		_ = t.ledger.Load().drain(leased)
		held.review(t.ledger.Load())
	}
}

// confirm, when it finds the lease gone, waits for the cancellation that follows, so that the session ends as a handover
// and not as a failure.
func (t *table) confirm(ctx context.Context) error {
	if t.lease == nil || t.lease.Confirm(ctx) == nil {
		return nil
	}
	<-ctx.Done()
	return ctx.Err()
}
