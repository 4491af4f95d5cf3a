package snapshot

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	// maxPartRows bounds an offset and a count, both of which are slow for the database when they are large.
	maxPartRows = 100_000
	// countPatience is how long a worker waits for a count before it does without.
	countPatience = 5 * time.Second
)

// splitter divides ranges among workers. It splits at ids that the instance names, which is even however the ids
// cluster, and needs no knowledge of the instance's collation. Nothing but speed depends on it.
type splitter struct {
	src       *scan.Source
	selection selection
	ranges    *ranges
	// record makes a change to the ranges and puts it in the checkpoint. It returns the load that this left.
	record      func(change func()) (load, error)
	countFailed atomic.Bool
}

// split cuts p down to a fair share of what is left, and queues the rest for the other workers. It returns false if
// the instance did not help.
func (s *splitter) split(ctx context.Context, p *part, now load) bool {
	if now.waiting > 0 {
		return true
	}
	if !p.measured {
		var measured bool
		if now, measured = s.measure(ctx, p, now); !measured {
			return false
		}
	}
	smallest := s.smallest()
	fair := max(now.fair, smallest)
	var ends []int // of the new parts, in rows from the start of p
	for taken := 0; now.waiting+len(ends) < s.src.Instance().Parallelism-1; {
		rows := min(p.left-taken-fair, fair)
		if rows < smallest {
			break
		}
		taken += rows
		ends = append(ends, taken)
	}
	return s.cutAt(ctx, p, ends)
}

func (s *splitter) smallest() int {
	if table := s.src.Table(); table.ByClass {
		return 2 * table.PageSize // Each part costs a request for every class.
	}
	return max(1, s.src.PageSize()/2)
}

// measure never counts more than maxPartRows. It cuts parts of that size off the front of p until the rest is smaller.
// If that cannot be counted either, it goes on with smaller parts.
func (s *splitter) measure(ctx context.Context, p *part, now load) (after load, ok bool) {
	var err error
	step := maxPartRows
	for step >= s.smallest() {
		at, found, answered := s.positionAt(ctx, p, step)
		switch {
		case !answered || now.parts >= maxRanges:
			return now, false
		case found:
			if now, err = s.record(func() { s.ranges.split(p, at, step) }); err != nil {
				return now, false
			}
			continue
		}
		if count := s.count(ctx, p); count >= 0 {
			step = count
			break
		}
		step /= 4
	}
	now, err = s.record(func() { s.ranges.setLeft(p, step) })
	return now, err == nil
}

func (s *splitter) count(ctx context.Context, p *part) int {
	if s.countFailed.Load() {
		return -1
	}
	count := s.src.Peek(servicenow.WithTimeout(ctx, countPatience), s.selection.readOf(p.Range), 0, true).Count
	if count < 0 {
		s.countFailed.Store(true)
	}
	return count
}

// positionAt returns the position after so many rows of p, or a few more where those are hidden.
func (s *splitter) positionAt(ctx context.Context, p *part, rows int) (at checkpoint.Position, found, answered bool) {
	read := s.selection.readOf(p.Range)
	glimpse := s.src.Peek(ctx, read, rows-1, false)
	if len(glimpse.Records) == 0 || servicenow.CheckValue(glimpse.Records[0].ID) != nil {
		return at, false, glimpse.Answered
	}
	at = read.PositionOf(&glimpse.Records[0])
	return at, at != p.Until, true
}

// cutAt asks for all the positions at once. Rows move meanwhile, so it keeps only those that are certainly in order.
func (s *splitter) cutAt(ctx context.Context, p *part, ends []int) bool {
	if len(ends) == 0 {
		return true
	}
	positions, found := make([]checkpoint.Position, len(ends)), make([]bool, len(ends))
	var asking sync.WaitGroup
	for i, end := range ends {
		asking.Go(func() { positions[i], found[i], _ = s.positionAt(ctx, p, end) })
	}
	asking.Wait()

	taken, order := 0, s.selection.readOf(p.Range).Span
	_, err := s.record(func() {
		for i, end := range ends {
			if found[i] && (taken == 0 || order.CertainlyBefore(p.After, positions[i])) {
				s.ranges.split(p, positions[i], end-taken)
				taken = end
			}
		}
	})
	return err == nil && taken > 0
}
