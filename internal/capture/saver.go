package capture

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// saveGap is the least time between two saves, and so about what a crash repeats.
	saveGap = 200 * time.Millisecond
	// ownerCheckInterval is how soon a reader with nothing to save notices that it has been replaced.
	ownerCheckInterval = 10 * time.Second
	// startupCacheTries ride out a blip, yet end a run whose cache is misconfigured within seconds.
	startupCacheTries = 4
	// finalSaveTimeout fits within Benthos' time for shutting down.
	finalSaveTimeout = 5 * time.Second
	sampleTimeout    = 5 * time.Second
)

// saver says when a table's Store is used, and what a failure of the cache means.
type saver struct {
	store   *checkpoint.Store
	monitor *health.Monitor
	waits   wait.Backoff
	// failure is the cache's, until it works again.
	failure atomic.Pointer[error]
	// signing makes resends that end together take turns at their receipts.
	signing wait.Lock
}

// retry repeats an operation on the cache: a few times at start-up, and without end once the table has run.
func (s *saver) retry(ctx context.Context, operation func() error) error {
	return wait.Retry(ctx, s.waits, func() (err error) {
		wait.Aside(func() { err = operation() })
		if checkpoint.IsCacheFailure(err) {
			s.failure.Store(&err)
		} else {
			s.failure.Store(nil)
		}
		return err
	}, func(f wait.Failure) bool {
		again := checkpoint.IsCacheFailure(f.Err) && (f.Tries < startupCacheTries || s.monitor.HasRun())
		if again {
			s.monitor.Reportf(health.Retrying, "%v", f.Err)
		}
		return again
	})
}

func (s *saver) problem() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// standBy forgets a failure, which means nothing for a table that is read elsewhere.
func (s *saver) standBy() { s.failure.Store(nil) }

// retake makes the next run take the checkpoint from whoever has it by then.
func (s *saver) retake() { s.store.Disown() }

func (s *saver) load(ctx context.Context) (stored *checkpoint.Checkpoint, err error) {
	err = s.retry(ctx, func() error {
		stored, err = s.store.Load(ctx)
		return err
	})
	return stored, err
}

// sample is only a hint, so it waits little, and leaves it to load to report a failing cache.
func (s *saver) sample(ctx context.Context) *checkpoint.Sample {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	if stored, err := s.store.Load(ctx); err == nil && stored != nil {
		return stored.Sample
	}
	return nil
}

func (s *saver) save(ctx context.Context, progress checkpoint.Checkpoint) error {
	return s.retry(ctx, func() error { return s.store.Save(ctx, progress) })
}

// follow saves what has been acknowledged until ctx ends or another reader takes over. Rows keep flowing while the cache
// is down, because a checkpoint that is behind costs only duplicates.
func (s *saver) follow(ctx context.Context, outbox *emit.Outbox) error {
	var saved, latest *checkpoint.Checkpoint
	unsaved := func() *checkpoint.Checkpoint {
		if latest = outbox.Acknowledged(); latest == saved {
			return nil
		}
		return latest
	}
	for {
		if err := s.retry(ctx, func() error { return s.store.SaveLatest(ctx, unsaved) }); err != nil {
			return err
		}
		saved = latest
		if err := wait.Sleep(ctx, saveGap); err != nil {
			return err
		}
		idle, cancel := context.WithTimeout(ctx, ownerCheckInterval)
		_ = outbox.AwaitBeyond(idle, saved)
		cancel()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// saveLast tries once, even if ctx has ended.
func (s *saver) saveLast(ctx context.Context, progress checkpoint.Checkpoint) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalSaveTimeout)
	defer cancel()
	if err := s.store.Save(ctx, progress); err != nil && !errors.Is(err, checkpoint.ErrReplaced) {
		s.monitor.Reportf(health.Warning, "the next run will repeat some rows: %v", err)
	}
}

// receipts takes any that cannot be read as none, which at worst repeats a resend.
func (s *saver) receipts(ctx context.Context) (receipts []checkpoint.Receipt, err error) {
	err = s.retry(ctx, func() error {
		if receipts, err = s.store.Receipts(ctx); checkpoint.IsCacheFailure(err) {
			return err
		}
		return nil
	})
	return receipts, err
}

func (s *saver) addReceipt(ctx context.Context, receipt checkpoint.Receipt) error {
	if err := s.signing.Lock(ctx); err != nil {
		return err
	}
	defer s.signing.Unlock()
	return s.retry(ctx, func() error { return s.store.AddReceipt(ctx, receipt) })
}

func (s *saver) namedBy(ctx context.Context, resend checkpoint.Resend) (ids []string, err error) {
	err = s.retry(ctx, func() error {
		ids, err = s.store.NamedBy(ctx, resend)
		return err
	})
	return ids, err
}

// pendingRewind leaves it to follow to report a failing cache.
func (s *saver) pendingRewind(ctx context.Context) *checkpoint.Rewind {
	request, err := s.store.PendingRewind(ctx)
	if errors.Is(err, checkpoint.ErrBadRewind) {
		s.monitor.WarnOnce("%v", err)
	}
	return request
}

// applyRewind carries out a pending request. The table must not be running.
func (s *saver) applyRewind(ctx context.Context, exits bool) {
	request := s.pendingRewind(ctx)
	if request == nil {
		return
	}
	if err := s.store.ApplyRewind(ctx, request, exits); err == nil {
		s.monitor.Reportf(health.Info, "repeating the changes since %v, because a former owner's last rows may have arrived late", request.Since)
	} else if ctx.Err() == nil {
		s.monitor.Reportf(health.Warning, "cannot repeat the changes since %v yet: %v", request.Since, err)
	}
}

// requestRewind keeps trying while ctx lasts, and tries once even if it has ended.
func (s *saver) requestRewind(ctx context.Context, since servicenow.Stamp) {
	err := wait.Retry(ctx, s.waits, func() error {
		once, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalSaveTimeout)
		defer cancel()
		err := s.store.RequestRewind(once, since)
		if err != nil {
			s.monitor.Reportf(health.Warning, "rows sent from here may have overwritten newer ones, and their repair cannot be "+
				"requested: %v; if this replica stops first, run `snconnect verify --repair`", err)
		}
		return err
	}, func(wait.Failure) bool { return true })
	if err == nil {
		s.monitor.Reportf(health.Warning, "rows sent from here may have arrived after the table moved, so its owner will repeat "+
			"the changes since %v", since)
	}
}
