package capture

import (
	"strings"
)

// Beginning is before every stamp: the first second of the year 1.
const Beginning Stamp = -62135596800

// Position is a point between two rows. With an ID it lies just after that row; without one, just before the second
// Stamp. Where rows are ordered by id alone, Stamp is unused and no ID means the open end.
type Position struct {
	Stamp Stamp  `json:"stamp"`
	ID    string `json:"id,omitempty"`
}

// span is the rows between two positions, in order of (stamp, id) or of id.
type span struct {
	byTime       bool
	after, until Position
}

func between(from, until Stamp) span {
	return span{byTime: true, after: Position{Stamp: from}, until: Position{Stamp: until}}
}

// isEmpty is true only when that is certain without knowing how the instance sorts ids.
func (s span) isEmpty() bool {
	if !s.byTime {
		return s.until.ID != "" && s.after.ID == s.until.ID
	}
	return s.after == s.until || s.after.Stamp > s.until.Stamp || (s.after.Stamp == s.until.Stamp && s.until.ID == "")
}

// terms relies on ^OR binding tighter than ^.
func (s span) terms(idField, stampField string) []string {
	var terms []string
	if !s.byTime {
		if s.after.ID != "" {
			terms = append(terms, idField+">"+s.after.ID)
		}
		if s.until.ID != "" {
			terms = append(terms, idField+"<="+s.until.ID)
		}
		return terms
	}
	after, until := s.after.Stamp.String(), s.until.Stamp.String()
	switch {
	case s.after.ID != "":
		terms = append(terms, stampField+">="+after, stampField+">"+after+"^OR"+idField+">"+s.after.ID)
	case s.after.Stamp == Beginning:
		terms = append(terms, stampField+"ISNOTEMPTY")
	default:
		terms = append(terms, stampField+">="+after)
	}
	if s.until.ID != "" {
		return append(terms, stampField+"<="+until, stampField+"<"+until+"^OR"+idField+"<="+s.until.ID)
	}
	return append(terms, stampField+"<"+until)
}

func (s span) positionOf(r *record) Position {
	if s.byTime {
		return Position{Stamp: r.stamp, ID: r.id}
	}
	return Position{ID: r.id}
}

// excludes is true only when r is certainly outside the span.
func (s span) excludes(r *record) bool {
	at := s.positionOf(r)
	if s.after.ID != "" && at == s.after {
		return true
	}
	if s.byTime && s.until.ID == "" && at.Stamp >= s.until.Stamp {
		return true
	}
	return s.certainlyBefore(at, s.after) || s.certainlyBefore(s.until, at)
}

// certainlyBefore compares ids only when every collation would agree.
func (s span) certainlyBefore(a, b Position) bool {
	if s.byTime && a.Stamp != b.Stamp {
		return a.Stamp < b.Stamp
	}
	if len(a.ID) > len(b.ID) && isNumber(a.ID) && isNumber(b.ID) {
		return false // A numeric column puts 9 before 10.
	}
	return a.ID < b.ID && isPlainID(a.ID) && isPlainID(b.ID)
}

func isNumber(id string) bool { return strings.Trim(id, "0123456789") == "" }

func isPlainID(id string) bool {
	return id != "" && !strings.ContainsFunc(id, func(c rune) bool { return (c < '0' || c > '9') && (c < 'a' || c > 'z') })
}
