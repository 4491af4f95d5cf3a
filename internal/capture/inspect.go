package capture

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Inspector reads one table with the reader's own paging and probe, but with no checkpoint. Unlike the reader it gives
// up on an outage once the client's retry policy is spent, and every later call then fails too.
type Inspector struct {
	// Table is the table's configuration, with its defaults.
	Table *TableConfig
	// WaitOutThrottling makes it honour a Retry-After of any length instead of giving up.
	WaitOutThrottling bool

	s      *session
	audit  *source
	proven proof
	failed context.Context //nolint:containedctx // It carries the outage that ends every call.
}

// NewInspectors returns one for each table. It makes no request, and needs no Cache.
func NewInspectors(conf Config) ([]*Inspector, error) {
	conf.Assigner = nil
	reader, err := NewReader(conf)
	if err != nil {
		return nil, err
	}
	inspectors := make([]*Inspector, len(reader.tables))
	for n, t := range reader.tables {
		failed, fail := context.WithCancelCause(context.Background())
		i := &Inspector{Table: t.conf, s: newSession(t), audit: reader.audit.newSource(t.status), failed: failed}
		t.status.ran = true
		t.status.onChange = func() {
			_, outage := t.status.get()
			failure, _ := errors.AsType[*servicenow.Error](outage)
			if failure != nil && (!i.WaitOutThrottling || failure.Kind != servicenow.KindThrottled || failure.RetryAt.IsZero()) {
				fail(outage)
			}
		}
		inspectors[n] = i
	}
	return inspectors, nil
}

func (i *Inspector) bounded(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(i.failed, cancel)()
	err := work(ctx)
	if err != nil && i.failed.Err() != nil {
		return context.Cause(i.failed)
	}
	return err
}

// Now is a second that the instance's clock has reached. It is the local time until a request has been answered.
func (i *Inspector) Now() Stamp { return i.s.now() }

// Touch makes the smallest read, which tries the login and sets the clock.
func (i *Inspector) Touch(ctx context.Context) error {
	return i.bounded(ctx, func(ctx context.Context) error {
		_, err := i.s.prober.list(ctx, new(i.s.src.keysRequest("", 1)))
		return err
	})
}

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
	err = i.bounded(ctx, func(ctx context.Context) error {
		result, err := i.s.prober.probe(ctx)
		i.proven = result
		switch {
		case err != nil:
			return err
		case result == inconclusive:
			return errors.New("its rows kept changing under the probe, so range queries could not be shown to work; try again")
		case result == nothingToRead && i.s.prober.hiddenPages > 0:
			seen = AllRowsHidden
		case result == nothingToRead:
			seen = NoRows
		}
		return i.s.status.persist(ctx, func() error { return i.s.shaper.Prepare(ctx) })
	})
	return seen, err
}

// StampsProven reports whether Probe could try range queries on the cursor field, which takes a row with a stamp.
func (i *Inspector) StampsProven() bool { return i.proven == stampsProven }

// Rows says which rows to read, and how much of them. The zero value is the keys of every row that matches the query.
type Rows struct {
	// Since is inclusive and Before exclusive; nil is no bound. Rows with no stamp are included when Since is nil.
	Since, Before *Stamp
	IgnoreQuery   bool
	// Whole gives each body as the reader would send it.
	Whole bool
}

func (i *Inspector) readOf(rows Rows) read {
	r := read{full: rows.Whole}
	if !rows.IgnoreQuery {
		r.filter = i.Table.Filter
	}
	field := i.Table.CursorField
	if rows.Since != nil {
		r.terms = append(r.terms, field+">="+rows.Since.String())
	}
	switch {
	case rows.Before != nil && rows.Since == nil:
		r.terms = append(r.terms, field+"<"+rows.Before.String()+"^OR"+field+"ISEMPTY")
	case rows.Before != nil:
		r.terms = append(r.terms, field+"<"+rows.Before.String())
	}
	r.admits = func(rec *record) bool {
		if !rec.stamped {
			return rows.Since == nil
		}
		return (rows.Since == nil || rec.stamp >= *rows.Since) && (rows.Before == nil || rec.stamp < *rows.Before)
	}
	return r
}

func (i *Inspector) batchOf(ctx context.Context, records []record, whole bool) (*Batch, error) {
	batch := &Batch{Table: i.Table, Events: make([]Event, len(records))}
	for n := range records {
		batch.Events[n] = records[n].event(OpRead)
	}
	if !whole {
		return batch, nil
	}
	err := i.s.shapeBodies(ctx, batch.Events)
	batch.Schema = i.s.shaper.Schema()
	return batch, err
}

// Scan calls each, from several goroutines, with every page. It returns nil only once the end has been proven. A row
// comes at most once, since the order is by id.
func (i *Inspector) Scan(ctx context.Context, rows Rows, each func(*Batch) error) error {
	// Digits and letters sort alike in every collation, and the outer ranges are open, so no id falls between two.
	edges := []string{"", "2", "4", "6", "8", "a", "c", "e", ""}
	if count := i.Count(ctx, rows); count >= 0 && count <= i.Table.PageSize {
		edges = []string{"", ""}
	}
	return i.bounded(ctx, func(ctx context.Context) error {
		group, ctx := errgroup.WithContext(ctx)
		group.SetLimit(i.s.shared.BackfillParallelism)
		for n := range len(edges) - 1 {
			r := i.readOf(rows)
			r.after.ID, r.until.ID, r.long = edges[n], edges[n+1], len(edges) > 2
			group.Go(func() error {
				return i.s.src.scan(ctx, r, func(records []record, _ Position) error {
					batch, err := i.batchOf(ctx, records, rows.Whole)
					if err != nil {
						return err
					}
					return each(batch)
				})
			})
		}
		return group.Wait()
	})
}

// Count guesses how many rows there are before ACLs, in one request. It is -1 if the instance does not say.
func (i *Inspector) Count(ctx context.Context, rows Rows) int {
	return i.s.src.peek(ctx, i.readOf(rows), 0, true).count
}

// Sample returns up to n whole rows, those that have been updated first.
func (i *Inspector) Sample(ctx context.Context, n int) (*Batch, error) {
	var page []record
	err := i.bounded(ctx, func(ctx context.Context) (err error) {
		page, err = i.s.src.open(read{filter: i.Table.Filter, long: true}).next(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(page, func(a, b record) int { return int(min(b.mod, 1) - min(a.mod, 1)) })
	ids := make([]string, min(n, len(page)))
	for at := range ids {
		ids[at] = page[at].id
	}
	return i.Lookup(ctx, Rows{Whole: true}, ids)
}

// Lookup returns those of the rows that have one of the ids. An id that fails servicenow.CheckValue is never found.
func (i *Inspector) Lookup(ctx context.Context, rows Rows, ids []string) (batch *Batch, err error) {
	err = i.bounded(ctx, func(ctx context.Context) error {
		records, err := i.s.src.lookup(ctx, i.readOf(rows), ids, i.s.shared.BackfillParallelism)
		if err == nil {
			batch, err = i.batchOf(ctx, records, rows.Whole)
		}
		return err
	})
	return batch, err
}

// Hidden returns those of the ids that the instance still counts, given that Lookup finds none of them.
func (i *Inspector) Hidden(ctx context.Context, ids []string) (hidden []string, err error) {
	var search func(context.Context, []string) error
	search = func(ctx context.Context, ids []string) error {
		for _, r := range i.s.src.readsByID(read{}, ids) {
			p, err := i.s.src.fetch(ctx, r.read, 0, 0, mustCount)
			switch {
			case err != nil:
				return err
			case p.count == 0:
				continue
			case len(ids) == 1 || (p.count == len(ids) && !i.s.src.repeats):
				hidden = append(hidden, ids...)
				return nil
			}
			if err := search(ctx, ids[:len(ids)/2]); err != nil {
				return err
			}
			return search(ctx, ids[len(ids)/2:])
		}
		return nil
	}
	err = i.bounded(ctx, func(ctx context.Context) error {
		for part := range slices.Chunk(ids, maxIDsPerLookup) {
			if err := search(ctx, part); err != nil {
				return err
			}
		}
		return nil
	})
	return hidden, err
}

// HiddenShare reads the first page, and returns how many rows it should have had and how many of those ACLs removed.
func (i *Inspector) HiddenShare(ctx context.Context) (hidden, of, total int, err error) {
	err = i.bounded(ctx, func(ctx context.Context) error {
		p, err := i.s.src.fetch(ctx, read{filter: i.Table.Filter}, 0, 0, mustCount)
		total, of = p.count, min(p.count, p.limit)
		hidden = max(0, of-len(p.records)-len(p.skipped))
		return err
	})
	return hidden, of, total, err
}
