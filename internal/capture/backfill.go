package capture

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	day = Stamp(24 * time.Hour / time.Second)
	// maxTimeRanges bounds the checkpoint of a backfill by time.
	maxTimeRanges = 256
	unknownLeft   = -1
)

// backfill copies the rows stamped before the cut. Their ids and stamps stay put or leave for the tail, so no row moves
// from one range to another.
type backfill struct {
	*session
	group    *errgroup.Group
	progress progress
	// future is a stamp that the tail will not reach in any useful time.
	future Stamp
	// sending is held from a page's sending to its mark. Otherwise the mark could wait on another worker's page, which a
	// stop may withdraw, and the restart would repeat this one.
	sending chan struct{}

	mu      sync.Mutex
	totals  Backfill
	parts   []*part // unfinished, running or not
	waiting []*part
	workers int
}

type part struct {
	Range
	// left estimates its unread rows; unknownLeft until counted.
	left int
	// restPages puts off the next try at a split after one that failed.
	restPages int
}

func runBackfill(ctx context.Context, s *session) error {
	b := &backfill{session: s, totals: *s.state.Backfill, future: s.now() + day, sending: make(chan struct{}, 1)}
	for _, r := range b.totals.Ranges {
		b.parts = append(b.parts, &part{Range: r, left: unknownLeft})
	}
	if !b.totals.Planned {
		b.plan(ctx)
	}
	b.progress = startProgress(s.status, b.totals)

	group, groupCtx := errgroup.WithContext(ctx)
	b.group = group
	b.update(groupCtx, func() { b.waiting = slices.Clone(b.parts) })
	if err := group.Wait(); err != nil {
		return err
	}
	// The tail, or the next refresh, may send newer versions of these rows.
	if err := s.ledger.drain(ctx); err != nil {
		return err
	}
	b.progress.finish(b.totals)
	if s.conf.FullRefresh > 0 {
		s.state.Rows = trackFrom(b.totals.Cut)
	}
	s.state.Backfill, s.refreshed = nil, true
	s.mark()
	return nil
}

// plan lays out the first ranges. A table followed by its creation time is read a day at a time, because a rotated one
// visits every shard for a query by id.
func (b *backfill) plan(ctx context.Context) {
	whole := Range{}
	if b.conf.FullRefresh == 0 && strings.HasSuffix(b.conf.CursorField, "sys_created_on") {
		whole = Range{ByTime: true, After: Position{Stamp: b.totals.From}, Until: Position{Stamp: b.totals.Cut}}
	}
	first := b.src.peek(ctx, b.readOf(whole), 0, true)
	b.totals.Planned, b.totals.Total = true, max(0, first.count)
	rest := &part{Range: whole, left: unknownLeft}
	if whole.ByTime && len(first.records) > 0 {
		oldest := first.records[0].stamp
		step := day * (1 + (b.totals.Cut-oldest)/day/maxTimeRanges)
		for edge := oldest - oldest%day + step; edge < b.totals.Cut; edge += step {
			b.parts = append(b.parts, rest.splitAt(Position{Stamp: edge}, unknownLeft))
		}
	} else {
		rest.left = first.count
	}
	b.parts = append(b.parts, rest)
	if whole.ByTime && b.totals.From == Beginning {
		b.parts = append(b.parts, &part{Range: Range{Unstamped: true}})
	}
}

// splitAt cuts off and returns the start of p.
func (p *part) splitAt(at Position, rows int) *part {
	start := &part{Range: p.Range, left: rows}
	start.Until, p.After = at, at
	return start
}

func (b *backfill) readOf(r Range) read {
	result := read{span: span{byTime: r.ByTime, after: r.After, until: r.Until}, filter: b.conf.Filter, full: true, long: true}
	field, from, cut := b.conf.CursorField, b.totals.From, b.totals.Cut
	inRange := func(rec *record) bool {
		return rec.stamped && rec.stamp >= from && (rec.stamp < cut || rec.stamp > b.future)
	}
	beforeCut := field + "<" + cut.String() + "^OR" + field + ">" + b.future.String()
	switch {
	case r.ByTime || b.conf.FullRefresh > 0:
	case r.Unstamped:
		result.terms = []string{field + "ISEMPTY"}
		result.admits = func(rec *record) bool { return !rec.stamped }
	case from == Beginning:
		result.terms = []string{beforeCut + "^OR" + field + "ISEMPTY"}
		result.admits = func(rec *record) bool { return !rec.stamped || inRange(rec) }
	default:
		result.terms = []string{field + ">=" + from.String(), beforeCut}
		result.admits = inRange
	}
	return result
}

// update changes the ranges, marks the result in the ledger and starts workers for what is waiting.
func (b *backfill) update(ctx context.Context, change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	snapshot := b.totals
	snapshot.Ranges = make([]Range, len(b.parts))
	for i, p := range b.parts {
		snapshot.Ranges[i] = p.Range
	}
	b.state.Backfill = &snapshot
	b.mark()
	b.progress.report(snapshot)

	for ; len(b.waiting) > 0 && b.workers < b.shared.BackfillParallelism; b.waiting = b.waiting[1:] {
		p := b.waiting[0]
		b.workers++
		b.group.Go(func() error { return b.copy(ctx, p) })
	}
}

func (b *backfill) copy(ctx context.Context, p *part) error {
	for c := b.src.open(b.readOf(p.Range)); !c.done; {
		b.share(ctx, p)
		c.after = p.After
		if err := b.copyPage(ctx, c, p); err != nil {
			return err
		}
	}
	return nil
}

func (b *backfill) copyPage(ctx context.Context, c *cursor, p *part) error {
	if err := b.reader.pages.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.reader.pages.Release(1)
	records, err := c.next(ctx)
	if err != nil {
		return err
	}
	events := make([]Event, len(records))
	for i := range records {
		events[i] = records[i].event(OpRead)
	}

	if err := sendOn(ctx, b.sending, struct{}{}); err != nil {
		return err
	}
	defer func() { <-b.sending }()
	if err := b.send(ctx, events); err != nil {
		return err
	}
	b.update(ctx, func() {
		p.After = c.after
		b.totals.Rows += len(events)
		if p.left != unknownLeft {
			p.left = max(0, p.left-b.src.fullSize.limit())
		}
		if c.done {
			b.parts = slices.DeleteFunc(b.parts, func(other *part) bool { return other == p })
			b.workers--
		}
	})
	return nil
}
