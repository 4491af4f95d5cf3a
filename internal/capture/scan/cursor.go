package scan

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Cursor goes through a Read page by page. Its position is always the last row that it returned, as served: ids are
// arbitrary text in the instance's collation, so no position is ever computed.
type Cursor struct {
	read  Read
	src   *Source
	count counting
	done  bool
	// backlog guesses how many rows lie ahead.
	backlog int
}

// Open makes no request.
func (s *Source) Open(r Read) *Cursor {
	c := &Cursor{read: r, src: s, count: countIfCheap}
	if r.Long {
		c.count = noCount
	}
	return c
}

// Scan calls each with every page of r and the position after it. It returns nil only once the end is proven.
func (s *Source) Scan(ctx context.Context, r Read, each func([]servicenow.Record, checkpoint.Position) error) error {
	for c := s.Open(r); ; {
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

// Seek skips to a position that the instance has named.
func (c *Cursor) Seek(after checkpoint.Position) { c.read.After = after }

// Done reports whether the end is proven.
func (c *Cursor) Done() bool { return c.done }

// Next returns the next visible rows, or none once the end is proven.
func (c *Cursor) Next(ctx context.Context) ([]servicenow.Record, error) {
	for askedTwice := false; !c.done && !c.read.IsEmpty(); {
		p, err := c.src.fetch(ctx, c.read, 0, 0, c.count)
		if err == nil && len(p.records) == 0 && p.count >= 0 && !p.provesEnd {
			p, err = c.crossHidden(ctx, p)
		}
		if err != nil {
			return nil, err
		}
		if len(p.records) == 0 && p.provesEnd {
			// Rows that are counted and not shown are likely hidden, but nothing reads a backfill's range again.
			if c.read.Long && p.count > 0 && p.count <= p.limit/2 && !askedTwice {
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
			c.count = mustCount
			continue
		}
		c.countSkipped(p, len(records))
		c.count, c.backlog = noCount, p.count-p.limit
		if len(p.records) <= p.limit/2 {
			c.count = countIfCheap
		} else if p.count < 0 && len(p.records) == p.limit {
			c.backlog = math.MaxInt
		}
		c.done = c.done || (c.read.Provisional && p.provesEnd)
		return records, nil
	}
	c.done = true
	return nil, nil
}

// countSkipped counts the unusable rows that the cursor leaves behind it; the rest come again with the next page.
func (c *Cursor) countSkipped(p page, taken int) {
	passed, _ := slices.BinarySearch(p.skipped, taken)
	if c.read.Whole && passed > 0 {
		c.src.monitor.Skipped.Add(int64(passed))
		c.src.monitor.WarnOnce("skipping rows that have no usable id or stamp; the metric servicenow_rows_skipped_total counts them")
	}
}

// crossHidden steps by offset through rows that ACLs hide, until a visible row or the end.
//
// A hidden row that leaves the range moves every later row down, so a plain step of one page can jump a readable row.
// Steps overlap by half a page, and a fall in the count is taken to mean that rows left from in front of us.
func (c *Cursor) crossHidden(ctx context.Context, first page) (page, error) {
	const leastLimit = 4 // leaves room for an overlap
	p := first
	cleared, clearedBefore := p.limit, 0 // leading rows known to be hidden, now and before the latest step
	for {
		overlap := max(p.limit, leastLimit) / 2
		offset, lastCount := max(0, cleared-overlap), p.count
		var err error
		if p, err = c.src.fetch(ctx, c.read, offset, leastLimit, mustCount); err != nil {
			return p, err
		}
		left := max(0, lastCount-p.count)
		if left > overlap {
			// They may have left between the previous count and its page, so that step is in doubt too.
			cleared = max(0, clearedBefore-left)
			clearedBefore = 0
			if offset > 0 {
				continue
			}
		}
		if len(p.records) > 0 || p.provesEnd {
			return p, nil
		}
		clearedBefore, cleared = max(0, cleared-left), max(0, offset+p.limit-left)
	}
}

// resumable returns the start of a page up to the last row that a query can resume from, and moves the cursor there.
func (c *Cursor) resumable(ctx context.Context, p page) ([]servicenow.Record, error) {
	records := p.records
	if c.src.table.RepeatsIDs() && !p.provesEnd && len(records) > 0 {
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
	case len(p.records) == 0 || p.count < 0:
		return nil, nil
	case p.provesEnd:
		c.done = true
		return p.records, nil
	}
	return nil, fmt.Errorf("cannot page past a row of %s whose %s %w; raise page_size, or exclude the row with query",
		c.src.table.Name, c.src.table.IDField, servicenow.CheckValue(p.records[0].ID))
}

// wholeGroup reads all rows at one position in one page, since they have no order among themselves to page by.
func (c *Cursor) wholeGroup(ctx context.Context, at checkpoint.Position) ([]servicenow.Record, error) {
	r := c.read
	r.Terms = append(slices.Clone(r.Terms), c.src.table.IDField+"="+at.ID)
	if r.ByTime {
		r.Span = Between(at.Stamp, at.Stamp+1)
	}
	for limit := 0; limit <= MaxPageSize; {
		p, err := c.src.fetch(ctx, r, 0, limit, mustCount)
		if err != nil || p.provesEnd {
			return p.records, err
		}
		limit = 2 * p.count
	}
	return nil, fmt.Errorf("more than %d rows of %s share the %s %s; set id_field to the id of the table on the many side of the join",
		MaxPageSize/2, c.src.table.Name, c.src.table.IDField, at.ID)
}
