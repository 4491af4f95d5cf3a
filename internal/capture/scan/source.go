package scan

import (
	"context"
	"sync/atomic"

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
	Memory      *Memory
}

// Read describes the rows that a Cursor goes through.
type Read struct {
	Span
	// Filtered applies the table's filter, and Also another.
	Filtered bool
	Also     servicenow.Filter
	// Terms narrow the span further, and Admits checks that the instance applied them.
	Terms  []string
	Admits func(*servicenow.Record) bool
	// Whole fetches the table's fields rather than only the keys.
	Whole bool
	// Long says that the end is probably far off, so the first page needs no count.
	Long bool
	// Provisional is for a read that a later one will repeat. It saves the request that proves the end.
	Provisional bool

	// byID says that Terms name the rows.
	byID bool
	// impatient fails with errInterrupted rather than wait out an outage.
	impatient bool
}

// Source fetches single pages of one table. It is safe for concurrent use.
type Source struct {
	instance            Instance
	table               Table
	monitor             *health.Monitor
	keys                []string
	wholeSize, keysSize *pageSizer
	reach               reach
	counts              countRecord
	pace                pace
	classes             classReader
	// hasClassField is set once a row has shown it.
	hasClassField atomic.Bool
}

// NewSource makes no request.
func NewSource(instance Instance, table Table, monitor *health.Monitor) *Source {
	s := &Source{
		instance: instance, table: table, monitor: monitor, keys: table.keys(),
		wholeSize: newPageSizer(table.PageSize, firstPageRows), keysSize: newPageSizer(table.PageSize, table.PageSize),
	}
	s.classes.base, s.classes.sources = s, map[string]*Source{}
	return s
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
		return s.table.Filter.And(r.Also)
	}
	return r.Also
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

// list makes a request that is not part of a Read, waiting out outages.
func (s *Source) list(ctx context.Context, req *servicenow.ListRequest) (answer servicenow.Page, err error) {
	err = s.monitor.Retry(ctx, func() error {
		answer, err = s.send(ctx, req, req.Halve)
		return err
	})
	s.pace.observe(ctx, answer.Took)
	return answer, err
}

// send makes one try at a page, shows what it is waiting for meanwhile, and learns from it how far a page reaches.
func (s *Source) send(ctx context.Context, req *servicenow.ListRequest, smaller func(error) bool) (servicenow.Page, error) {
	over := s.monitor.Waiting(health.OnSlot)
	defer func() { over() }()
	waitOn := func(cause health.Cause) func() {
		return func() {
			over()
			over = s.monitor.Waiting(cause)
		}
	}
	req.OnBudget, req.OnSlot = waitOn(health.OnBudget), waitOn(health.OnAnswer)
	answer, err := s.instance.Client.ListShrinking(ctx, req, smaller)
	req.OnBudget, req.OnSlot = nil, nil
	if err == nil {
		s.reach.observe(req.Limit, answer)
	}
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
		if p, _, err := s.decode(r, answer); err == nil {
			return Glimpse{Answered: true, Records: p.records, Count: p.count}
		}
	}
	return Glimpse{Count: -1}
}
