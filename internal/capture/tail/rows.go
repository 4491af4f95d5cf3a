package tail

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Config is the parts and settings of the table that is followed.
type Config struct {
	Source       *scan.Source
	Emitter      *emit.Emitter
	Table        *emit.Table
	Monitor      *health.Monitor
	PollInterval time.Duration
	// Exits sends a delete for a row that has left the filter.
	Exits bool
	// Hierarchy, unless it is nil, does the same for those of the Members that are reclassified out of the table.
	Hierarchy     *Hierarchy
	Members       *emit.Members
	MaxRemembered int
}

// Rows follows a table's inserts and updates.
type Rows struct {
	conf       Config
	follower   *follower
	departures *departures
	// wasEmpty says that the last poll was a PollEmpty.
	wasEmpty bool
	// sawEverything says that the last poll made a sweep, and found no row whose second was still open.
	sawEverything bool
}

// NewRows makes no request.
func NewRows(conf Config, from checkpoint.Checkpoint) *Rows {
	r := &Rows{conf: conf}
	r.follower = newFollower(r, conf.Source.Now, conf.Source.Instance().Window, conf.PollInterval, from.Rows)
	r.departures = &departures{conf: conf, follower: r.follower}
	if conf.Hierarchy != nil && from.Departures != nil {
		r.departures.unread.Stamp = from.Departures.Unread
	}
	return r
}

// SawEverything reports whether the last poll came to the end of the table, the open second included.
func (r *Rows) SawEverything() bool { return r.sawEverything }

// AwaitsDepartures reports whether an outage of the root table keeps rows that were reclassified from being found.
func (r *Rows) AwaitsDepartures() bool { return r.departures.isAwaited() }

// Poll sends what has changed since the last one.
func (r *Rows) Poll(ctx context.Context) error {
	r.sawEverything, r.wasEmpty = false, false
	if err := r.departures.catchUp(ctx); err != nil {
		return err
	}
	if err := r.follower.poll(ctx); err != nil {
		return err
	}
	r.departures.review()
	return nil
}

// Settled is the stamp before which no poll looks any more.
func (r *Rows) Settled() servicenow.Stamp { return r.follower.settled }

func (r *Rows) isQuietSince(stamp servicenow.Stamp) bool {
	newest, _ := r.conf.Emitter.Newest()
	return newest < stamp || (r.follower.economy.Thrifty && r.HasFewUnsettled())
}

func (r *Rows) moved(ctx context.Context, mark emit.Mark) error {
	return r.conf.Emitter.Changes(ctx, emit.Changes{}, mark)
}

// openAhead covers a clock that is known to a second, and the time that a request takes to get there.
const openAhead = 3

var errOpenSecond = errors.New("the closed seconds have been read")

// sweep reads on into the open second, so that a change need not wait for that to close, and a row that never rests is
// sent at all. It takes one page of it and leaves the position before it. The rows of one version of a view cannot be
// compared page by page, so a view waits.
func (r *Rows) sweep(ctx context.Context, s scan.Span, reached func(checkpoint.Position) emit.Mark) error {
	closed := s.Until
	// These go first, because the table's own rows move the position.
	if err := r.departures.follow(ctx, scan.Read{Span: s, Provisional: r.follower.provisional}, closed.Stamp); err != nil {
		return err
	}
	lastPageRows := 0
	each := func(rows []servicenow.Record, at checkpoint.Position) (err error) {
		lastPageRows = len(rows)
		isOpen := at.Stamp >= closed.Stamp
		if isOpen {
			at = closed
		}
		if r.listsFirst() {
			err = r.reconcile(ctx, rows, closed.Stamp, func() emit.Mark { return reached(at) })
		} else {
			err = r.conf.Emitter.Changes(ctx, emit.Changes{Rows: rows, Closed: closed.Stamp}, reached(at))
		}
		if err == nil && isOpen {
			return errOpenSecond
		}
		return err
	}
	open := !r.conf.Table.RepeatsIDs
	if open {
		s.Until.Stamp += openAhead
	}
	pageSize := r.conf.Source.PageSize()
	err := r.scan(ctx, s, each)
	r.sawEverything = err == nil && open
	// A table's first page is small, since nothing is known of what rows weigh. The rest need not wait for the next poll.
	if errors.Is(err, errOpenSecond) && lastPageRows >= pageSize && r.conf.Source.PageSize() > pageSize {
		s.After = closed
		err = r.scan(ctx, s, each)
	}
	if errors.Is(err, errOpenSecond) {
		return nil
	}
	return err
}

func (r *Rows) scan(ctx context.Context, s scan.Span, each func([]servicenow.Record, checkpoint.Position) error) error {
	if r.listsFirst() {
		read := r.listing(s)
		read.Provisional = r.follower.provisional
		return r.conf.Source.Scan(ctx, read, each)
	}
	return r.conf.Source.ScanAhead(ctx, scan.Read{Span: s, Filtered: true, Whole: true, Provisional: r.follower.provisional}, each)
}

// listsFirst reports whether even new changes are listed before they are fetched, to find their exits or their classes.
func (r *Rows) listsFirst() bool { return r.conf.Exits || r.conf.Table.ByClass }

// listing fetches only keys, because the instance's cost is per value.
func (r *Rows) listing(s scan.Span) scan.Read { return scan.Read{Span: s, Filtered: !r.conf.Exits} }

func (r *Rows) relist(ctx context.Context, s scan.Span, final bool, paused func() error) error {
	// Rows that there was no room to remember look new to every pass, so they get only the one that must be made.
	if _, forgotten := r.conf.Emitter.Newest(); !final && forgotten >= s.After.Stamp {
		r.conf.Monitor.WarnOnce("more than max_remembered_rows (%d) changed within late_commit_window, so some will be sent twice",
			r.conf.MaxRemembered)
		s.After = checkpoint.Position{Stamp: forgotten + 1}
	}
	read, closed := r.listing(s), r.conf.Source.Now()
	read.Provisional = !final
	ctx = servicenow.WithPriority(ctx, servicenow.PriorityLate)
	if err := r.departures.follow(ctx, scan.Read{Span: s, Provisional: !final}, closed); err != nil {
		return err
	}
	return r.conf.Source.Scan(ctx, read, func(listed []servicenow.Record, _ checkpoint.Position) error {
		if err := r.reconcile(ctx, listed, closed, r.follower.mark); err != nil {
			return err
		}
		return paused()
	})
}

// reconcile fetches and sends those of the listed rows that have not been sent. That includes rows taken to be outside
// the filter, in case it was a lagging replica that said so. The last of them goes with the mark that reached gives.
func (r *Rows) reconcile(ctx context.Context, listed []servicenow.Record, closed servicenow.Stamp, reached func() emit.Mark) error {
	wanted := r.conf.Emitter.Unsent(listed, false, closed)
	if len(wanted) == 0 {
		return r.moved(ctx, reached())
	}
	read, ids := lookupOf(wanted)
	read.Filtered, read.Whole = true, true
	send := func(n int, matching []servicenow.Record) (err error) {
		found := emit.Changes{Rows: matching, Closed: closed}
		if r.conf.Exits {
			if found.Exits, err = r.exitsAmong(ctx, wanted[:n:n], found); err != nil {
				return err
			}
		}
		if wanted = wanted[n:]; len(wanted) > 0 {
			return r.conf.Emitter.Changes(ctx, found, r.follower.mark())
		}
		return r.conf.Emitter.Changes(ctx, found, reached())
	}
	if r.conf.Exits {
		return r.conf.Source.Lookup(ctx, read, ids, send) // The listing was made without the filter.
	}
	return r.conf.Source.LookupListed(ctx, read, wanted, send)
}

// lookupOf leaves out a row that has changed again since it was listed, which the sweep will come to.
func lookupOf(listed []servicenow.Record) (read scan.Read, ids []string) {
	for i := range listed {
		ids = append(ids, listed[i].ID)
	}
	return scan.Read{Span: scan.Between(listed[0].Stamp, listed[len(listed)-1].Stamp+1)}, ids
}

// exitsAmong looks again at the listed rows that the filter did not return. One that still has the listed version had it
// all along, so it is outside the filter rather than changed or deleted meanwhile.
func (r *Rows) exitsAmong(ctx context.Context, listed []servicenow.Record, found emit.Changes) ([]servicenow.Record, error) {
	matches := r.byKey(found.Rows)
	missing := slices.DeleteFunc(listed, func(row servicenow.Record) bool { return matches[r.conf.Table.KeyOf(&row)] != nil })
	if missing = r.conf.Emitter.Unsent(missing, true, found.Closed); len(missing) == 0 {
		return nil, nil
	}
	read, ids := lookupOf(missing)
	fetched, err := r.conf.Source.LookupAll(ctx, read, ids)
	current := r.byKey(fetched)
	return slices.DeleteFunc(missing, func(row servicenow.Record) bool {
		now := current[r.conf.Table.KeyOf(&row)]
		return now == nil || now.Stamp != row.Stamp || now.ModCount != row.ModCount
	}), err
}

func (r *Rows) byKey(rows []servicenow.Record) map[string]*servicenow.Record {
	byKey := make(map[string]*servicenow.Record, len(rows))
	for i := range rows {
		byKey[r.conf.Table.KeyOf(&rows[i])] = &rows[i]
	}
	return byKey
}
