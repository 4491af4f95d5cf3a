package capture

import (
	"context"
	"errors"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// inboxInterval is how soon a reader hears of a request that another process has stored.
	inboxInterval = 2 * time.Second
	// firstLookPatience is how long a cache that does not answer keeps the tables from starting, and so from saying that.
	firstLookPatience = 10 * time.Second
)

// inboxWatcher keeps a reader's copy of the stored requests current, at one read for all of its tables.
type inboxWatcher struct {
	stored  *checkpoint.Inbox
	log     Logger
	written wait.Wakeup
	changed wait.Broadcast
	// listeners hear of the same changes, for what would otherwise take a goroutine in every table.
	listeners wait.Listeners
	// latest is nil until the requests have been read.
	latest atomic.Pointer[checkpoint.Requests]
	// answered says that the cache has, even if with an entry that cannot be read.
	answered atomic.Bool

	looking wait.Lock
	// unreadable keeps that from being reported at every look.
	unreadable bool
}

func newInboxWatcher(conf *Config) *inboxWatcher {
	w := &inboxWatcher{log: conf.Log, written: wait.NewWakeup()}
	w.stored = &checkpoint.Inbox{Cache: conf.Cache, Key: conf.InboxKey(), Warnf: conf.Log.Warnf, OnWrite: w.written.Raise}
	return w
}

// lookFirst comes before any table starts, since a paused one must make no request. After a failure, each table tries
// again before it sends anything.
func (w *inboxWatcher) lookFirst(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, firstLookPatience)
	defer cancel()
	_ = w.look(ctx)
}

func (w *inboxWatcher) lookUnlessAnswered(ctx context.Context) error {
	if w.answered.Load() {
		return nil
	}
	return w.look(ctx)
}

func (w *inboxWatcher) watch(ctx context.Context) {
	for {
		w.written.Await(ctx, inboxInterval)
		if ctx.Err() != nil {
			return
		}
		_ = w.look(ctx) // What was asked stays in force meanwhile.
	}
}

// look fails only if the cache does.
func (w *inboxWatcher) look(ctx context.Context) error {
	if err := w.looking.Lock(ctx); err != nil {
		return err
	}
	defer w.looking.Unlock()
	requests, err := w.stored.Read(ctx)
	if checkpoint.IsCacheFailure(err) {
		return err
	}
	if err != nil && !w.unreadable {
		w.log.Warnf("Stored pauses and resends are ignored until they are asked for again: %v", err)
	}
	w.unreadable = err != nil
	if err == nil && !reflect.DeepEqual(&requests, w.latest.Load()) {
		w.latest.Store(&requests)
		w.listeners.Notify()
		w.changed.Notify()
	}
	w.answered.Store(true)
	return nil
}

// tableInbox is one table's part of the requests.
type tableInbox struct {
	watcher *inboxWatcher
	// key is that of the table's checkpoint.
	key string
}

func (in tableInbox) current() (asked checkpoint.TableRequests, known bool) {
	latest := in.watcher.latest.Load()
	if latest == nil {
		return asked, false
	}
	return latest.Tables[in.key], true
}

// changed is closed when current may have another answer.
func (in tableInbox) changed() <-chan struct{} { return in.watcher.changed.Next() }

func (in tableInbox) isPaused() bool {
	asked, _ := in.current()
	return asked.IsPaused()
}

func (in tableInbox) awaitResume(ctx context.Context) error {
	return in.watcher.changed.Until(ctx, func() bool { return !in.isPaused() })
}

// The causes with which the contexts below end.
var errPaused, errCancelled = errors.New("paused"), errors.New("cancelled")

func (in tableInbox) untilPaused(ctx context.Context) (_ context.Context, stop func()) {
	return in.until(ctx, errPaused, checkpoint.TableRequests.IsPaused)
}

func (in tableInbox) untilCancelled(ctx context.Context, resend string) (_ context.Context, stop func()) {
	return in.until(ctx, errCancelled, func(asked checkpoint.TableRequests) bool { return !asked.Has(resend) })
}

func (in tableInbox) until(ctx context.Context, cause error, holds func(checkpoint.TableRequests) bool) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	leave := in.watcher.listeners.Add(func() {
		if asked, _ := in.current(); holds(asked) {
			cancel(cause) // If ctx has ended, it keeps the cause that it has.
		}
	})
	return ctx, func() {
		leave()
		cancel(nil)
	}
}
