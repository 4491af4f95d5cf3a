package capture

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/capture/tail"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Inspector reads one table with the reader's own paging and probe, but with no checkpoint. Unlike the reader it gives
// up on an outage once the client's retry policy is spent, and every later call then fails too.
type Inspector struct {
	// Table is the table's configuration, with its defaults.
	Table *TableConfig
	// WaitOutThrottling makes it honour a Retry-After of any length instead of giving up.
	WaitOutThrottling bool
	// OnFinding hears what the reader would log. It starts out as Config.Log, if there is one.
	OnFinding func(health.Finding)

	access  access
	events  *emit.Table
	audit   *tail.Audit
	proof   scan.Proof
	archive *Archive
}

// NewInspectors returns one for each table. It makes no request, and needs no Cache.
func NewInspectors(conf Config) ([]*Inspector, error) {
	conf.Assigner = nil
	c, err := newCommon(conf)
	if err != nil {
		return nil, err
	}
	inspectors := make([]*Inspector, len(c.conf.Tables))
	for n := range inspectors {
		table := &c.conf.Tables[n]
		i := &Inspector{Table: table, OnFinding: func(health.Finding) {}, events: table.emitTable(), audit: c.audit}
		if conf.Log != nil {
			i.OnFinding = logTo(conf.Log, "Table "+table.Alias)
		}
		listeners := health.Config{Client: conf.Client, Report: func(f health.Finding) { i.OnFinding(f) }, GiveUp: i.givesUpOn}
		i.access = c.newAccess(table, health.NewMonitor(listeners, health.Following))
		i.archive = &Archive{table: table, access: i.access}
		inspectors[n] = i
	}
	return inspectors, nil
}

func (i *Inspector) givesUpOn(outage *servicenow.Error) bool {
	return !i.WaitOutThrottling || outage.Kind != servicenow.KindThrottled || outage.RetryAt.IsZero()
}

// Now is a second that the instance's clock has reached. It is the local time until a request has been answered.
func (i *Inspector) Now() servicenow.Stamp { return i.access.source.Now() }

// Touch makes the smallest read, which tries the login and sets the clock.
func (i *Inspector) Touch(ctx context.Context) error { return scan.Touch(ctx, i.access.source) }

// Visibility is what a probe saw of a table.
type Visibility int

// The results of a probe.
const (
	// HasRows also means that paging was shown to work.
	HasRows Visibility = iota
	// NoRows is also what a denied table can look like.
	NoRows
	AllRowsHidden
)

// Probe checks the table's fields, the user's rights to range queries and its time zone, as the reader does at start-up.
func (i *Inspector) Probe(ctx context.Context) (seen Visibility, err error) {
	probed, err := i.access.probe(ctx)
	i.proof = probed.Proof
	switch {
	case err != nil:
		return seen, err
	case probed.Proof == scan.Inconclusive:
		return seen, errors.New("its rows kept changing under the probe, so range queries could not be shown to work; try again")
	case probed.HiddenPages > 0:
		seen = AllRowsHidden
	case probed.Proof == scan.NothingToRead:
		seen = NoRows
	}
	if i.Table.followsReclassification() {
		if err := i.probeRoot(ctx, probed.Row.ID); err != nil {
			return seen, err
		}
	}
	return seen, i.access.prepareShaper(ctx)
}

// StampsProven reports whether Probe could try range queries on the cursor field, which takes a row with a stamp.
func (i *Inspector) StampsProven() bool { return i.proof == scan.StampsProven }

// ProbeDeletes checks that the table's deletes can be found, as the reader does at start-up.
func (i *Inspector) ProbeDeletes(ctx context.Context) error {
	if err := i.audit.CheckClass(ctx, i.access.audit, i.access.source); err != nil {
		return err
	}
	return i.access.audit.Check(ctx)
}

// Audit reads the delete audit.
func (i *Inspector) Audit() *tail.AuditReader { return i.access.audit }

// Archive reads the tables that archived rows are moved to.
func (i *Inspector) Archive() *Archive { return i.archive }

// Removal is the event for a row that has gone. A table that sends no deletes of its own gets a tombstone.
func (i *Inspector) Removal(id string, at servicenow.Stamp) emit.Event {
	event := i.events.Delete(id, at)
	if i.Table.Deletes == DeletesOff && !i.Table.DeleteOnFilterExit {
		event.Body = nil
	}
	return event
}

// Rows says which rows to read, and how much of them. The zero value is the keys of every row that matches the query.
type Rows struct {
	// Since is inclusive and Before exclusive; nil is no bound. Rows with no stamp are included when Since is nil.
	Since, Before *servicenow.Stamp
	IgnoreQuery   bool
	// Whole gives each body as the reader would send it.
	Whole bool
}

func (rows Rows) read(stampField string) scan.Read {
	r := scan.Read{Whole: rows.Whole, Filtered: !rows.IgnoreQuery}
	if rows.Since != nil {
		r.Terms = append(r.Terms, stampField+">="+rows.Since.String())
	}
	switch {
	case rows.Before != nil && rows.Since == nil:
		r.Terms = append(r.Terms, stampField+"<"+rows.Before.String()+"^OR"+stampField+"ISEMPTY")
	case rows.Before != nil:
		r.Terms = append(r.Terms, stampField+"<"+rows.Before.String())
	}
	r.Admits = func(row *servicenow.Record) bool {
		if !row.Stamped {
			return rows.Since == nil
		}
		return (rows.Since == nil || row.Stamp >= *rows.Since) && (rows.Before == nil || row.Stamp < *rows.Before)
	}
	return r
}

// BatchOf wraps events of the table.
func (i *Inspector) BatchOf(events ...emit.Event) *emit.Batch {
	return &emit.Batch{Table: i.events, Events: events}
}

func (i *Inspector) shaped(ctx context.Context, records []servicenow.Record, whole bool) (batch *emit.Batch, err error) {
	batch = i.BatchOf(emit.Readable(emit.Reads(records))...)
	if whole {
		err = emit.ShapeBodies(ctx, i.access.shaper, i.access.monitor, batch.Events)
		batch.Schema = i.access.shaper.Schema()
	}
	return batch, err
}

// Scan calls each, from several goroutines, with every page. It returns nil only once the end has been proven. A row
// comes at most once, since the order is by id.
func (i *Inspector) Scan(ctx context.Context, rows Rows, each func(*emit.Batch) error) error {
	// Digits and letters sort alike in every collation, and the outer ranges are open, so no id falls between two.
	edges := []string{"", "2", "4", "6", "8", "a", "c", "e", ""}
	if count := i.Count(ctx, rows); count >= 0 && count <= i.Table.PageSize {
		edges = []string{"", ""}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(i.access.source.Instance().Parallelism)
	for n := range len(edges) - 1 {
		r := rows.read(i.Table.CursorField)
		r.After.ID, r.Until.ID, r.Long = edges[n], edges[n+1], len(edges) > 2
		group.Go(func() error {
			return i.access.source.Scan(ctx, r, func(records []servicenow.Record, _ checkpoint.Position) error {
				batch, err := i.shaped(ctx, records, rows.Whole)
				if err != nil {
					return err
				}
				return each(batch)
			})
		})
	}
	return group.Wait()
}

// Count guesses how many rows there are before ACLs, in one request. It is -1 if the instance does not say.
func (i *Inspector) Count(ctx context.Context, rows Rows) int {
	return i.access.source.Peek(ctx, rows.read(i.Table.CursorField), 0, true).Count
}

// Sample returns up to n whole rows, those that have been updated first.
func (i *Inspector) Sample(ctx context.Context, n int) (*emit.Batch, error) {
	page, err := i.access.source.Open(scan.Read{Filtered: true, Long: true}).Next(ctx)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(page, func(a, b servicenow.Record) int { return int(min(b.ModCount, 1) - min(a.ModCount, 1)) })
	ids := make([]string, min(n, len(page)))
	for at := range ids {
		ids[at] = page[at].ID
	}
	return i.Lookup(ctx, Rows{Whole: true}, ids)
}

// Lookup returns those of the rows that have one of the ids. An id that fails servicenow.CheckValue is never found.
func (i *Inspector) Lookup(ctx context.Context, rows Rows, ids []string) (*emit.Batch, error) {
	records, err := i.access.source.LookupAll(ctx, rows.read(i.Table.CursorField), ids)
	if err != nil {
		return nil, err
	}
	return i.shaped(ctx, records, rows.Whole)
}

// Hidden returns those of the ids that the instance still counts, given that Lookup finds none of them.
func (i *Inspector) Hidden(ctx context.Context, ids []string) ([]string, error) {
	return i.access.source.HiddenAmong(ctx, ids)
}

// Numbered finds the rows that have a number, such as INC0010001, whatever the query. It must pass servicenow.CheckValue.
func (i *Inspector) Numbered(ctx context.Context, number string) (scan.Matches, error) {
	return scan.Where(ctx, i.access.source, i.access.source.Table().NumberField(), number)
}

// TimeEmptyPoll returns how long the instance takes to find that nothing has changed.
func (i *Inspector) TimeEmptyPoll(ctx context.Context) (time.Duration, error) {
	return scan.TimeEmptyPoll(ctx, i.access.source)
}

// HiddenShare measures what ACLs remove from the first page.
func (i *Inspector) HiddenShare(ctx context.Context) (scan.HiddenShare, error) {
	return scan.MeasureHidden(ctx, i.access.source)
}
