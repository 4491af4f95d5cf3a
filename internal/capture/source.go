package capture

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// record is a row with its keys read.
type record struct {
	id      string
	stamp   Stamp
	stamped bool
	mod     int32 // -1 when the row has no mod count
	row     servicenow.Row
}

// read describes the rows that a cursor goes through.
type read struct {
	span
	filter servicenow.Filter
	// terms narrow the span further, and admits checks that the instance applied them.
	terms  []string
	admits func(*record) bool
	// full fetches the configured fields rather than only the keys.
	full bool
	// long says that the end is probably far off, so the first page needs no count.
	long bool
	// provisional is for a read that a later one will repeat. It saves the request that proves the end.
	provisional bool
}

// page is a checked answer.
type page struct {
	records []record
	// skipped holds, for each unusable row, the number of records before it.
	skipped   []int
	count     int
	limit     int
	provesEnd bool
}

// source fetches single pages of one table.
type source struct {
	client *servicenow.Client
	conf   *TableConfig
	status *tableStatus
	keys   []string
	// repeats is set when one id can stand on several rows, as in a view with a one-to-many join.
	repeats            bool
	fullSize, keysSize *pageSizer
}

func newSource(client *servicenow.Client, conf *TableConfig, status *tableStatus, extraKeys ...string) *source {
	return &source{
		client: client, conf: conf, status: status,
		keys:     append(conf.keyFields(), extraKeys...),
		repeats:  conf.IDField != DefaultIDField,
		fullSize: newPageSizer(conf.PageSize), keysSize: newPageSizer(conf.PageSize),
	}
}

func (s *source) sizer(r read) *pageSizer {
	if r.full {
		return s.fullSize
	}
	return s.keysSize
}

// keysRequest asks for the keys of any rows.
func (s *source) keysRequest(query string, limit int) servicenow.ListRequest {
	return servicenow.ListRequest{
		Table: s.conf.Name, Query: query, Fields: s.keys, Keys: s.keys, Limit: limit,
		NoDomain: s.conf.NoDomain, Category: s.conf.Category,
	}
}

func (s *source) request(r read) servicenow.ListRequest {
	order := []string{s.conf.IDField}
	if r.byTime {
		order = []string{s.conf.CursorField, s.conf.IDField}
	}
	terms := append(r.span.terms(s.conf.IDField, s.conf.CursorField), r.terms...)
	req := s.keysRequest(r.filter.Query(terms, order...), s.sizer(r).limit())
	if r.full {
		req.Fields = s.conf.requestedFields()
		req.DisplayValues = s.conf.Display != shape.DisplayFalse
		req.ReferenceLinks = s.conf.ReferenceLinks
	}
	return req
}

// counting says whether a fetch asks for the count.
type counting int

const (
	noCount counting = iota
	// countIfCheap gives up on the count once the instance cancels, since counting a huge range may be the cause.
	countIfCheap
	mustCount
)

// oddAnswerTries is how often a page that breaks the rules is asked for before it is believed. A busy instance now and
// then serves a record without its id, or one that changed while the page was being written.
const oddAnswerTries = 4

// fetch gets one page, waiting out outages and shrinking the page while the instance cancels it.
func (s *source) fetch(ctx context.Context, r read, offset, minLimit int, count counting) (page, error) {
	for try := 1; ; try++ {
		var req servicenow.ListRequest
		var answer servicenow.Page
		err := s.status.persist(ctx, func() (err error) {
			for {
				req = s.request(r)
				req.Offset, req.Limit, req.Count = offset, max(req.Limit, minLimit), count != noCount
				answer, err = s.client.ListOnce(ctx, req)
				if err == nil && count == mustCount && answer.Count < 0 {
					return servicenow.ErrMissingCount
				}
				if servicenow.KindOf(err) != servicenow.KindTooBig && !errors.Is(err, servicenow.ErrTimeout) {
					return err
				}
				if count == countIfCheap {
					count = noCount
				}
				if req.Limit <= minLimit || !s.sizer(r).shrink(req.Limit) {
					return err
				}
				s.status.warnf("%v; asking again for %d rows at a time", err, s.sizer(r).limit())
				s.client.CountRetry()
			}
		})
		if err != nil {
			return page{}, err
		}
		s.sizer(r).served(req.Limit, len(answer.Rows), answer.Bytes)

		p, badRow, err := s.decode(r, req, answer)
		switch {
		case err == nil && badRow == nil:
			return p, nil
		case try < oddAnswerTries:
			s.client.CountRetry()
		case err != nil:
			return page{}, err
		case s.conf.SkipBadRows:
			return p, nil
		default:
			return page{}, fmt.Errorf("%w; let the user read that field on every row, or set on_bad_row: skip to leave such rows out", badRow)
		}
	}
}

// peek makes one try at a few keys, for guesses that nothing depends on. It returns no records and no count on failure.
func (s *source) peek(ctx context.Context, r read, offset int, count bool) page {
	const rows = 20 // enough to get past a few hidden ones
	r.full = false
	req := s.request(r)
	req.Offset, req.Limit, req.Count = offset, min(req.Limit, rows), count
	if answer, err := s.client.ListOnce(ctx, req); err == nil {
		if p, _, err := s.decode(r, req, answer); err == nil {
			return p
		}
	}
	return page{count: -1}
}

// decode reads the keys of an answer's rows and checks them against what was asked for.
func (s *source) decode(r read, req servicenow.ListRequest, answer servicenow.Page) (p page, badRow, err error) {
	p = page{records: make([]record, 0, len(answer.Rows)), count: answer.Count, limit: req.Limit, provesEnd: answer.ProvesEnd(req)}
	for _, row := range answer.Rows {
		rec, problem := s.record(row)
		if problem == nil && r.byTime && !rec.stamped {
			problem = fmt.Errorf("row %s has an empty %s", rec.id, s.conf.CursorField)
		}
		if problem != nil {
			badRow = problem
			p.skipped = append(p.skipped, len(p.records))
			continue
		}
		if r.excludes(&rec) || (r.admits != nil && !r.admits(&rec)) {
			return p, nil, s.droppedTerm(fmt.Sprintf("row %s is outside the range that was asked for", rec.id))
		}
		if n := len(p.records); n > 0 && r.certainlyBefore(r.positionOf(&rec), r.positionOf(&p.records[n-1])) {
			return p, nil, s.droppedTerm(fmt.Sprintf("row %s is out of order", rec.id))
		}
		p.records = append(p.records, rec)
	}
	return p, badRow, nil
}

func (s *source) record(row servicenow.Row) (record, error) {
	rec := record{id: row.Keys[0], mod: -1, row: row}
	if rec.id == "" {
		return rec, fmt.Errorf("a row (%s %q) has no %s", s.conf.CursorField, row.Keys[1], s.conf.IDField)
	}
	if mod, err := strconv.ParseInt(row.Keys[2], 10, 32); err == nil {
		rec.mod = int32(mod)
	}
	var err error
	switch {
	case row.Keys[1] != "":
		if rec.stamp, err = servicenow.ParseStamp(row.Keys[1]); err != nil {
			err = fmt.Errorf("row %s has an unusable %s: %w", rec.id, s.conf.CursorField, err)
		}
		rec.stamped = err == nil
	case !row.Has(1):
		err = fmt.Errorf("row %s has no %s", rec.id, s.conf.CursorField)
	}
	if s.conf.FullRefresh > 0 {
		return rec, nil
	}
	return rec, err
}

func (s *source) droppedTerm(evidence string) error {
	return fmt.Errorf("the instance ignored part of a query on %s (%s), so reading on could lose rows; "+
		"grant the user query_range and query_match on %s and %s, and set its time zone to UTC",
		s.conf.Name, evidence, s.conf.IDField, s.conf.CursorField)
}
