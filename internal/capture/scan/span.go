package scan

import (
	"strings"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Span is the rows between two positions, in order of (stamp, id) or of id.
type Span struct {
	ByTime       bool
	After, Until checkpoint.Position
}

// Between is the rows stamped from one second up to, but not in, another.
func Between(from, until servicenow.Stamp) Span {
	return Span{ByTime: true, After: checkpoint.Position{Stamp: from}, Until: checkpoint.Position{Stamp: until}}
}

// IsEmpty is true only when that is certain without knowing how the instance sorts ids.
func (s Span) IsEmpty() bool {
	if !s.ByTime {
		return s.Until.ID != "" && s.After.ID == s.Until.ID
	}
	return s.After == s.Until || s.After.Stamp > s.Until.Stamp || (s.After.Stamp == s.Until.Stamp && s.Until.ID == "")
}

// cutAt divides a span by time before each of the seconds, which are in order, that lie inside it.
func (s Span) cutAt(seconds ...servicenow.Stamp) (parts []Span) {
	for _, second := range seconds {
		before, after := s, s
		before.Until, after.After = checkpoint.Position{Stamp: second}, checkpoint.Position{Stamp: second}
		if !before.IsEmpty() && !after.IsEmpty() {
			parts, s = append(parts, before), after
		}
	}
	return append(parts, s)
}

// terms relies on ^OR binding tighter than ^.
func (s Span) terms(idField, stampField string) []string {
	var terms []string
	if !s.ByTime {
		if s.After.ID != "" {
			terms = append(terms, idField+">"+s.After.ID)
		}
		if s.Until.ID != "" {
			terms = append(terms, idField+"<="+s.Until.ID)
		}
		return terms
	}
	after, until := s.After.Stamp.String(), s.Until.Stamp.String()
	switch {
	case s.After.ID != "":
		terms = append(terms, stampField+">="+after, stampField+">"+after+"^OR"+idField+">"+s.After.ID)
	case s.After.Stamp == servicenow.Beginning:
		terms = append(terms, stampField+"ISNOTEMPTY")
	default:
		terms = append(terms, stampField+">="+after)
	}
	if s.Until.ID != "" {
		return append(terms, stampField+"<="+until, stampField+"<"+until+"^OR"+idField+"<="+s.Until.ID)
	}
	return append(terms, stampField+"<"+until)
}

// PositionOf is just after a row.
func (s Span) PositionOf(r *servicenow.Record) checkpoint.Position {
	if s.ByTime {
		return checkpoint.Position{Stamp: r.Stamp, ID: r.ID}
	}
	return checkpoint.Position{ID: r.ID}
}

// excludes is true only when r is certainly outside the span.
func (s Span) excludes(r *servicenow.Record) bool {
	at := s.PositionOf(r)
	if s.After.ID != "" && at == s.After {
		return true
	}
	if s.ByTime && s.Until.ID == "" && at.Stamp >= s.Until.Stamp {
		return true
	}
	return s.CertainlyBefore(at, s.After) || s.CertainlyBefore(s.Until, at)
}

// CertainlyBefore compares ids only when every collation would agree.
func (s Span) CertainlyBefore(a, b checkpoint.Position) bool {
	if s.ByTime && a.Stamp != b.Stamp {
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

// termsFrom selects a row and those after it.
func (s Span) termsFrom(row checkpoint.Position, idField, stampField string) []string {
	if !s.ByTime {
		return []string{idField + ">=" + row.ID}
	}
	stamp := row.Stamp.String()
	return []string{stampField + ">=" + stamp, stampField + ">" + stamp + "^OR" + idField + ">=" + row.ID}
}
