package scan

import "sync"

const (
	// firstPageRows are asked for while nothing is known of what rows weigh.
	firstPageRows = 8
	// A page size doubles after this many good pages. The wait doubles too each time that the larger size fails, since
	// one cancelled page can cost the instance a minute.
	firstPatience, mostPatience = 4, 128
)

// pageSizer keeps the page size as large as the instance will serve, up to a ceiling.
type pageSizer struct {
	mu            sync.Mutex
	ceiling, size int
	// fits is how many rows of rowBytes make a page; rowBytes is 0 until one has been seen.
	fits, rowBytes int
	good, patience int
	justGrew       bool
	// worked says that this size has been served. Its next failure may then be chance, so after one smaller page the size
	// goes backTo what it was. Otherwise a few per cent of cut answers would wear it down to one row.
	worked bool
	backTo int
	// chancy says that a served size has failed since a larger one last did. That one's failure may then be chance too.
	chancy bool
}

func newPageSizer(ceiling, first int) *pageSizer {
	return &pageSizer{ceiling: ceiling, size: ceiling, fits: first, patience: firstPatience}
}

func (p *pageSizer) limit() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(p.size, p.fits)
}

func (p *pageSizer) weight() (rowBytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.rowBytes
}

// lighten takes in a page that failed for what its rows hold, and reports whether a smaller one is left to try.
func (p *pageSizer) lighten(failed int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fits, p.rowBytes = min(p.fits, max(1, failed/8)), max(1, p.rowBytes)
	return failed > 1
}

// shrink takes in the failure of a page of the given size, and reports whether a smaller one is left to try.
func (p *pageSizer) shrink(failed int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if failed > p.size {
		return true // Another request has failed at that size too, and has been dealt with.
	}
	if p.rowBytes == 0 && p.fits < p.size && failed > 1 {
		p.fits = failed / 2 // A first small page says nothing of the size that can be served.
		return true
	}
	switch {
	case p.backTo > 0:
	case p.worked:
		p.backTo, p.chancy = p.size, true
	case p.justGrew && p.chancy:
		p.backTo, p.chancy = p.size, false
	case p.justGrew:
		p.good, p.justGrew, p.patience = 0, false, min(2*p.patience, mostPatience)
	default:
		p.good, p.patience = 0, firstPatience
	}
	p.size, p.worked = max(1, failed/2), false
	return p.size < failed
}

// served takes in a good page that was asked for with the given limit.
func (p *pageSizer) served(limit, rows, bytes int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.worked = p.worked || limit >= min(p.size, p.fits)
	if rows > 0 {
		fits := max(1, pageBytes/max(1, bytes/rows))
		if p.rowBytes > 0 {
			fits = min(fits, 4*p.fits) // The heavy rows that made it small may still lie ahead.
		}
		p.fits, p.rowBytes = fits, bytes/rows
	}
	p.good++
	if p.backTo > 0 {
		// After many halvings in a row it was not chance, and the whole way down need not be paid for again.
		p.size, p.backTo, p.worked = min(p.backTo, 8*p.size), 0, false
		return
	}
	if p.justGrew && p.good >= firstPatience {
		p.justGrew, p.patience = false, firstPatience
	}
	if p.good >= p.patience && p.size < p.ceiling {
		p.size, p.good, p.justGrew, p.worked = min(2*p.size, p.ceiling), 0, true, false
	}
}
