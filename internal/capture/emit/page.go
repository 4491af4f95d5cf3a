package emit

import "github.com/snconnect/snconnect/internal/servicenow"

// maxOvertaken bounds what one Page remembers.
const maxOvertaken = 50_000

// Page is a snapshot's request, from before it is made until its rows have been sent. Meanwhile the tail or another
// snapshot may send newer versions of those rows, and forget them again; the Page remembers them.
type Page struct {
	// future is the stamp after which the tail sends no row.
	future servicenow.Stamp
	// settled is the stamp before which the answer holds every version.
	settled   servicenow.Stamp
	capacity  int
	overtaken map[key]overtaking
	// overflowed means that it can no longer tell which of its rows are stale.
	overflowed bool
}

type overtaking struct {
	version
	// sentSince tells a version that went out while the page was open from an earlier one that was merely forgotten.
	sentSince bool
}

func (p *Page) note(k key, v version, sentSince bool) {
	earlier, known := p.overtaken[k]
	switch {
	case p.overflowed:
	case !known && len(p.overtaken) >= p.capacity:
		p.overflowed, p.overtaken = true, nil
	case !known || !earlier.after(v):
		p.overtaken[k] = overtaking{v, sentSince || (earlier.sentSince && earlier.version == v)}
	}
}

// isStale reports whether a version at least as new has been sent since the page was opened, or a newer one before.
func (p *Page) isStale(k key, v version) bool {
	other, known := p.overtaken[k]
	return known && (other.after(v) || (other.sentSince && !v.after(other.version)))
}
