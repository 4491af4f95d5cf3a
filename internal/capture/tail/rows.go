package tail

import (
	"context"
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
	Exits         bool
	MaxRemembered int
	// Export says that the table stops once it has caught up.
	Export bool
}

// Rows follows a table's inserts and updates.
type Rows struct {
	conf     Config
	follower *follower
}

// NewRows makes no request.
func NewRows(conf Config, from checkpoint.Track) *Rows {
	r := &Rows{conf: conf}
	r.follower = newFollower(r, conf.Source.Now, conf.Source.Instance().Window, conf.PollInterval, from)
	return r
}

// Recognise works out which of the rows in the unsettled stretch were sent before the restart. It sends nothing: the
// first poll finds the others as it finds any late row.
func (r *Rows) Recognise(ctx context.Context) error {
	return r.conf.Emitter.RecogniseRows(func(listing *emit.RowListing) error {
		list := func(filtered bool) error {
			read := scan.Read{Span: r.follower.swept(r.follower.settled), Filtered: filtered}
			return r.conf.Source.Scan(ctx, read, func(rows []servicenow.Record, _ checkpoint.Position) error {
				listing.Add(rows, filtered)
				return nil
			})
		}
		if r.conf.Exits {
			if err := list(false); err != nil {
				return err
			}
		}
		return list(true)
	})
}

// Poll sends what has changed since the last one.
func (r *Rows) Poll(ctx context.Context) error { return r.follower.poll(ctx) }

// Settled is the stamp before which no poll looks any more.
func (r *Rows) Settled() servicenow.Stamp { return r.follower.settled }

func (r *Rows) isQuietSince(stamp servicenow.Stamp) bool {
	newest, _ := r.conf.Emitter.Newest()
	return newest < stamp
}

func (r *Rows) moved(ctx context.Context, mark emit.Mark) error {
	return r.conf.Emitter.Changes(ctx, nil, nil, mark)
}

func (r *Rows) sweep(ctx context.Context, s scan.Span, reached func(checkpoint.Position) emit.Mark) error {
	if r.conf.Exits {
		return r.conf.Source.Scan(ctx, r.listing(s), func(listed []servicenow.Record, at checkpoint.Position) error {
			return r.reconcile(ctx, listed, func() emit.Mark { return reached(at) })
		})
	}
	read := scan.Read{Span: s, Filtered: true, Whole: true}
	return r.conf.Source.ScanAhead(ctx, read, func(rows []servicenow.Record, at checkpoint.Position) error {
		return r.conf.Emitter.Changes(ctx, rows, nil, reached(at))
	})
}

// listing fetches only keys, because the instance's cost is per value.
func (r *Rows) listing(s scan.Span) scan.Read { return scan.Read{Span: s, Filtered: !r.conf.Exits} }

func (r *Rows) relist(ctx context.Context, s scan.Span, final bool, paused func() error) error {
	// Rows that there was no room to remember look new to every pass, so they get only the one that must be made.
	if _, forgotten := r.conf.Emitter.Newest(); !final && forgotten >= s.After.Stamp {
		r.conf.Monitor.WarnOnce("more than max_remembered_rows (%d) changed within late_commit_window, so some will be sent twice",
			r.conf.MaxRemembered)
		s.After = checkpoint.Position{Stamp: forgotten + 1}
	}
	read := r.listing(s)
	read.Provisional = !final
	return r.conf.Source.Scan(ctx, read, func(listed []servicenow.Record, _ checkpoint.Position) error {
		if err := r.reconcile(ctx, listed, r.follower.mark); err != nil {
			return err
		}
		return paused()
	})
}

// reconcile fetches and sends those of the listed rows that have not been sent. That includes rows taken to be outside
// the filter, in case it was a lagging replica that said so.
func (r *Rows) reconcile(ctx context.Context, listed []servicenow.Record, reached func() emit.Mark) error {
	wanted := r.conf.Emitter.Unsent(listed, false)
	matching, err := r.fetchListed(ctx, scan.Read{Filtered: true, Whole: true}, wanted)
	if err != nil {
		return err
	}
	var exits []servicenow.Record
	if r.conf.Exits {
		if exits, err = r.exitsAmong(ctx, wanted, matching); err != nil {
			return err
		}
	}
	return r.conf.Emitter.Changes(ctx, matching, exits, reached())
}

// fetchListed leaves out a row that has changed again since, which the sweep will come to.
func (r *Rows) fetchListed(ctx context.Context, read scan.Read, listed []servicenow.Record) ([]servicenow.Record, error) {
	if len(listed) == 0 {
		return nil, nil
	}
	ids := make([]string, len(listed))
	for i := range listed {
		ids[i] = listed[i].ID
	}
	read.Span = scan.Between(listed[0].Stamp, listed[len(listed)-1].Stamp+1)
	return r.conf.Source.Lookup(ctx, read, ids)
}

// exitsAmong looks again at the listed rows that the filter did not return. One that still has the listed version had it
// all along, so it is outside the filter rather than changed or deleted meanwhile.
func (r *Rows) exitsAmong(ctx context.Context, listed, matching []servicenow.Record) ([]servicenow.Record, error) {
	matches := r.byKey(matching)
	missing := slices.DeleteFunc(listed, func(row servicenow.Record) bool { return matches[r.conf.Table.KeyOf(&row)] != nil })
	missing = r.conf.Emitter.Unsent(missing, true)
	fetched, err := r.fetchListed(ctx, scan.Read{}, missing)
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
