package scan

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// page is a checked answer.
type page struct {
	records []servicenow.Record
	// skipped holds, for each unusable row, the number of records before it.
	skipped []int
	// count is how many rows the read has before ACLs, or -1. countFailed says that the instance cancelled counting them.
	count       int
	countFailed bool
	// The page began at offset and was asked for with limit. It is trusted to have covered reach rows, hidden ones included.
	offset, limit, reach int
}

// provesEnd reports whether nothing can lie behind the page. The count is a separate query and rows can come and go
// between the two, so it has to be well within the page's reach, unless the page has all that were counted.
func (p page) provesEnd() bool {
	ahead := p.count - p.offset
	return p.count >= 0 && (ahead <= p.reach/2 || (ahead <= len(p.records) && ahead <= p.limit/2))
}

// decode reads the keys of an answer's rows and checks them against what was asked for.
func (s *Source) decode(r Read, answer servicenow.Page) (p page, badRow, err error) {
	p = page{records: slices.Grow(p.records, len(answer.Rows)), count: answer.Count}
	for _, row := range answer.Rows {
		rec, problem := s.record(row)
		if problem == nil && r.ByTime && !rec.Stamped {
			problem = fmt.Errorf("row %s has an empty %s", rec.ID, s.table.CursorField)
		}
		if problem != nil {
			badRow = health.Quoting(problem, rec.ID, row.Keys[stampKey])
			p.skipped = append(p.skipped, len(p.records))
			continue
		}
		if r.excludes(&rec) || (r.Admits != nil && !r.Admits(&rec)) {
			return p, nil, health.Quoting(s.droppedTerm(fmt.Sprintf("row %s is outside the range that was asked for", rec.ID)), rec.ID)
		}
		if n := len(p.records); n > 0 && r.CertainlyBefore(r.PositionOf(&rec), r.PositionOf(&p.records[n-1])) {
			return p, nil, health.Quoting(s.droppedTerm(fmt.Sprintf("row %s is out of order", rec.ID)), rec.ID)
		}
		p.records = append(p.records, rec)
	}
	return p, badRow, nil
}

func (s *Source) record(row servicenow.Row) (servicenow.Record, error) {
	rec, stamp := servicenow.Record{Row: row, ID: row.Keys[idKey], ModCount: -1}, row.Keys[stampKey]
	if rec.ID == "" {
		return rec, fmt.Errorf("a row (%s %q) has no %s", s.table.CursorField, stamp, s.table.IDField)
	}
	if s.table.ByClass {
		rec.Class = s.classOf(row)
	}
	if count, err := strconv.ParseInt(row.Keys[modCountKey], 10, 32); err == nil {
		rec.ModCount = int32(count)
	}
	var err error
	switch {
	case stamp != "":
		if rec.Stamp, err = servicenow.ParseStamp(stamp); err != nil {
			err = fmt.Errorf("row %s has an unusable %s: %w", rec.ID, s.table.CursorField, err)
		}
		rec.Stamped = err == nil
	case !row.Has(stampKey):
		err = fmt.Errorf("row %s has no %s", rec.ID, s.table.CursorField)
	}
	if s.table.NeedsNoStamp {
		return rec, nil
	}
	return rec, err
}

var errDroppedTerm = errors.New("the instance ignored part of a query")

func (s *Source) droppedTerm(evidence string) error {
	return fmt.Errorf("%w on %s (%s), so reading on could lose rows; "+
		"grant the user query_range and query_match on %s and %s, and set its time zone to UTC",
		errDroppedTerm, s.table.Name, evidence, s.table.IDField, s.table.CursorField)
}
