package checkpoints

import (
	"context"
	"fmt"
	"io"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// clockSlack allows for a time read from a clock that is a little ahead of the instance's.
const clockSlack servicenow.Stamp = 5

// Reset moves checkpoints, or keeps them under a changed query.
type Reset struct {
	// To is where to read on from. With nil, each table keeps its position and accepts the pipeline's present query.
	To *capture.Start
	// Log gets the warnings of the request for the instance's time.
	Log io.Writer
}

// change is one checkpoint to store.
type change struct {
	checkpoints *pipeline.Checkpoints
	table       *capture.TableConfig
	// next is nil when there is nothing to do.
	next    *checkpoint.Checkpoint
	summary string
}

// Run tells done what became of each table. It returns pipeline.ErrReaderRunning, and changes nothing, if it notices one.
func (r Reset) Run(ctx context.Context, selections []Selection, done func(alias, summary string)) error {
	// Everything that can be refused comes before the first write.
	var changes []change
	for _, s := range selections {
		checkpoints, err := s.source.OpenCheckpoints(ctx)
		if err == nil {
			defer checkpoints.Close()
			var planned []change
			planned, err = r.plan(ctx, s, checkpoints)
			changes = append(changes, planned...)
		}
		if err != nil {
			return fmt.Errorf("nothing was changed: %w", err)
		}
	}
	for _, c := range changes {
		if c.next != nil {
			if err := c.checkpoints.Store(c.table).Replace(ctx, c.next); err != nil {
				return err
			}
		}
		done(c.table.Alias, c.summary)
	}
	return nil
}

func (r Reset) plan(ctx context.Context, s Selection, checkpoints *pipeline.Checkpoints) (changes []change, err error) {
	watch, err := checkpoints.Watch(ctx, s.tables)
	if err != nil {
		return nil, err
	}
	var now servicenow.Stamp
	if r.To != nil {
		if now, err = instanceTime(ctx, s, r.Log); err != nil {
			return nil, err
		}
		if !r.To.At.IsZero() && servicenow.StampOf(r.To.At) > now+clockSlack {
			return nil, fmt.Errorf("--to is ahead of the instance's clock (%v UTC), so changes until then would be skipped; a time without an offset is UTC", now)
		}
	}
	if err := watch.Wait(ctx); err != nil {
		return nil, err
	}
	for _, table := range s.tables {
		data, found, err := checkpoints.Stored(ctx, table)
		if err != nil {
			return nil, err
		}
		c := change{checkpoints: checkpoints, table: table}
		stored, damage := checkpoint.Decode(data)
		before := StateOf(s.source, table, data, found)
		switch {
		case r.To != nil:
			c.next = new(r.moved(s, table, stored, now))
			c.summary = r.describeMove(table, before, now)
		case !found:
			c.summary = "has no checkpoint, so there is nothing to accept"
		case damage != nil:
			return nil, fmt.Errorf("%s: %s", table.Alias, before.Problem)
		case stored.Scope == table.Scope():
			c.summary = "its query has not changed"
		default:
			stored.Scope = table.Scope()
			c.next = &stored
			c.summary = fmt.Sprintf("keeps its position, %v, under the new query. Older rows that now match are not sent; `snconnect verify --repair` sends them", before.Position)
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// instanceTime asks the instance, since a position set by a clock that is ahead of it would skip changes.
func instanceTime(ctx context.Context, s Selection, log io.Writer) (servicenow.Stamp, error) {
	conf := s.source.Reader
	conf.Log, conf.Tables = pipeline.Log{To: log}, []capture.TableConfig{*s.tables[0]}
	inspectors, err := capture.NewInspectors(conf)
	if err != nil {
		return 0, err
	}
	if err := inspectors[0].Touch(ctx); err != nil {
		return 0, fmt.Errorf("a position is set by the instance's clock, which cannot be read: %w", err)
	}
	return inspectors[0].Now(), nil
}

// moved takes the zero value for a stored checkpoint that is absent or damaged.
func (r Reset) moved(s Selection, table *capture.TableConfig, stored checkpoint.Checkpoint, now servicenow.Stamp) checkpoint.Checkpoint {
	next := s.source.Reader.NewCheckpoint(table, *r.To, now)
	next.Owner, next.AuditSeen = stored.Owner, stored.AuditSeen
	if next.Departures = stored.Departures.From(stored.Rows.Settled); next.Departures != nil && r.To.Now {
		next.Departures.Unread = 0
	}
	// Unlike on a first run, the topic already has rows, and a backfill does not show which of them have gone.
	if next.Deletes != nil {
		from := next.Deletes.Settled
		if !r.To.At.IsZero() {
			from = min(from, servicenow.StampOf(r.To.At))
		} else if !r.To.Now && stored.Deletes != nil {
			from = min(from, stored.Deletes.Settled)
		}
		next.Deletes = &checkpoint.Track{Position: checkpoint.Position{Stamp: from}, Settled: from}
	}
	return next
}

func (r Reset) describeMove(table *capture.TableConfig, before State, now servicenow.Stamp) string {
	was := before.PhaseText()
	if before.Position != nil {
		was += " at " + before.Position.String()
	}
	from := "the beginning"
	switch {
	case table.FullRefresh > 0:
	case r.To.Now:
		from = now.String() + " UTC"
	case !r.To.At.IsZero():
		from = servicenow.StampOf(r.To.At).String() + " UTC"
	}
	return fmt.Sprintf("was %s; the next run reads from %s", was, from)
}
