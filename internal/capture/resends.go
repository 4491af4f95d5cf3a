package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/snapshot"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// resendsAtOnce bounds the ids in memory, and what a table's resends add to its checkpoint.
const resendsAtOnce = 4

var errNoRowsShown = errors.New("the table shows no rows at all, which is also how one looks that the user may not read, " +
	"so nothing was sent or deleted; `snconnect check` says which it is")

// resends carries out, in one run, the resends that stand in the inbox and have no receipt. A receipt is stored only after
// the last acknowledgement, and before the resend leaves the checkpoint, so a crash neither loses one nor starts it anew.
type resends struct {
	parts snapshot.Config
	asked tableInbox
	saver *saver
	// queue leads to a call of send or end.
	queue func(checkpoint.Snapshot)
	turns *semaphore.Weighted
	// ended has the requests looked at again, in case a cancelled one is back.
	ended wait.Wakeup

	// begun are those that an earlier run left in the checkpoint.
	begun []checkpoint.Snapshot

	mu sync.Mutex
	// taken are queued or under way.
	taken map[string]bool
}

func newResends(parts snapshot.Config, from checkpoint.Checkpoint, asked tableInbox, saver *saver, queue func(checkpoint.Snapshot)) *resends {
	return &resends{
		parts: parts, asked: asked, saver: saver, queue: queue, turns: semaphore.NewWeighted(resendsAtOnce), taken: map[string]bool{},
		ended: wait.NewWakeup(),
		begun: slices.DeleteFunc(slices.Clone(from.Resends), func(left checkpoint.Snapshot) bool { return !left.Requested }),
	}
}

// followOnceAsked starts follow in the group when it first has something to do, which for most tables is never.
func (r *resends) followOnceAsked(ctx context.Context, group *sync.WaitGroup) (leave func()) {
	following := false
	return r.asked.watcher.listeners.Add(func() {
		if asked, _ := r.asked.current(); !following && len(asked.Resends)+len(r.begun) > 0 {
			following = true
			group.Go(func() { r.follow(ctx) })
		}
	})
}

// follow takes requests as they come. It fails only if the run does, so it has nothing to report.
func (r *resends) follow(ctx context.Context) {
	for {
		changed := r.asked.changed()
		if r.catchUp(ctx) != nil {
			return
		}
		select {
		case <-changed:
		case <-r.ended:
		case <-ctx.Done():
			return
		}
	}
}

// catchUp queues the requests that are new.
func (r *resends) catchUp(ctx context.Context) error {
	asked, known := r.asked.current()
	r.mu.Lock()
	fresh := slices.DeleteFunc(slices.Clone(asked.Resends), func(resend checkpoint.Resend) bool { return r.taken[resend.ID] })
	r.mu.Unlock()
	if !known || len(fresh)+len(r.begun) == 0 {
		return nil
	}
	receipts, err := r.saver.receipts(ctx)
	if err != nil {
		return err
	}
	for _, resend := range fresh {
		if slices.ContainsFunc(receipts, func(receipt checkpoint.Receipt) bool { return receipt.ID == resend.ID }) {
			continue
		}
		left := checkpoint.Snapshot{ID: resend.ID, Requested: true, Selection: resend.Selection, Total: resend.Named}
		if at := slices.IndexFunc(r.begun, func(s checkpoint.Snapshot) bool { return s.ID == resend.ID }); at >= 0 {
			left = r.begun[at]
			r.begun = slices.Delete(r.begun, at, at+1)
		} else if err := r.record(ctx, left); err != nil {
			return err
		}
		r.setTaken(resend.ID, true)
		r.queue(left)
	}
	// The rest have ended, or were cancelled while no run was there to see it.
	for ; len(r.begun) > 0; r.begun = r.begun[1:] {
		if err := snapshot.End(ctx, r.parts, r.begun[0]); err != nil {
			return err
		}
	}
	return nil
}

// record puts a resend in the running checkpoint, which shows that it has been taken.
func (r *resends) record(ctx context.Context, left checkpoint.Snapshot) error {
	return r.parts.Emitter.Snapshot(ctx, left.ID, nil, nil, func() *checkpoint.Snapshot { return &left })
}

func (r *resends) setTaken(id string, taken bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if taken {
		r.taken[id] = true
	} else {
		delete(r.taken, id)
	}
}

// send carries one out. It fails only for a reason that is the table's rather than the request's.
func (r *resends) send(ctx context.Context, left checkpoint.Snapshot) error {
	for {
		wanted, stop := r.asked.untilCancelled(ctx, left.ID)
		err := r.copy(wanted, ctx, &left)
		stop()
		asked, _ := r.asked.current()
		switch {
		case err == nil:
			return r.end(ctx, left, nil)
		case ctx.Err() != nil:
			return err
		case !asked.Has(left.ID):
			return r.end(ctx, left, errCancelled)
		case errors.Is(context.Cause(wanted), errCancelled):
			// Two commands crossed, and the one that was overwritten has been stored again.
		case isRequestAtFault(left, err):
			return r.end(ctx, left, err)
		default:
			return err
		}
	}
}

func (r *resends) copy(ctx, run context.Context, left *checkpoint.Snapshot) (err error) {
	if err := r.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turns.Release(1)
	asked, _ := r.asked.current()
	at := slices.IndexFunc(asked.Resends, func(resend checkpoint.Resend) bool { return resend.ID == left.ID })
	if at < 0 {
		<-ctx.Done()
		return ctx.Err()
	}
	if left.IDs, err = r.saver.namedBy(ctx, asked.Resends[at]); err != nil {
		return err
	}
	if err := left.Check(); err != nil {
		return fmt.Errorf("the stored request cannot be carried out: %w: %w", checkpoint.ErrDamaged, err)
	}
	return snapshot.Copy(ctx, run, r.parts, left)
}

// isRequestAtFault tells the failures that would otherwise park the table for good.
func isRequestAtFault(left checkpoint.Snapshot, err error) bool {
	switch servicenow.KindOf(err) {
	case servicenow.KindCredentials, servicenow.KindTLS, servicenow.KindTableDenied, servicenow.KindUnknownTable:
		return false
	}
	return left.Query != "" || errors.Is(err, checkpoint.ErrDamaged) || errors.Is(err, checkpoint.ErrLaterRelease)
}

// end takes a resend out of the checkpoint. The failure is nil if the output has all of it.
func (r *resends) end(ctx context.Context, left checkpoint.Snapshot, failure error) (err error) {
	receipt := checkpoint.Receipt{ID: left.ID, Tally: left.Tally}
	switch {
	case failure == nil:
		err = r.saver.addReceipt(ctx, receipt)
	case errors.Is(failure, errCancelled):
		r.parts.Monitor.Reportf(health.Info, "resend %s is cancelled after %d rows", left.ID, left.Rows)
	default:
		r.parts.Monitor.Reportf(health.Error, "resend %s is dropped: %v", left.ID, failure)
		receipt.Failure = health.WithoutQuery(health.Public(failure), left.Query) // The console serves it.
		err = r.saver.addReceipt(ctx, receipt)
	}
	if err != nil {
		return err
	}
	if err := snapshot.End(ctx, r.parts, left); err != nil {
		return err
	}
	r.setTaken(left.ID, false)
	r.ended.Raise()
	return nil
}
