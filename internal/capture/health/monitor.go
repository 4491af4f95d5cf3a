// Package health is where the parts that read one table say how it is doing, and wait out its outages.
package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
	// Paused is a table that a person has asked to be left alone.
	Paused Phase = "paused"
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

	conf      Config
	impatient bool
	// warned holds the texts that WarnOnce has reported.
	warned sync.Map

	waits    waits
	cautions cautions

	mu     sync.Mutex
	phase  Phase
	hasRun bool
	// parked is why the table is, and outages are the reads that are failing, the oldest first.
	parked  *problem
	outages []*problem
	gaveUp  error
	// departures is why rows that were reclassified cannot be found.
	departures problem
}

type problem struct {
	err   error
	since time.Time
	// inSnapshot problems do not stop live changes.
	inSnapshot bool
}

// State is how a table is doing.
type State struct {
	Phase Phase
	// Problem is why the table is parked, or an outage that it has been waiting out Since then.
	Problem error
	Since   time.Time
	// OnlySnapshot says that live changes flow despite the problem.
	OnlySnapshot bool
}

// NewMonitor returns one in the given phase.
func NewMonitor(conf Config, phase Phase) *Monitor {
	if conf.OnChange == nil {
		conf.OnChange = func() {}
	}
	return &Monitor{conf: conf, phase: phase, hasRun: phase.IsReading()}
}

// Impatient returns a monitor for reads that are not worth waiting for. It passes findings to this one's listener, and its
// Retry fails where it would otherwise show an outage.
func (m *Monitor) Impatient(phase Phase) *Monitor {
	impatient := NewMonitor(Config{Client: m.conf.Client, Report: m.conf.Report}, phase)
	impatient.impatient = true
	return impatient
}

// Report passes a finding on.
func (m *Monitor) Report(finding Finding) { m.conf.Report(finding) }

// Reportf makes a finding and passes it on.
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

// State prefers a problem that stops live changes.
func (m *Monitor) State() State {
	m.mu.Lock()
	defer m.mu.Unlock()
	worst := m.parked
	for _, outage := range m.outages {
		if worst == nil || (worst.inSnapshot && !outage.inSnapshot) {
			worst = outage
		}
	}
	if worst == nil {
		return State{Phase: m.phase}
	}
	return State{Phase: m.phase, Problem: worst.err, Since: worst.since, OnlySnapshot: worst.inSnapshot}
}

// Enter changes the phase. Only Parked has a reason.
func (m *Monitor) Enter(phase Phase, reason error) {
	m.mu.Lock()
	m.phase, m.hasRun = phase, m.hasRun || phase.IsReading()
	switch {
	case reason == nil:
		m.parked = nil
	case m.parked == nil:
		m.parked = &problem{err: reason, since: time.Now()}
	default:
		m.parked.err = reason
	}
	m.mu.Unlock()
	m.conf.OnChange()
}

// SetDeparturesProblem says why rows that are reclassified out of the table cannot be found for now; nil ends that.
func (m *Monitor) SetDeparturesProblem(err error) {
	m.mu.Lock()
	begins := err != nil && m.departures.err == nil
	if m.departures.err = err; begins {
		m.departures.since = time.Now()
	}
	m.mu.Unlock()
	if begins {
		m.Reportf(Warning, "%v. Other changes flow meanwhile", err)
	}
}

// DeparturesProblem returns what SetDeparturesProblem was last given, and since when there has been one.
func (m *Monitor) DeparturesProblem() (since time.Time, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.departures.since, m.departures.err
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
	outage := &problem{since: time.Now(), inSnapshot: servicenow.PriorityOf(ctx) == servicenow.PrioritySnapshot}
	defer m.setOutage(outage, nil)
	var stopWaiting func()
	defer func() {
		if stopWaiting != nil {
			stopWaiting()
		}
	}()
	err := wait.Retry(ctx, client.Backoff(), try, func(f wait.Failure) bool {
		failure, ok := errors.AsType[*servicenow.Error](f.Err)
		if !ok || !m.MayMendItself(failure) {
			return false
		}
		f.Wait = max(f.Wait, time.Until(failure.RetryAt))
		if client.RetryPolicy().Spent(f) || time.Until(failure.RetryAt) > longPause || !m.HasRun() {
			if m.impatient || m.reasonToGiveUp(failure) != nil {
				return false
			}
			m.setOutage(outage, f.Err)
		}
		m.Reportf(Retrying, "%v; trying again in %v", f.Err, f.Wait.Round(100*time.Millisecond))
		client.CountRetry()
		if stopWaiting == nil {
			stopWaiting = m.Waiting(OnRetry)
		}
		if release, ok := ctx.Value(releaseKey{}).(func()); ok {
			release()
		}
		return true
	})
	if err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return nil
}

type releaseKey struct{}

// ReleasingOnFailure returns a context under which Retry calls release before each back-off, so that a failing table
// holds nothing that others need.
func ReleasingOnFailure(ctx context.Context, release func()) context.Context {
	return context.WithValue(ctx, releaseKey{}, release)
}

// MayMendItself includes a login that stops working. Exiting then would have a supervisor restart us until the account locks.
func (m *Monitor) MayMendItself(failure *servicenow.Error) bool {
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

// setOutage shows an outage with its latest failure, or ends it if that is nil.
func (m *Monitor) setOutage(outage *problem, failure error) {
	m.mu.Lock()
	wasShown := outage.err != nil
	outage.err = failure
	if failure == nil {
		m.outages = slices.DeleteFunc(m.outages, func(other *problem) bool { return other == outage })
	} else if !wasShown {
		m.outages = append(m.outages, outage)
	}
	m.mu.Unlock()
	if wasShown || failure != nil {
		m.conf.OnChange()
	}
}
