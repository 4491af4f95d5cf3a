package capture

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/wait"
)

// Reader streams the tables of one instance.
type Reader struct {
	common  common
	tables  []*table
	inbox   *inboxWatcher
	changed wait.Broadcast
}

// NewReader checks the configuration and makes no request.
func NewReader(conf Config) (*Reader, error) {
	c, err := newCommon(conf)
	if err != nil {
		return nil, err
	}
	r := &Reader{common: c, inbox: newInboxWatcher(c.conf)}
	for i := range c.conf.Tables {
		r.tables = append(r.tables, newTable(c, &c.conf.Tables[i], r.inbox, r.changed.Notify, r.isOver))
	}
	return r, nil
}

// Batches delivers the tables' events while Run runs. It is never closed.
func (r *Reader) Batches() <-chan *emit.Batch { return r.common.queue.Batches() }

// Run reads until ctx ends or no table can go on, then saves what has been acknowledged. It returns the failures of the
// parked tables in the second case, or the paused ones of an export, and so nil when every table has caught up. Call it once.
func (r *Reader) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.common.reportBudget()
	running.Go(func() { r.common.audit.Run(ctx) })
	r.inbox.lookFirst(ctx)
	running.Go(func() { r.inbox.watch(ctx) })
	for _, t := range r.tables {
		if assigner := r.common.conf.Assigner; assigner != nil {
			running.Go(func() { readWhenAssigned(ctx, t, assigner) })
		} else {
			running.Go(func() { t.read(ctx, ctx, nil) })
		}
	}
	if r.changed.Until(ctx, r.isOver) != nil {
		return nil
	}
	return r.failures()
}

// isOver reports whether no table can go on.
func (r *Reader) isOver() bool {
	resting, parked := false, false
	for _, t := range r.tables {
		switch t.monitor.State().Phase {
		case health.Finished:
		case health.Standby:
			resting = true
		case health.Paused:
			// An export that waited for it might never end.
			resting = resting || !r.common.conf.StopWhenCaughtUp
		case health.Parked:
			parked = true
		default:
			return false
		}
	}
	// A replica with one bad table can still take over others; one that cannot log in must let go of them all.
	return !resting || (parked && !r.common.conf.Client.LoggedIn())
}

var errExportPaused = errors.New("it is paused, so this export lacks its rows; run `snconnect resume`, and then the export again")

// failures gives tables whose failures read alike, as with a wrong password, one line.
func (r *Reader) failures() error {
	var problems []error
	aliases := map[string][]string{}
	for _, t := range r.tables {
		state := t.monitor.State()
		problem := state.Problem
		if state.Phase == health.Paused && r.common.conf.StopWhenCaughtUp {
			problem = errExportPaused
		}
		if problem != nil {
			if aliases[problem.Error()] == nil {
				problems = append(problems, problem)
			}
			aliases[problem.Error()] = append(aliases[problem.Error()], t.conf.Alias)
		}
	}
	for i, problem := range problems {
		problems[i] = fmt.Errorf("table %s: %w", strings.Join(aliases[problem.Error()], ", "), problem)
	}
	return errors.Join(problems...)
}

// Changed is closed at the next change of any table's phase or problem. Take it before calling Ready.
func (r *Reader) Changed() <-chan struct{} { return r.changed.Next() }

// Ready reports whether any table can be read. If none can, outage is what one of them is waiting out; it is nil while
// they are only starting or stopping.
func (r *Reader) Ready() (ready bool, outage error) {
	allStandby, paused, working := true, false, false
	for _, t := range r.tables {
		state := t.monitor.State()
		allStandby, paused = allStandby && state.Phase == health.Standby, paused || state.Phase == health.Paused
		working = working || state.Phase == health.Starting || state.Phase.IsReading()
		if (state.Problem == nil || state.OnlySnapshot) && state.Phase.IsReading() {
			return true, nil
		}
		if state.Phase != health.Parked && state.Problem != nil {
			outage = state.Problem
		}
	}
	// A pause changes nothing here, unless it hides that the tables which should be read cannot be.
	return allStandby || (paused && !working), outage
}

// Status describes every table.
func (r *Reader) Status() []Status {
	statuses := make([]Status, len(r.tables))
	for i, t := range r.tables {
		statuses[i] = statusOf(t)
	}
	return statuses
}
