// Package health is where the parts that read one table say how it is doing, and wait out its outages.
package health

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
	// Finished is a table of an export that has caught up.
	Finished Phase = "finished"
)

// IsReading reports whether a table in this phase is past its start-up and has not stopped.
func (p Phase) IsReading() bool { return p == Backfilling || p == Following }

// Config says who listens to a Monitor.
type Config struct {
	Client *servicenow.Client
	Report func(Finding)
	// OnChange, if set, is called when the phase or the problem changes.
	OnChange func()
	// GiveUp, if set, may decline to wait out an outage. Every later Retry then fails with it too.
	GiveUp func(outage *servicenow.Error) bool
}

// Monitor outlives the runs of its table. It is safe for concurrent use.
type Monitor struct {
	// Late, Duplicates and Skipped count rows.
	Late, Duplicates, Skipped atomic.Int64

	conf Config
	// warned holds the texts that WarnOnce has reported.
	warned sync.Map

	mu    sync.Mutex
	phase Phase
	// problem is why the table is parked, or the outage that it is waiting out.
	problem error
	hasRun  bool
	gaveUp  error
}

// NewMonitor returns one in the given phase.
func NewMonitor(conf Config, phase Phase) *Monitor {
	if conf.OnChange == nil {
		conf.OnChange = func() {}
	}
	return &Monitor{conf: conf, phase: phase, hasRun: phase.IsReading()}
}

// Reportf passes a finding on.
func (m *Monitor) Reportf(level Level, format string, args ...any) {
	m.conf.Report(Finding{Level: level, Text: fmt.Sprintf(format, args...)})
}

// WarnOnce passes a warning on, unless it already has.
func (m *Monitor) WarnOnce(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if _, repeated := m.warned.LoadOrStore(text, true); !repeated {
		m.conf.Report(Finding{Level: Warning, Text: text})
	}
}

// State returns the phase, and why the table is parked or the outage that it is waiting out.
func (m *Monitor) State() (Phase, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.phase, m.problem
}

// Enter changes the phase. Only Parked has a problem.
func (m *Monitor) Enter(phase Phase, problem error) {
	m.mu.Lock()
	m.phase, m.problem, m.hasRun = phase, problem, m.hasRun || phase.IsReading()
	m.mu.Unlock()
	m.conf.OnChange()
}

// HasRun reports whether the table ever got past start-up.
func (m *Monitor) HasRun() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.hasRun
}

// Retry repeats a read until it works or fails for good. Once the client's retry policy is spent, or the instance has
// asked for a long pause, the failure shows as the table's problem.
func (m *Monitor) Retry(ctx context.Context, try func() error) error {
	const longPause = 5 * time.Second
	if err := m.reasonToGiveUp(nil); err != nil {
		return err
	}
	client := m.conf.Client
	err := wait.Retry(ctx, client.Backoff(), try, func(f wait.Failure) bool {
		failure, ok := errors.AsType[*servicenow.Error](f.Err)
		if !ok || !m.mayMendItself(failure) {
			return false
		}
		f.Wait = max(f.Wait, time.Until(failure.RetryAt))
		if client.RetryPolicy().Spent(f) || time.Until(failure.RetryAt) > longPause || !m.HasRun() {
			if m.reasonToGiveUp(failure) != nil {
				return false
			}
			m.setOutage(f.Err)
		}
		m.Reportf(Retrying, "%v; trying again in %v", f.Err, f.Wait.Round(100*time.Millisecond))
		client.CountRetry()
		return true
	})
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	m.setOutage(nil)
	return nil
}

// mayMendItself includes a login that stops working. Exiting then would have a supervisor restart us until the account locks.
func (m *Monitor) mayMendItself(failure *servicenow.Error) bool {
	isLogin := failure.Kind == servicenow.KindCredentials || failure.Kind == servicenow.KindTLS
	return failure.Transient() || (isLogin && m.conf.Client.LoggedIn())
}

// reasonToGiveUp weighs a new outage, if there is one, and returns the first that GiveUp declined to wait out.
func (m *Monitor) reasonToGiveUp(outage *servicenow.Error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.gaveUp == nil && outage != nil && m.conf.GiveUp != nil && m.conf.GiveUp(outage) {
		m.gaveUp = outage
	}
	return m.gaveUp
}

// setOutage leaves a parked table's reason alone.
func (m *Monitor) setOutage(outage error) {
	m.mu.Lock()
	changed := m.phase != Parked && (m.problem != nil || outage != nil)
	if changed {
		m.problem = outage
	}
	m.mu.Unlock()
	if changed {
		m.conf.OnChange()
	}
}
