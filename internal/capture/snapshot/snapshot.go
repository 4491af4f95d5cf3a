// Package snapshot copies a selection of a table's rows while the tail runs, and can resume from any checkpoint of that.
// A backfill, a full refresh, a resend and a rewind differ only in their checkpoint.Selection.
//
// A selection turns a range into a read, ranges holds what is left, a splitter divides that, and a copier runs one
// worker per range. The emitter drops the rows that the tail has overtaken.
package snapshot

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// pagesAfterFailedSplit puts off the next try.
const pagesAfterFailedSplit = 4

// Config is the parts of the table that a snapshot uses.
type Config struct {
	Source  *scan.Source
	Emitter *emit.Emitter
	Outbox  *emit.Outbox
	Monitor *health.Monitor
	// DeletesGone and DeletesExits call for a delete of a row that is named by id, and has gone or has left the filter.
	DeletesGone, DeletesExits bool
}

// Copy sends what is left of a snapshot, waits until that has been acknowledged, and leaves left as it ends.
//
// It stops when ctx ends. That may be before the run does, which alone may cut a step of the emitter short: after that
// the emitter takes no other.
func Copy(ctx, run context.Context, conf Config, left *checkpoint.Snapshot) error {
	ctx = servicenow.WithPriority(ctx, servicenow.PrioritySnapshot)
	src := conf.Source
	query, err := servicenow.ParseFilter(left.Query)
	if err != nil {
		return err
	}
	if err := scan.CheckQuery(ctx, src, query); err != nil {
		return err
	}
	c := &copier{run: run, src: src, emitter: conf.Emitter, id: left.ID, progress: startProgress(conf.Monitor, *left)}
	c.selection = selection{
		Selection: left.Selection, table: src.Table(), query: query, future: src.Now() + servicenow.Day, isBackfill: left.ID == "",
	}
	if len(left.IDs) > 0 {
		err = (&idCopier{conf: conf, run: run, selection: c.selection, progress: c.progress, left: left}).copy(ctx)
	} else {
		err = c.copyRanges(ctx, left)
	}
	if err == nil {
		err = conf.Outbox.Flush(ctx)
	}
	if err != nil {
		return err
	}
	c.progress.finish(left)
	return nil
}

// End takes a snapshot out of the checkpoint.
func End(ctx context.Context, conf Config, ended checkpoint.Snapshot) error {
	if conf.Source.Table().NeedsNoStamp && ended.ID == "" {
		return conf.Emitter.Refreshed(ctx, ended.Cut)
	}
	return conf.Emitter.Snapshot(ctx, ended.ID, nil, nil, func() *checkpoint.Snapshot { return nil })
}

type copier struct {
	// run is the context of the emitter's steps.
	run       context.Context
	src       *scan.Source
	emitter   *emit.Emitter
	id        string
	selection selection
	progress  *progress

	ranges   *ranges
	splitter *splitter
	workers  *errgroup.Group
}

// copyRanges leaves left as it ends.
func (c *copier) copyRanges(ctx context.Context, left *checkpoint.Snapshot) error {
	var parts []*part
	for _, r := range left.Ranges {
		parts = append(parts, &part{Range: r})
	}
	if !left.Planned {
		parts = c.selection.plan(ctx, c.src)
		left.Planned, left.FirstRanges = true, len(parts)
	}
	c.ranges = newRanges(*left, parts, c.src.Instance().Parallelism)
	c.workers, ctx = errgroup.WithContext(ctx)
	record := func(change func()) (load, error) { return c.emit(ctx, nil, nil, change) }
	c.splitter = &splitter{src: c.src, selection: c.selection, ranges: c.ranges, record: record}
	c.workers.Go(func() error {
		_, err := record(func() {})
		return err
	})
	err := c.workers.Wait()
	*left = *c.ranges.stored()
	return err
}

// emit sends rows and makes the change to the ranges that they stand for, then starts workers for what is waiting. Workers
// go by the load as of their own last step, so that what they do does not depend on which of them runs first.
func (c *copier) emit(ctx context.Context, page *emit.Page, rows []servicenow.Record, change func()) (now load, err error) {
	var assigned []*part
	if err := ctx.Err(); err != nil {
		return now, err
	}
	err = c.emitter.Snapshot(c.run, c.id, page, rows, func() *checkpoint.Snapshot {
		change()
		assigned = c.ranges.assign()
		now = c.ranges.load()
		left := c.ranges.stored()
		c.progress.report(left)
		return left
	})
	for _, p := range assigned {
		c.workers.Go(func() error { return c.copy(c.src.Instance().Memory.ForSnapshot(ctx), p, now) })
	}
	return now, err
}

func (c *copier) copy(ctx context.Context, p *part, now load) (err error) {
	if c.src.Table().ByClass {
		return c.copyByClass(ctx, p, now)
	}
	read := c.selection.readOf(p.Range)
	cursor := c.src.Open(read)
	for pages, nextSplit := 0, 0; ; pages++ {
		read.After = p.After
		// A first page goes before any count, and shows what rows weigh.
		if pages >= nextSplit && (pages > 0 || p.measured) && !read.IsEmpty() && !c.splitter.split(ctx, p, now) {
			nextSplit = pages + pagesAfterFailedSplit
		}
		cursor.Seek(p.After)
		switch now, err = c.copyPage(ctx, cursor, p); {
		case errors.Is(err, emit.ErrReadAgain):
		case err != nil || cursor.Done():
			return err
		}
	}
}

func (c *copier) copyPage(ctx context.Context, cursor *scan.Cursor, p *part) (load, error) {
	defer scan.ReleasePage(ctx)
	page, closePage := c.emitter.OpenPage(c.selection.future)
	defer closePage()
	rows, err := cursor.Next(ctx)
	if err != nil {
		return load{}, err
	}
	read := len(rows)
	return c.emit(ctx, page, rows, func() { c.ranges.advance(p, cursor.Position(), read, cursor.Passed(), cursor.Done()) })
}
