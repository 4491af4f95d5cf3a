package scan

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Cursor goes through a Read page by page. Its position is always the last row that it returned, as served: ids are
// arbitrary text in the instance's collation, so no position is ever computed.
type Cursor struct {
	read Read
	src  *Source
	// count asks for the count with the next page.
	count bool
	done  bool
	// backlog guesses how many rows lie ahead, and passed how many the last page went past, hidden ones included.
	backlog, passed int
	// lastShort is the length of the last page, if that was short.
	lastShort int
}

// Open makes no request.
func (s *Source) Open(r Read) *Cursor {
	return &Cursor{read: r, src: s, count: !r.Long && s.counts.mayBeCheap(r)}
}

// Scan calls each with every page of r and the position after it. It returns nil only once the end is proven.
func (s *Source) Scan(ctx context.Context, r Read, each func([]servicenow.Record, checkpoint.Position) error) error {
	if r.Whole && s.table.ByClass {
		return s.scanByClass(ctx, r, each)
	}
	defer r.releasePage(ctx)
	for c := s.Open(r); ; r.releasePage(ctx) {
		records, err := c.Next(ctx)
		if err != nil || len(records) == 0 {
			return err
		}
		if err := each(records, c.Position()); err != nil {
			return err
		}
	}
}

// Position is just after the last row returned.
func (c *Cursor) Position() checkpoint.Position { return c.read.After }

// Seek moves to a position that the instance has named.
func (c *Cursor) Seek(after checkpoint.Position) { c.read.After, c.done = after, false }

// Passed estimates how many rows the last page went past, hidden ones included.
func (c *Cursor) Passed() int { return c.passed }

// Done reports whether the end is proven.
func (c *Cursor) Done() bool { return c.done }

// Next returns the next visible rows, or none once the end is proven.
func (c *Cursor) Next(ctx context.Context) ([]servicenow.Record, error) {
	for askedTwice := false; !c.done && !c.read.IsEmpty(); {
		p, ended, err := c.nextPage(ctx)
		if err != nil {
			return nil, err
		}
		if ended {
			// A few rows that are counted and not shown are likely hidden, but nothing reads a snapshot's range again.
			if c.read.Long && p.count > 0 && p.count <= c.src.table.PageSize && !askedTwice {
				askedTwice = true
				continue
			}
			c.countSkipped(p, 1)
			break
		}
		records, err := c.resumable(ctx, p)
		if err != nil {
			return nil, err
		}
		if len(records) == 0 {
			c.count = true
			continue
		}
		c.countSkipped(p, len(records))
		c.done = c.done || (c.read.Provisional && p.provesEnd())
		return records, c.lookAhead(ctx, p)
	}
	c.done = true
	return nil, nil
}

// nextPage crosses hidden rows. At the end it returns the empty page that it began with. If it returns neither rows nor
// the end, the page has to be asked for with its count.
func (c *Cursor) nextPage(ctx context.Context) (p page, ended bool, err error) {
	p, err = c.src.fetch(ctx, c.read, pageRequest{count: c.count})
	switch {
	case err != nil || len(p.records) > 0:
		return p, false, err
	case p.provesEnd():
		return p, true, nil
	case !c.count && !c.src.counts.likelyFails(c.read):
		return p, false, nil
	}
	found, ended, err := crossHidden(ctx, c.src, c.read, p)
	if ended {
		return p, true, nil
	}
	return found, false, err
}

// lookAhead decides from a page how to ask for the next.
func (c *Cursor) lookAhead(ctx context.Context, p page) error {
	rows, short := len(p.records), 0
	if rows < p.limit {
		short = rows
	}
	// Hidden rows leave pages of any length, and a lowered limit always the same.
	if short > 0 && short == c.lastShort {
		if err := c.src.measureReach(ctx); err != nil {
			return err
		}
	}
	size := c.src.reach.estimate(p.limit)
	c.lastShort, c.passed = short, p.offset+size
	switch {
	case p.count >= 0:
		c.backlog = p.count - c.passed
	case rows >= size:
		c.backlog = math.MaxInt
	case c.backlog == math.MaxInt:
		c.backlog = 0
	default:
		c.backlog -= c.passed
	}
	// After a short page the next is likely empty, and then needs its count.
	c.count = rows <= size/2 && c.backlog <= 0 && !c.read.Long && c.src.counts.mayBeCheap(c.read)
	return nil
}

// countSkipped counts the unusable rows that the cursor leaves behind it; the rest come again with the next page.
func (c *Cursor) countSkipped(p page, taken int) {
	passed, _ := slices.BinarySearch(p.skipped, taken)
	if c.read.Whole && passed > 0 {
		c.src.monitor.Skipped.Add(int64(passed))
		c.src.monitor.Caution("skipping rows that have no usable id or stamp; the metric servicenow_rows_skipped_total counts them")
	}
}

// resumable returns the start of a page up to the last row that a query can resume from, and moves the cursor there.
func (c *Cursor) resumable(ctx context.Context, p page) ([]servicenow.Record, error) {
	records := p.records
	if c.src.table.RepeatsIDs() && !p.provesEnd() && len(records) > 0 {
		// The page may end inside the rows that share the last id.
		last := c.read.PositionOf(&records[len(records)-1])
		for len(records) > 0 && c.read.PositionOf(&records[len(records)-1]) == last {
			records = records[:len(records)-1]
		}
		if len(records) == 0 && servicenow.CheckValue(last.ID) == nil {
			group, err := c.wholeGroup(ctx, last)
			c.read.After = last
			return group, err
		}
	}
	for n := len(records); n > 0; n-- {
		if servicenow.CheckValue(records[n-1].ID) == nil {
			c.read.After = c.read.PositionOf(&records[n-1])
			return records[:n], nil
		}
	}
	switch {
	case len(p.records) == 0 || (p.count < 0 && !c.count):
		return nil, nil
	case p.provesEnd():
		c.done = true
		return p.records, nil
	}
	return nil, health.Quoting(fmt.Errorf("cannot page past a row of %s whose %s %w; raise page_size, or exclude the row with query",
		c.src.table.Name, c.src.table.IDField, servicenow.CheckValue(p.records[0].ID)), p.records[0].ID)
}

// wholeGroup reads all rows at one position in one page, since they have no order among themselves to page by.
func (c *Cursor) wholeGroup(ctx context.Context, at checkpoint.Position) ([]servicenow.Record, error) {
	r := c.read
	r.Terms = append(slices.Clone(r.Terms), c.src.table.IDField+"="+at.ID)
	if r.ByTime {
		r.Span = Between(at.Stamp, at.Stamp+1)
	}
	for limit := 0; limit <= MaxPageSize; {
		p, err := c.src.fetchCounted(ctx, r, pageRequest{minLimit: limit})
		if err != nil || p.provesEnd() {
			return p.records, err
		}
		if 2*p.count <= limit {
			if c.src.reach.estimate(p.limit) >= p.count {
				return p.records, nil // The others are hidden.
			}
			return nil, health.Quoting(fmt.Errorf("%d rows of %s share the %s %s, and something lowers sysparm_limit below that; "+
				"let it through", p.count, c.src.table.Name, c.src.table.IDField, at.ID), at.ID)
		}
		limit = 2 * p.count
	}
	return nil, health.Quoting(fmt.Errorf("more than %d rows of %s share the %s %s; set id_field to the id of the table on the many "+
		"side of the join", MaxPageSize/2, c.src.table.Name, c.src.table.IDField, at.ID), at.ID)
}
