package checkpoint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// clockSlack allows for a time read from a clock that is a little ahead of the instance's.
const clockSlack capture.Stamp = 5

type reset struct {
	aliases      pipeline.List
	to           string
	acceptFilter bool
	start        capture.Start
}

// change is one checkpoint to store.
type change struct {
	checkpoints *pipeline.Checkpoints
	table       *capture.TableConfig
	// next is nil when there is nothing to do.
	next    *capture.Checkpoint
	summary string
}

func resetCommand() *cli.Command {
	var r reset
	return pipeline.Command(&cli.Command{
		Name:        "reset",
		Usage:       "Move tables to a time or the beginning, or accept a changed query",
		Description: "The reader must be stopped. Without --table, it applies to every table.",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "to", Destination: &r.to, Usage: "read on from `WHEN`: beginning, now, or a date or time (inclusive, and UTC unless it has an offset)"},
			&cli.BoolFlag{Name: "accept-filter", Destination: &r.acceptFilter, Usage: "keep the position under the pipeline's present query"},
			tableFlag(&r.aliases),
		},
	}, r.run)
}

func (r *reset) run(ctx context.Context, in *pipeline.Invocation) (code int, err error) {
	if r.to = strings.TrimSpace(r.to); r.to == "" && !r.acceptFilter {
		return pipeline.ExitUsage, errors.New("say where to start with --to beginning, --to now or --to TIME; or keep the position under a changed query with --accept-filter")
	}
	if r.start, err = capture.ParseStart(r.to); err != nil {
		return pipeline.ExitUsage, fmt.Errorf("--to: %w", err)
	}
	selections, err := selectTables(in, r.aliases)
	if err != nil {
		return pipeline.ExitUsage, err
	}
	// Everything that can be refused comes before the first write.
	var changes []change
	for _, s := range selections {
		checkpoints, err := s.OpenCheckpoints(ctx)
		if err == nil {
			defer checkpoints.Close()
			var planned []change
			planned, err = r.plan(ctx, s, checkpoints, in.Stderr)
			changes = append(changes, planned...)
		}
		if errors.Is(err, pipeline.ErrReaderRunning) {
			err = fmt.Errorf("%w. Stop it first", err)
		}
		if err != nil {
			return exitFailure, fmt.Errorf("nothing was changed: %w", err)
		}
	}
	for _, c := range changes {
		if c.next != nil {
			if err := capture.StoreCheckpoint(ctx, c.checkpoints, c.checkpoints.Key(c.table), *c.next); err != nil {
				return exitFailure, err
			}
		}
		_, _ = fmt.Fprintf(in.Stdout, "%s: %s\n", c.table.Alias, c.summary)
	}
	return 0, nil
}

func (r *reset) plan(ctx context.Context, s selection, checkpoints *pipeline.Checkpoints, log io.Writer) (changes []change, err error) {
	watch, err := checkpoints.Watch(ctx, s.tables)
	if err != nil {
		return nil, err
	}
	var now capture.Stamp
	if r.to != "" {
		if now, err = instanceTime(ctx, s, log); err != nil {
			return nil, err
		}
		if !r.start.At.IsZero() && servicenow.StampOf(r.start.At) > now+clockSlack {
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
		stored, damage := capture.DecodeCheckpoint(data)
		before := s.stateOf(table, data, found)
		switch {
		case r.to != "":
			c.next = new(r.moved(s, table, stored, now))
			c.summary = r.describeMove(table, before, now)
		case !found:
			c.summary = "has no checkpoint, so there is nothing to accept"
		case damage != nil:
			return nil, fmt.Errorf("%s: %s", table.Alias, before.Problem)
		case stored.Selection == table.Selection():
			c.summary = "its query has not changed"
		default:
			stored.Selection, stored.Owner = table.Selection(), stored.Owner.Succeed()
			c.next = &stored
			c.summary = fmt.Sprintf("keeps its position, %v, under the new query. Older rows that now match are not sent; `snconnect verify --repair` sends them", before.Position)
		}
		changes = append(changes, c)
	}
	return changes, nil
}

// instanceTime asks the instance, since a position set by a clock that is ahead of it would skip changes.
func instanceTime(ctx context.Context, s selection, log io.Writer) (capture.Stamp, error) {
	conf := s.Reader
	conf.Log, conf.Tables = pipeline.LogTo(log), []capture.TableConfig{*s.tables[0]}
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
func (r *reset) moved(s selection, table *capture.TableConfig, stored capture.Checkpoint, now capture.Stamp) capture.Checkpoint {
	next := s.Reader.NewCheckpoint(table, r.start, now)
	next.Owner, next.AuditSeen = stored.Owner.Succeed(), stored.AuditSeen
	// Unlike on a first run, the topic already has rows, and a backfill does not show which of them have gone.
	if next.Deletes != nil {
		from := next.Deletes.Settled
		if !r.start.At.IsZero() {
			from = min(from, servicenow.StampOf(r.start.At))
		} else if !r.start.Now && stored.Deletes != nil {
			from = min(from, stored.Deletes.Settled)
		}
		next.Deletes = &capture.Track{Position: capture.Position{Stamp: from}, Settled: from}
	}
	return next
}

func (r *reset) describeMove(table *capture.TableConfig, before state, now capture.Stamp) string {
	was := before.phaseText()
	if before.Position != nil {
		was += " at " + before.Position.String()
	}
	from := "the beginning"
	switch {
	case table.FullRefresh > 0:
	case r.start.Now:
		from = now.String() + " UTC"
	case !r.start.At.IsZero():
		from = servicenow.StampOf(r.start.At).String() + " UTC"
	}
	return fmt.Sprintf("was %s; the next run reads from %s", was, from)
}
