package fake

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// maxLinkQuery is the length of query string beyond which the instance cannot build its Link header.
const maxLinkQuery = 2048

func (in *Instance) newSearch(t *table, q *query, req *Request, fault Fault) *search {
	s := &search{
		in: in, table: t, query: q, want: req.Offset + in.settings.limitOf(req), asOf: latest,
		anyDomain: in.spansDomains(req),
	}
	if lag := min(max(fault.Lag, in.settings.ReplicaLag), in.options.History); lag > 0 {
		s.asOf = time.Now().Add(-lag).UnixNano()
	}
	if !in.settings.StableTies {
		s.tieBreaker = scramble(in.options.Seed+uint64(req.Seq), "ties")
	}
	return s
}

func (in *Instance) spansDomains(req *Request) bool {
	return req.flag("sysparm_query_no_domain") && !in.settings.IgnoreNoDomain
}

// limitOf is the page size that a request gets, while the journal keeps the one that it asked for.
func (s *Settings) limitOf(req *Request) int { return min(req.Limit, cmp.Or(s.MaxLimit, req.Limit)) }

// cancelCount returns the answer to a request whose count is too large, which tells neither rows nor count; or nil.
func (in *Instance) cancelCount(s *search, req *Request) *answer {
	if most := in.settings.CancelCountAbove; most == 0 || !s.count || s.total <= most {
		return nil
	}
	req.Fault = cmp.Or(in.settings.CancelAs, CancelledInResult)
	return jsonAnswer(http.StatusOK, []byte(`{"result":[]}`))
}

func (in *Instance) list(t *table, req *Request, fault Fault) *answer {
	q := in.parseQuery(t, req.Query)
	if q.forbidden {
		return failure(http.StatusForbidden, "Insufficient rights to query records",
			"Field(s) present in the query do not have permission to be read")
	}
	s := in.newSearch(t, q, req, fault)
	s.count = !req.flag("sysparm_no_count")
	s.run()
	if fault.BetweenQueries != nil {
		in.runAgain(s, fault)
	}
	if cancelled := in.cancelCount(s, req); cancelled != nil {
		return cancelled
	}
	limit, page := in.settings.limitOf(req), s.rows[min(req.Offset, len(s.rows)):]
	req.Scanned, req.Shards = len(page), in.shardsVisited(t, q)
	paged := s.count && s.total > limit && limit > 0 && !req.flag("sysparm_suppress_pagination_header")
	if paged && len(req.rawQuery) > maxLinkQuery {
		return failure(http.StatusBadRequest, "Pagination not supported",
			"The requested query is too long to build the response pagination header URLs. "+
				"Shorten the query, or set sysparm_suppress_pagination_header.")
	}
	page = slices.DeleteFunc(page, (*Record).hidden)
	if t.access.WriteOnly != "" {
		page = nil
	}
	if len(page) == 0 && req.version == "v1" {
		return failure(http.StatusNotFound, "No Record found", "Records matching query not found. Check query parameter or offset parameter")
	}
	if most := in.settings.CancelAbove; most > 0 && req.Scanned > most && req.Fault == "" {
		req.Fault = cmp.Or(in.settings.CancelAs, CancelledInResult)
	}
	a := in.renderPage(t, page, req)
	switch {
	case in.settings.OmitTotal:
	case s.count:
		a.header.Set("X-Total-Count", strconv.Itoa(s.total))
	case !in.settings.OmitUncountedTotal:
		a.header.Set("X-Total-Count", strconv.Itoa(req.Scanned))
	}
	if paged {
		a.header.Set("Link", links(req, limit, s.total))
	}
	return a
}

// runAgain takes the count and the page from different moments, as two separate queries would.
func (in *Instance) runAgain(s *search, fault Fault) {
	rows, total := s.rows, s.total
	func() {
		in.mu.Unlock()
		defer in.mu.Lock()
		fault.BetweenQueries()
	}()
	in.commitDue()
	s.run()
	if fault.CountFirst {
		s.total = total
	} else {
		s.rows = rows
	}
}

func (in *Instance) renderPage(t *table, page []*Record, req *Request) *answer {
	w := in.newRenderer(t, req)
	cancelled := req.Fault == CancelledInResult || req.Fault == CancelledCut
	if cancelled {
		page = page[:(len(page)+1)/2]
	}
	body := append(newBuffer(len(page)*len(w.fields)), `{"result":[`...)
	for i, r := range page {
		if i > 0 {
			body = append(body, ',')
		}
		if i == len(page)-1 && req.Fault == RowWithoutID {
			w.dropField("sys_id")
		} else if i == len(page)-1 && cancelled && len(w.fields) > 0 {
			w.dropField(w.fields[len(w.fields)-1].name)
		}
		body = w.appendRecord(body, r)
	}
	req.Rows, req.Values = len(page), w.values
	return jsonAnswer(http.StatusOK, append(body, "]}"...))
}

func links(req *Request, limit, total int) string {
	params := maps.Clone(req.Params)
	params.Del("sysparm_offset")
	base := req.origin + req.Path + "?" + strings.ReplaceAll(params.Encode(), "%2C", ",")
	var all []string
	add := func(rel string, offset int) {
		all = append(all, fmt.Sprintf(`<%s&sysparm_offset=%d>;rel="%s"`, base, offset, rel))
	}
	add("first", 0)
	if req.Offset > 0 {
		add("prev", max(req.Offset-limit, 0))
	}
	if req.Offset+limit < total {
		add("next", req.Offset+limit)
	}
	add("last", (total-1)/limit*limit)
	return strings.Join(all, ",")
}

func (in *Instance) getByID(t *table, req *Request, fault Fault) *answer {
	byID := &term{path: path{table: t, column: idColumn}, op: opEqual, values: []string{req.ID}, compare: in.collation.compare}
	s := in.newSearch(t, &query{blocks: []block{{{byID}}}}, req, fault)
	s.want = 1
	s.run()
	if len(s.rows) == 0 || s.rows[0].hidden() || t.access.WriteOnly != "" {
		return notFound()
	}
	return in.renderOne(http.StatusOK, t, s.rows[0], req)
}

func (in *Instance) renderOne(status int, t *table, r *Record, req *Request) *answer {
	w := in.newRenderer(t, req)
	if req.Fault == RowWithoutID {
		w.dropField("sys_id")
	}
	body := w.appendRecord([]byte(`{"result":`), r)
	req.Rows, req.Values = 1, w.values
	return jsonAnswer(status, append(body, '}'))
}

// aggregate is as much of the Aggregate API as a count needs. It counts hidden rows.
func (in *Instance) aggregate(t *table, req *Request, fault Fault) *answer {
	s := in.newSearch(t, in.parseQuery(t, req.Query), req, fault)
	s.want, s.count = 0, true
	s.run()
	if cancelled := in.cancelCount(s, req); cancelled != nil {
		return cancelled
	}
	return jsonAnswer(http.StatusOK, fmt.Appendf(nil, `{"result":{"stats":{"count":"%d"}}}`, s.total))
}
