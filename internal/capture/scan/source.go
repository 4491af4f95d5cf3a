package scan

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sync/semaphore"

	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// Instance is what all the sources of one reader share.
type Instance struct {
	Client  *servicenow.Client
	Catalog *catalog.Catalog
	// Window is how long after its stamp a change may become visible.
	Window servicenow.Stamp
	// Parallelism is how many pages of one table are fetched at once.
	Parallelism int
	// Pages bounds the pages that parallel reads hold and have not sent yet, over all tables.
	Pages *semaphore.Weighted
}

// Read describes the rows that a Cursor goes through.
type Read struct {
	Span
	// Filtered applies the table's filter.
	Filtered bool
	// Terms narrow the span further, and Admits checks that the instance applied them.
	Terms  []string
	Admits func(*servicenow.Record) bool
	// Whole fetches the table's fields rather than only the keys.
	Whole bool
	// Long says that the end is probably far off, so the first page needs no count.
	Long bool
	// Provisional is for a read that a later one will repeat. It saves the request that proves the end.
	Provisional bool
}

// page is a checked answer.
type page struct {
	records []servicenow.Record
	// skipped holds, for each unusable row, the number of records before it.
	skipped   []int
	count     int
	limit     int
	provesEnd bool
}

// Source fetches single pages of one table. It is safe for concurrent use.
type Source struct {
	instance            Instance
	table               Table
	monitor             *health.Monitor
	keys                []string
	wholeSize, keysSize *pageSizer
}

// NewSource makes no request.
func NewSource(instance Instance, table Table, monitor *health.Monitor) *Source {
	return &Source{
		instance: instance, table: table, monitor: monitor, keys: table.keys(),
		wholeSize: newPageSizer(table.PageSize), keysSize: newPageSizer(table.PageSize),
	}
}

// Table returns what the source reads.
func (s *Source) Table() Table { return s.table }

// Instance returns where it reads.
func (s *Source) Instance() Instance { return s.instance }

// Now is a second that the instance's clock has reached.
func (s *Source) Now() servicenow.Stamp { return s.instance.Client.NowStamp() }

// PageSize is how many whole rows the next page asks for.
func (s *Source) PageSize() int { return s.wholeSize.limit() }

func (s *Source) sizer(r Read) *pageSizer {
	if r.Whole {
		return s.wholeSize
	}
	return s.keysSize
}

func (s *Source) filter(r Read) servicenow.Filter {
	if r.Filtered {
		return s.table.Filter
	}
	return servicenow.Filter{}
}

// keysRequest asks for the keys of any rows.
func (s *Source) keysRequest(query string, limit int) servicenow.ListRequest {
	return servicenow.ListRequest{
		Table: s.table.Name, Query: query, Fields: s.keys, Keys: s.keys, Limit: limit,
		NoDomain: s.table.NoDomain, Category: s.table.Category,
	}
}

func (s *Source) request(r Read) servicenow.ListRequest {
	order := []string{s.table.IDField}
	if r.ByTime {
		order = []string{s.table.CursorField, s.table.IDField}
	}
	terms := append(r.terms(s.table.IDField, s.table.CursorField), r.Terms...)
	req := s.keysRequest(s.filter(r).Query(terms, order...), s.sizer(r).limit())
	if r.Whole {
		req.Fields, req.DisplayValues, req.ReferenceLinks = s.table.RequestedFields(), s.table.DisplayValues, s.table.ReferenceLinks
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
func (s *Source) fetch(ctx context.Context, r Read, offset, minLimit int, count counting) (page, error) {
	client, sizer := s.instance.Client, s.sizer(r)
	req := s.request(r)
	req.Offset, req.Count = offset, count != noCount
	smaller := func(failure error) bool {
		req.Count = count == mustCount
		if req.Limit <= minLimit || !sizer.shrink(req.Limit) {
			return false
		}
		req.Limit = max(sizer.limit(), minLimit)
		s.monitor.Reportf(health.Warning, "%v; asking again for %d rows at a time", failure, sizer.limit())
		return true
	}
	for try := 1; ; try++ {
		var answer servicenow.Page
		err := s.monitor.Retry(ctx, func() (err error) {
			req.Limit = max(sizer.limit(), minLimit)
			if answer, err = client.ListShrinking(ctx, &req, smaller); err == nil && count == mustCount && answer.Count < 0 {
				return servicenow.ErrMissingCount
			}
			return err
		})
		if err != nil {
			return page{}, err
		}
		sizer.served(req.Limit, len(answer.Rows), answer.Bytes)

		p, badRow, err := s.decode(r, req, answer)
		switch {
		case err == nil && badRow == nil:
			return p, nil
		case try < oddAnswerTries:
			client.CountRetry()
		case err != nil:
			return page{}, err
		case s.table.SkipBadRows:
			return p, nil
		default:
			return page{}, fmt.Errorf("%w; let the user read that field on every row, or set on_bad_row: skip to leave such rows out", badRow)
		}
	}
}

// list makes a request that is not part of a Read, waiting out outages.
func (s *Source) list(ctx context.Context, req *servicenow.ListRequest) (answer servicenow.Page, err error) {
	err = s.monitor.Retry(ctx, func() error {
		if answer, err = s.instance.Client.ListShrinking(ctx, req, req.Halve); err == nil && req.Count && answer.Count < 0 {
			return servicenow.ErrMissingCount
		}
		return err
	})
	return answer, err
}

// Glimpse is the result of a Peek.
type Glimpse struct {
	Answered bool
	Records  []servicenow.Record
	// Count is how many rows the read has before ACLs; -1 when unknown.
	Count int
}

// Peek makes one try at a few keys, for guesses that nothing depends on.
func (s *Source) Peek(ctx context.Context, r Read, offset int, count bool) Glimpse {
	r.Whole = false
	req := s.request(r)
	req.Offset, req.Limit, req.Count = offset, min(req.Limit, sampleRows), count
	if answer, err := s.instance.Client.ListOnce(ctx, req); err == nil {
		if p, _, err := s.decode(r, req, answer); err == nil {
			return Glimpse{Answered: true, Records: p.records, Count: p.count}
		}
	}
	return Glimpse{Count: -1}
}

// decode reads the keys of an answer's rows and checks them against what was asked for.
func (s *Source) decode(r Read, req servicenow.ListRequest, answer servicenow.Page) (p page, badRow, err error) {
	p = page{records: slices.Grow(p.records, len(answer.Rows)), count: answer.Count, limit: req.Limit, provesEnd: answer.ProvesEnd(req)}
	for _, row := range answer.Rows {
		rec, problem := s.record(row)
		if problem == nil && r.ByTime && !rec.Stamped {
			problem = fmt.Errorf("row %s has an empty %s", rec.ID, s.table.CursorField)
		}
		if problem != nil {
			badRow = problem
			p.skipped = append(p.skipped, len(p.records))
			continue
		}
		if r.excludes(&rec) || (r.Admits != nil && !r.Admits(&rec)) {
			return p, nil, s.droppedTerm(fmt.Sprintf("row %s is outside the range that was asked for", rec.ID))
		}
		if n := len(p.records); n > 0 && r.certainlyBefore(r.PositionOf(&rec), r.PositionOf(&p.records[n-1])) {
			return p, nil, s.droppedTerm(fmt.Sprintf("row %s is out of order", rec.ID))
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

func (s *Source) droppedTerm(evidence string) error {
	return fmt.Errorf("the instance ignored part of a query on %s (%s), so reading on could lose rows; "+
		"grant the user query_range and query_match on %s and %s, and set its time zone to UTC",
		s.table.Name, evidence, s.table.IDField, s.table.CursorField)
}
