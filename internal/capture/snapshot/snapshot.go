// Package snapshot copies a selection of a table's rows in parallel ranges, and can resume from any checkpoint of that.
//
// A selection turns a range into a read, ranges holds what is left, and a copier runs one worker per range. A new kind
// of snapshot is a new kind of selection.
package snapshot

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	// maxSplitPages bounds the offset that finds where to split a range; a deep one is slow for the database.
	maxSplitPages = 100
	// pagesAfterFailedSplit puts off the next try.
	pagesAfterFailedSplit = 4
)

// Config is the parts of the table that a snapshot uses.
type Config struct {
	Source  *scan.Source
	Emitter *emit.Emitter
	Outbox  *emit.Outbox
	Monitor *health.Monitor
}

// Copy sends what is left of a backfill, and records its end once that has been acknowledged.
func Copy(ctx context.Context, conf Config, left checkpoint.Backfill) error {
	src := conf.Source
	c := &copier{src: src, emitter: conf.Emitter}
	c.selection = selection{table: src.Table(), from: left.From, cut: left.Cut, future: src.Now() + servicenow.Day}
	var parts []*part
	for _, r := range left.Ranges {
		parts = append(parts, &part{Range: r, left: unknownLeft})
	}
	if !left.Planned {
		parts, left.Total = c.selection.plan(ctx, src)
		left.Planned = true
	}
	c.ranges, c.progress = newRanges(left, parts, src.Instance().Parallelism), startProgress(conf.Monitor, left)

	var working context.Context
	c.workers, working = errgroup.WithContext(ctx)
	c.workers.Go(func() error { return c.emit(working, nil, func() {}) })
	if err := c.workers.Wait(); err != nil {
		return err
	}
	// The tail, or the next refresh, may send newer versions of these rows.
	if err := conf.Outbox.Drain(ctx); err != nil {
		return err
	}
	c.progress.finish(c.ranges.stored())
	if src.Table().NeedsNoStamp {
		return conf.Emitter.Refreshed(ctx, left.Cut)
	}
	return conf.Emitter.Snapshot(ctx, nil, func() *checkpoint.Backfill { return nil })
}

type copier struct {
	src       *scan.Source
	emitter   *emit.Emitter
	selection selection
	ranges    *ranges
	progress  *progress
	workers   *errgroup.Group
}

// emit sends rows and makes the change to the ranges that they stand for, then starts workers for what is waiting.
func (c *copier) emit(ctx context.Context, rows []servicenow.Record, change func()) error {
	err := c.emitter.Snapshot(ctx, rows, func() *checkpoint.Backfill {
		change()
		left := c.ranges.stored()
		c.progress.report(left)
		return left
	})
	if err != nil {
		return err
	}
	for _, p := range c.ranges.assign() {
		c.workers.Go(func() error { return c.copy(ctx, p) })
	}
	return nil
}

func (c *copier) copy(ctx context.Context, p *part) error {
	cursor := c.src.Open(c.selection.readOf(p.Range))
	for untilSplit := 0; !cursor.Done(); untilSplit-- {
		if untilSplit <= 0 && !c.split(ctx, p) {
			untilSplit = pagesAfterFailedSplit
		}
		cursor.Seek(p.After)
		if err := c.copyPage(ctx, cursor, p); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) copyPage(ctx context.Context, cursor *scan.Cursor, p *part) error {
	pages := c.src.Instance().Pages
	if err := pages.Acquire(ctx, 1); err != nil {
		return err
	}
	defer pages.Release(1)
	rows, err := cursor.Next(ctx)
	if err != nil {
		return err
	}
	return c.emit(ctx, rows, func() { c.ranges.advance(p, cursor.Position(), len(rows), c.src.PageSize(), cursor.Done()) })
}

// split cuts p down to a fair share of what is left, and queues the rest for the other workers. It splits at ids that
// the instance names, which is even however the ids cluster, and needs no knowledge of the instance's collation. It
// returns false if the instance named none.
func (c *copier) split(ctx context.Context, p *part) bool {
	workers, pageSize := c.src.Instance().Parallelism, c.src.PageSize()
	fair, queued := c.ranges.fairShare()
	if workers == 1 || queued {
		return true
	}
	if p.left == unknownLeft {
		left := c.src.Peek(ctx, c.selection.readOf(p.Range), 0, true).Count
		if left < 0 {
			left = workers * maxSplitPages * pageSize // A count that fails was probably too large.
		}
		c.ranges.estimate(p, left)
		fair, _ = c.ranges.fairShare()
	}
	smallest := max(1, pageSize/2)
	fair = max(fair, smallest)
	for range workers - 1 {
		rows := min(p.left-fair, fair, maxSplitPages*pageSize)
		if rows < smallest {
			break
		}
		read := c.selection.readOf(p.Range)
		found := c.src.Peek(ctx, read, rows-1, false).Records
		if len(found) == 0 || servicenow.CheckValue(found[0].ID) != nil {
			c.ranges.estimate(p, unknownLeft)
			return false
		}
		if c.emit(ctx, nil, func() { c.ranges.split(p, read.PositionOf(&found[0]), rows) }) != nil {
			return false // The next page fails for the same reason.
		}
	}
	return true
}
