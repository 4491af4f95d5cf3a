package capture

import "sync"

const (
	// targetPageBytes keeps memory bounded when rows are large.
	targetPageBytes = 8 << 20
	// A page size doubles after this many good pages. The wait doubles too each time that the larger size fails, since
	// one cancelled page can cost the instance a minute.
	firstPatience, mostPatience = 4, 128
)

// pageSizer keeps the page size as large as the instance will serve, up to a ceiling.
type pageSizer struct {
	mu             sync.Mutex
	ceiling, size  int
	fits           int // rows that make targetPageBytes
	good, patience int
	justGrew       bool
}

func newPageSizer(ceiling int) *pageSizer {
	return &pageSizer{ceiling: ceiling, size: ceiling, fits: ceiling, patience: firstPatience}
}

func (p *pageSizer) limit() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(p.size, p.fits)
}

// shrink takes in the failure of a page of the given size, and reports whether a smaller one is left to try.
func (p *pageSizer) shrink(failed int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.justGrew {
		p.patience = min(2*p.patience, mostPatience)
	}
	p.size, p.good, p.justGrew = min(p.size, max(1, failed/2)), 0, false
	return p.size < failed
}

func (p *pageSizer) served(rows, bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if rows > 0 {
		p.fits = max(1, targetPageBytes/max(1, bytes/rows))
	}
	if p.good++; p.good < p.patience {
		return
	}
	if p.justGrew {
		p.patience = firstPatience
	}
	p.good, p.justGrew = 0, p.size < p.ceiling
	p.size = min(2*p.size, p.ceiling)
}
