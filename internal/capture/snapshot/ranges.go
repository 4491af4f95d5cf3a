package snapshot

import (
	"slices"
	"sync"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
)

// part is an unread range. Only its worker changes it, and only through ranges.
type part struct {
	checkpoint.Range
	// left estimates its unread rows, once measured.
	left     int
	measured bool
}

// splitAt cuts off and returns the start of p.
func (p *part) splitAt(at checkpoint.Position) *part {
	start := &part{Range: p.Range}
	start.Until, p.After = at, at
	return start
}

// ranges is what is left of a snapshot, and which of it has a worker. It is safe for concurrent use.
type ranges struct {
	maxWorkers int

	mu      sync.Mutex
	totals  checkpoint.Snapshot
	parts   []*part // unfinished, with a worker or not
	waiting []*part
}

func newRanges(totals checkpoint.Snapshot, parts []*part, maxWorkers int) *ranges {
	return &ranges{maxWorkers: maxWorkers, totals: totals, parts: parts, waiting: slices.Clone(parts)}
}

// stored returns the ranges as a checkpoint has them. The total is known from when every part has been measured.
func (r *ranges) stored() *checkpoint.Snapshot {
	r.mu.Lock()
	defer r.mu.Unlock()
	if left, known := r.left(); known && r.totals.Total == 0 && len(r.parts) > 0 {
		r.totals.Total = r.totals.Rows + left
	}
	stored := r.totals
	stored.Ranges = make([]checkpoint.Range, len(r.parts))
	for i, p := range r.parts {
		stored.Ranges[i] = p.Range
	}
	return &stored
}

func (r *ranges) left() (rows int, allMeasured bool) {
	allMeasured = true
	for _, p := range r.parts {
		rows, allMeasured = rows+max(0, p.left), allMeasured && p.measured
	}
	return rows, allMeasured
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

// advance moves p past a page that had so many rows, and passed so many with the hidden ones.
func (r *ranges) advance(p *part, to checkpoint.Position, rows, passed int, finished bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p.After, p.Sent, p.left = to, nil, p.left-passed
	r.totals.Rows += rows
	if p.left < -2*passed {
		p.left, p.measured = 0, false
	}
	if finished {
		r.parts = slices.DeleteFunc(r.parts, func(other *part) bool { return other == p })
	}
}

// split queues the first rows of p, which end at a position, for another worker.
func (r *ranges) split(p *part, at checkpoint.Position, rows int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	start := p.splitAt(at)
	start.left, start.measured, p.left = rows, true, max(0, p.left-rows)
	r.parts, r.waiting = append(r.parts, start), append(r.waiting, start)
}

func (r *ranges) setLeft(p *part, left int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p.left, p.measured = left, true
}

// load is how the work is spread at one moment.
type load struct {
	// fair is the rows that each worker would have if they were spread evenly.
	fair, parts, waiting int
}

func (r *ranges) load() load {
	r.mu.Lock()
	defer r.mu.Unlock()
	left, _ := r.left()
	return load{fair: left / r.maxWorkers, parts: len(r.parts), waiting: len(r.waiting)}
}
