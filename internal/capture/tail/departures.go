package tail

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

var afterRootOutage = wait.Backoff{First: time.Second, Longest: time.Minute}

const (
	// afterRootRefusal is how long a root table that is closed to the user is left alone.
	afterRootRefusal = 10 * time.Minute
	// failuresToReport in a row make an outage a problem.
	failuresToReport = 3
)

// departures sends a delete for each row that is reclassified out of a table, by reading the root table wherever the
// table itself is read.
//
// The table's own rows never wait for the root. After a failure it is left out, the checkpoint says from when, and that
// stretch is read once it answers again.
type departures struct {
	conf     Config
	follower *follower
	// unread is where the root has to be read from before it joins the follower again. Its stamp is 0 while it keeps up.
	unread checkpoint.Position
	// failures counts those in a row, and refused says that the last was no outage.
	failures int
	refused  bool
	retryAt  time.Time
}

func (d *departures) isBehind() bool { return d.unread.Stamp != 0 }

// isAwaited reports whether departures are missing that waiting will bring.
func (d *departures) isAwaited() bool { return d.isBehind() && !d.refused }

func (d *departures) setUnread(from checkpoint.Position) {
	d.unread = from
	d.conf.Emitter.SetUnread(from.Stamp)
}

func (d *departures) fallBehind() {
	if !d.isBehind() {
		d.setUnread(checkpoint.Position{Stamp: d.follower.settled})
	}
}

// scan is Hierarchy.Scan while the root keeps up. It returns only the errors of each.
func (d *departures) scan(ctx context.Context, read scan.Read, each func([]servicenow.Record) error) error {
	if d.conf.Hierarchy == nil || d.isBehind() {
		return nil
	}
	began := time.Now()
	err := d.conf.Hierarchy.scan(ctx, read, func(rows []servicenow.Record, _ checkpoint.Position) error { return each(rows) })
	return d.absorb(ctx, err, began)
}

// follow sends those that a read of the root shows.
func (d *departures) follow(ctx context.Context, read scan.Read, closed servicenow.Stamp) error {
	return d.scan(ctx, read, func(rows []servicenow.Record) error { return d.send(ctx, rows, closed) })
}

func (d *departures) send(ctx context.Context, rows []servicenow.Record, closed servicenow.Stamp) error {
	if rows = d.conf.Emitter.Unsent(rows, true, closed); len(rows) == 0 {
		return nil
	}
	return d.conf.Emitter.Changes(ctx, emit.Changes{Elsewhere: rows, Closed: closed}, d.follower.mark())
}

var errTurnOver = errors.New("the table's own rows are due")

// catchUp reads what a failure left unread, for about one poll interval.
func (d *departures) catchUp(ctx context.Context) error {
	began, now := time.Now(), d.conf.Source.Now()
	if !d.isBehind() || began.Before(d.retryAt) {
		return nil
	}
	read := scan.Read{Span: scan.Span{ByTime: true, After: d.unread, Until: checkpoint.Position{Stamp: now}}}
	err := d.conf.Hierarchy.scan(ctx, read, func(rows []servicenow.Record, at checkpoint.Position) error {
		// A stretch that can still gain late rows counts only once the follower takes the root in again.
		if err := d.send(ctx, rows, now); err != nil || at.Stamp >= now-d.follower.window {
			return err
		}
		d.setUnread(at)
		if time.Since(began) > d.conf.PollInterval {
			return errTurnOver
		}
		return nil
	})
	switch {
	case err == nil:
		d.setUnread(checkpoint.Position{})
	case !errors.Is(err, errTurnOver):
		return d.absorb(ctx, err, began)
	}
	d.failures, d.refused = 0, false
	d.conf.Monitor.SetDeparturesProblem(nil)
	return nil
}

// absorb deals with a failure of the root table, and returns any other.
func (d *departures) absorb(ctx context.Context, err error, began time.Time) error {
	failure, ofRoot := errors.AsType[rootFailure](err)
	if !ofRoot {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	d.fallBehind()
	d.failures++
	outage, ok := errors.AsType[*servicenow.Error](failure.error)
	if d.refused = !ok || !d.conf.Monitor.MayMendItself(outage); d.refused {
		d.retryAt = time.Now().Add(afterRootRefusal)
		d.conf.Hierarchy.warn(failure.Error())
		d.conf.Monitor.SetDeparturesProblem(nil)
		return nil
	}
	// A root that hangs gets at most a fifth of the table's time.
	d.retryAt = time.Now().Add(max(afterRootOutage.After(d.failures), 4*time.Since(began)))
	if d.failures >= failuresToReport {
		d.conf.Monitor.SetDeparturesProblem(fmt.Errorf("rows that are reclassified out of this table wait for %s: %w", d.conf.Hierarchy.root, outage))
	}
	return nil
}

// review ends the members' doubt once all that happened before their listing has settled.
func (d *departures) review() {
	if d.conf.Hierarchy == nil {
		return
	}
	if listedAt := d.conf.Members.ListedAt(); listedAt != 0 && d.follower.settled > listedAt && !d.isAwaited() {
		d.conf.Members.EndDoubt(d.conf.Source.Now())
	}
	if d.conf.Members.IsFull() {
		d.conf.Monitor.WarnOnce("it has over %d rows, too many to remember, so on_filter_exit sends a delete for every row of "+
			"another class that changes in %s", emit.MaxMembers, d.conf.Hierarchy.root)
	}
}

// PollEmpty stands in for Poll while the table has no rows. Its last ones may have been reclassified.
func (r *Rows) PollEmpty(ctx context.Context) error {
	d := r.departures
	if r.conf.Hierarchy == nil {
		return nil
	}
	if !r.wasEmpty {
		r.wasEmpty = true
		d.fallBehind()
	}
	if err := d.catchUp(ctx); err != nil || d.isAwaited() {
		return err
	}
	r.conf.Members.EndDoubt(r.conf.Source.Now())
	return nil
}

// NeedsMembers reports whether ListMembers has yet to finish.
func (r *Rows) NeedsMembers() bool { return r.conf.Members != nil && r.conf.Members.ListedAt() == 0 }

var errNoRoom = errors.New("no room for more members")

// ListMembers lists the keys of the whole table. Unlike the other methods, it may run beside Poll.
func (r *Rows) ListMembers(ctx context.Context) error {
	ctx = servicenow.WithPriority(ctx, servicenow.PrioritySnapshot)
	err := r.conf.Source.Scan(ctx, scan.Read{Filtered: true, Long: true}, func(rows []servicenow.Record, _ checkpoint.Position) error {
		for i := range rows {
			r.conf.Members.Add(rows[i].ID)
		}
		if r.conf.Members.IsFull() {
			return errNoRoom
		}
		return nil
	})
	if err != nil && !errors.Is(err, errNoRoom) {
		return err
	}
	r.conf.Members.Listed(r.conf.Source.Now())
	return nil
}
