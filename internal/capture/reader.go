package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Reader streams the tables of one instance.
type Reader struct {
	conf   Config
	tables []*table
	out    *outlet
	// pages bounds the pages that parallel reads hold and have not sent yet, over all tables.
	pages *semaphore.Weighted
	audit *auditLog

	mu      sync.Mutex
	changed signal
}

// NewReader checks the configuration and makes no request.
func NewReader(conf Config) (*Reader, error) {
	if err := conf.Normalize(); err != nil {
		return nil, err
	}
	r := &Reader{
		conf:  conf,
		out:   &outlet{batches: make(chan *Batch), unacked: semaphore.NewWeighted(maxUnackedBytes)},
		pages: semaphore.NewWeighted(int64(max(conf.Client.MaxConcurrent(), conf.BackfillParallelism))),
	}
	r.audit = newAuditLog(&r.conf)
	for i := range r.conf.Tables {
		r.tables = append(r.tables, newTable(r, &r.conf.Tables[i]))
	}
	return r, nil
}

// Batches delivers the tables' events while Run runs. It is never closed.
func (r *Reader) Batches() <-chan *Batch { return r.out.batches }

// Run reads until ctx ends or no table can go on, then saves what has been acknowledged. It returns the failures of the
// parked tables in the second case, and so nil when every table has caught up. Call it once.
func (r *Reader) Run(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, t := range r.tables {
		if r.conf.Assigner != nil {
			running.Go(func() { t.runLeased(ctx, r.conf.Assigner) })
		} else {
			running.Go(func() { t.run(ctx, ctx) })
		}
	}
	for {
		changed := r.Changed()
		if over, err := r.outcome(); over {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (r *Reader) outcome() (over bool, err error) {
	var problems []error
	standby := false
	aliases := map[string][]string{} // tables that failed alike, as with a wrong password, get one line
	for _, t := range r.tables {
		switch phase, problem := t.status.get(); phase {
		case Finished:
		case Standby:
			standby = true
		case Parked:
			if aliases[problem.Error()] == nil {
				problems = append(problems, problem)
			}
			aliases[problem.Error()] = append(aliases[problem.Error()], t.conf.Alias)
		default:
			return false, nil
		}
	}
	// A replica with one bad table can still take over others; one that cannot log in must let go of them all.
	if standby && (len(problems) == 0 || r.conf.Client.LoggedIn()) {
		return false, nil
	}
	for i, problem := range problems {
		problems[i] = fmt.Errorf("table %s: %w", strings.Join(aliases[problem.Error()], ", "), problem)
	}
	return true, errors.Join(problems...)
}

// Changed is closed at the next change of any table's phase or problem. Take it before calling Ready.
func (r *Reader) Changed() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed.next()
}

func (r *Reader) notify() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changed.fire()
}

// Ready reports whether any table can be read. If none can, outage is what one of them is waiting out; it is nil while
// they are only starting or stopping.
func (r *Reader) Ready() (ready bool, outage error) {
	ready = true // with no table assigned
	for _, t := range r.tables {
		phase, problem := t.status.get()
		ready = ready && phase == Standby
		if problem == nil && slices.Contains([]Phase{Backfilling, Following}, phase) {
			return true, nil
		}
		if phase != Parked && problem != nil {
			outage = problem
		}
	}
	return ready, outage
}

// Status describes every table.
func (r *Reader) Status() []Status {
	statuses := make([]Status, len(r.tables))
	for i, t := range r.tables {
		statuses[i] = t.describe()
	}
	return statuses
}
