package snapshot

import (
	"slices"
	"sync"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
)

const unknownLeft = -1

// part is an unread range. Only its worker changes it, and only through ranges.
type part struct {
	checkpoint.Range
	// left estimates its unread rows; unknownLeft until counted.
	left int
}

// splitAt cuts off and returns the start of p.
func (p *part) splitAt(at checkpoint.Position, rows int) *part {
	start := &part{Range: p.Range, left: rows}
	start.Until, p.After = at, at
	return start
}

// ranges is what is left of a snapshot, and which of it has a worker. It is safe for concurrent use.
type ranges struct {
	maxWorkers int

	mu      sync.Mutex
	totals  checkpoint.Backfill
	parts   []*part // unfinished, with a worker or not
	waiting []*part
}

func newRanges(totals checkpoint.Backfill, parts []*part, maxWorkers int) *ranges {
	return &ranges{maxWorkers: maxWorkers, totals: totals, parts: parts, waiting: slices.Clone(parts)}
}

// stored returns the ranges as a checkpoint has them.
func (r *ranges) stored() *checkpoint.Backfill {
	r.mu.Lock()
	defer r.mu.Unlock()
	stored := r.totals
	stored.Ranges = make([]checkpoint.Range, len(r.parts))
	for i, p := range r.parts {
		stored.Ranges[i] = p.Range
	}
	return &stored
}

// assign returns the waiting parts that there are workers for.
func (r *ranges) assign() []*part {
	r.mu.Lock()
	defer r.mu.Unlock()
	workers := len(r.parts) - len(r.waiting)
	n := min(len(r.waiting), r.maxWorkers-workers)
	assigned := r.waiting[:n:n]
	r.waiting = r.waiting[n:]
	return assigned
}

// advance moves p past a page, which was asked for with pageSize and had so many rows.
func (r *ranges) advance(p *part, to checkpoint.Position, rows, pageSize int, finished bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p.After = to
	r.totals.Rows += rows
	if p.left != unknownLeft {
		p.left = max(0, p.left-pageSize)
	}
	if finished {
		r.parts = slices.DeleteFunc(r.parts, func(other *part) bool { return other == p })
	}
}

// split queues the first rows of p, which end at a position, for another worker.
func (r *ranges) split(p *part, at checkpoint.Position, rows int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	start := p.splitAt(at, rows)
	p.left -= rows
	r.parts, r.waiting = append(r.parts, start), append(r.waiting, start)
}

func (r *ranges) estimate(p *part, left int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p.left = left
}

// fairShare returns the rows that each worker would have if they were spread evenly, and whether any part is waiting.
func (r *ranges) fairShare() (rows int, queued bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.parts {
		rows += max(0, p.left)
	}
	return rows / r.maxWorkers, len(r.waiting) > 0
}
