package capture

import (
	"context"
	"time"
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
	// Release reports that the table has stopped and its checkpoint is saved.
	Release()
}

// runLeased reads the table whenever it is assigned to this process.
func (t *table) runLeased(ctx context.Context, assigner Assigner) {
	for ctx.Err() == nil {
		lease, err := assigner.Acquire(ctx, t.conf.Alias)
		if err != nil {
			return
		}
		t.status.infof("assigned to this replica")
		t.status.set(Starting, nil)
		t.lease, t.keeper.owner = lease, Owner{}
		leased, cancel := context.WithCancel(ctx)
		go func() {
			select {
			case <-lease.Ended():
				cancel()
			case <-leased.Done():
			}
		}()
		t.run(leased, ctx)
		<-leased.Done()
		cancel()
		lease.Release()
		if ctx.Err() == nil {
			t.status.infof("no longer assigned to this replica")
			t.status.set(Standby, nil)
			// If it comes back, nothing new may overtake what is still in the pipeline.
			_ = t.ledger.Load().drain(ctx)
		}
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
