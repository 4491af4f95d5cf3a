package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// Phase is what a table is doing.
type Phase string

// The phases.
const (
	Starting    Phase = "starting"
	Backfilling Phase = "backfilling"
	Following   Phase = "following"
	// Parked is a table stopped by a failure that a person has to mend.
	Parked Phase = "parked"
	// Standby is a table that is assigned to another process.
	Standby Phase = "standby"
	// Finished is a table that has caught up under StopWhenCaughtUp.
	Finished Phase = "finished"
)

// Status is a table's state, for metrics.
type Status struct {
	Table *TableConfig
	Phase Phase
	// Problem is why the table is parked, or the outage that it is waiting out.
	Problem      error
	CacheFailing bool
	// Late, Duplicates and Skipped count rows since the reader started.
	Late, Duplicates, Skipped int64
	// BackfillShare goes from 0 to 1.
	BackfillShare float64
	// Lag is how long ago the moment is up to which everything has been acknowledged.
	Lag           time.Duration
	OldestUnacked time.Duration
}

// tableStatus holds what a table reports, and does its waiting during outages.
type tableStatus struct {
	alias    string
	client   *servicenow.Client
	log      Logger
	onChange func()

	late, duplicates, skipped atomic.Int64
	cacheFailing              atomic.Bool

	mu      sync.Mutex
	phase   Phase
	problem error
	ran     bool
	warned  map[string]bool
	// emptyAt is when the table was last seen to have nothing to read.
	emptyAt time.Time
	// acked outlives a session, so that a parked table still shows its lag.
	acked *Checkpoint
}

func (s *tableStatus) infof(format string, args ...any) {
	s.log.Infof("Table %s: %s", s.alias, fmt.Sprintf(format, args...))
}

func (s *tableStatus) warnf(format string, args ...any) {
	s.log.Warnf("Table %s: %s", s.alias, fmt.Sprintf(format, args...))
}

func (s *tableStatus) errorf(format string, args ...any) {
	s.log.Errorf("Table %s: %s", s.alias, fmt.Sprintf(format, args...))
}

func (s *tableStatus) warnOnce(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	s.mu.Lock()
	repeated := s.warned[text]
	if s.warned == nil {
		s.warned = map[string]bool{}
	}
	s.warned[text] = true
	s.mu.Unlock()
	if !repeated {
		s.warnf("%s", text)
	}
}

func (s *tableStatus) skip(rows int) {
	s.skipped.Add(int64(rows))
	s.warnOnce("skipping rows that have no usable id or stamp; the metric servicenow_rows_skipped_total counts them")
}

func (s *tableStatus) setCacheFailing(failing bool) { s.cacheFailing.Store(failing) }

func (s *tableStatus) get() (Phase, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.phase, s.problem
}

func (s *tableStatus) set(phase Phase, problem error) {
	s.mu.Lock()
	s.phase, s.problem = phase, problem
	s.ran = s.ran || phase == Backfilling || phase == Following
	s.mu.Unlock()
	s.onChange()
}

// hasRun reports whether the table ever got past start-up.
func (s *tableStatus) hasRun() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ran
}

func (s *tableStatus) sawEmpty() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.emptyAt = s.client.Now()
}

// setOutage leaves a parked table's reason alone.
func (s *tableStatus) setOutage(outage error) {
	s.mu.Lock()
	changed := s.phase != Parked && (s.problem != nil || outage != nil)
	if changed {
		s.problem = outage
	}
	s.mu.Unlock()
	if changed {
		s.onChange()
	}
}

// persist repeats a read until it works or fails for good. Once the retry policy's bounds are spent, or the instance has
// asked for a long pause, the table reports an outage.
func (s *tableStatus) persist(ctx context.Context, try func() error) error {
	const longPause = 5 * time.Second
	err := wait.Retry(ctx, s.client.Backoff(), try, func(f wait.Failure) bool {
		failure, ok := errors.AsType[*servicenow.Error](f.Err)
		if !ok || !s.mayMendItself(failure) {
			return false
		}
		f.Wait = max(f.Wait, time.Until(failure.RetryAt))
		if s.client.RetryPolicy().Spent(f) || time.Until(failure.RetryAt) > longPause || !s.hasRun() {
			s.setOutage(f.Err)
		}
		s.warnf("%v; trying again in %v", f.Err, f.Wait.Round(100*time.Millisecond))
		s.client.CountRetry()
		return true
	})
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	s.setOutage(nil)
	return nil
}

// mayMendItself includes a login that stops working. Exiting then would have a supervisor restart us until the account locks.
func (s *tableStatus) mayMendItself(failure *servicenow.Error) bool {
	isLogin := failure.Kind == servicenow.KindCredentials || failure.Kind == servicenow.KindTLS
	return failure.Transient() || (isLogin && s.client.LoggedIn())
}
