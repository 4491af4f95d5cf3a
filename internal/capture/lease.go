package capture

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// rewindCheckInterval is how soon an owner hears of a former owner's request.
const rewindCheckInterval = 2 * time.Second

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

// leaseTerm is one table's time under one lease.
type leaseTerm struct {
	lease Lease
	// offered counts the batches that were let through, and landed those known to have been acknowledged while the
	// lease was exclusive. The others may have overwritten newer rows from the next owner.
	offered atomic.Int64
	landed  int64
	// acked is the latest of any run in the term.
	acked *checkpoint.Checkpoint
}

// check passes while the lease holds, as it always does without a term. When it finds the lease gone it waits for the
// cancellation that follows, so that the run ends as a handover and not as a failure.
func (term *leaseTerm) check(ctx context.Context) error {
	if term == nil || term.lease.Confirm(ctx) == nil {
		return nil
	}
	<-ctx.Done()
	return ctx.Err()
}

// confirm lets a batch through.
func (term *leaseTerm) confirm(ctx context.Context) error {
	if err := term.check(ctx); err != nil || term == nil {
		return err
	}
	term.offered.Add(1)
	return nil
}

// review depends on its order: a batch is in the outbox before it counts as offered.
func (term *leaseTerm) review(outbox *emit.Outbox) {
	offered := term.offered.Load()
	term.acked = cmp.Or(outbox.Acknowledged(), term.acked)
	if outbox.IsEmpty() && term.lease.Exclusive() {
		term.landed = offered
	}
}

// rewindNeeded returns the stamp from which the next owner must send again, if a batch may have landed too late.
func (term *leaseTerm) rewindNeeded() (since servicenow.Stamp, needed bool) {
	if term.landed == term.offered.Load() || term.acked == nil {
		return 0, false
	}
	since = term.acked.Rows.Settled
	if term.acked.Deletes != nil {
		since = min(since, term.acked.Deletes.Settled)
	}
	return since, true
}

// readWhenAssigned reads a table whenever it is assigned to this process.
func readWhenAssigned(ctx context.Context, t *table, assigner Assigner) {
	for ctx.Err() == nil {
		lease, err := assigner.Acquire(ctx, t.conf.Alias)
		if err != nil {
			return
		}
		t.monitor.Reportf(health.Info, "assigned to this replica")
		t.monitor.Enter(health.Starting, nil)
		term := &leaseTerm{lease: lease}
		readDuring(ctx, t, term)
		term.review(t.latestOutbox())
		lease.Release()
		if ctx.Err() == nil {
			t.monitor.Reportf(health.Info, "no longer assigned to this replica")
			t.saver.standBy()
			t.monitor.Enter(health.Standby, nil)
			// What is in the pipeline cannot be called back. Nothing new may overtake it, and its repair must follow it.
			_ = t.latestOutbox().Drain(ctx)
		}
		// A full refresh mends itself.
		if since, needed := term.rewindNeeded(); needed && t.conf.FullRefresh == 0 {
			t.saver.requestRewind(ctx, since)
		}
	}
}

// readDuring reads a table until the term or ctx ends, starting again whenever a former owner asks for a rewind.
func readDuring(ctx context.Context, t *table, term *leaseTerm) {
	leased, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-term.lease.Ended():
			cancel()
		case <-leased.Done():
		}
	}()
	for leased.Err() == nil && term.lease.Confirm(leased) == nil {
		t.saver.applyRewind(leased, t.conf.followsExits())
		t.saver.retake()
		reading, interrupt := context.WithCancel(leased)
		var watching sync.WaitGroup
		watching.Go(func() {
			defer interrupt()
			for wait.Sleep(reading, rewindCheckInterval) == nil {
				term.review(t.latestOutbox())
				if t.saver.pendingRewind(reading) != nil {
					return
				}
			}
		})
		t.read(reading, ctx, term)
		watching.Wait()
		_ = t.latestOutbox().Drain(leased)
		term.review(t.latestOutbox())
	}
}
