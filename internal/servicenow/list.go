package servicenow

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// ListRequest asks for one page of a table.
type ListRequest struct {
	Table string
	// Query is a whole encoded query; see Filter.Query.
	Query string
	// Fields are the fields to return; none means all.
	Fields []string
	// Keys are the fields whose stored values are picked out into Row.Keys. There can be up to 64.
	Keys          []string
	Limit, Offset int
	// Count asks for Page.Count, which costs the instance a second query.
	Count bool
	// DisplayValues makes every field an object with value and display_value.
	DisplayValues  bool
	ReferenceLinks bool
	NoDomain       bool
	Category       string
}

// Page is a well-formed answer to a ListRequest. ACLs remove rows after the limit is applied, so a short or empty page
// can have readable rows behind it.
type Page struct {
	Rows []Row
	// Count is the number of rows that match before ACLs, whatever the offset; -1 when not asked for or not given.
	Count int
	// Bytes is the size of the answer.
	Bytes int
}

// List reads one page, with retries.
func (c *Client) List(ctx context.Context, req ListRequest) (page Page, err error) {
	err = c.Retry(ctx, func() error {
		page, err = c.ListOnce(ctx, req)
		return err
	})
	return page, err
}

// ListShrinking reads one page. While the instance cancels it or takes too long, smaller may change the request to ask
// for less, and say that it has.
func (c *Client) ListShrinking(ctx context.Context, req *ListRequest, smaller func(failure error) bool) (Page, error) {
	for {
		page, err := c.ListOnce(ctx, *req)
		c.judgeByOneRow(ctx, *req, err)
		if tooMuch := KindOf(err) == KindTooBig || errors.Is(err, ErrTimeout); !tooMuch || !smaller(err) {
			return page, err
		}
		c.CountRetry()
	}
}

// Halve is the plain way for ListShrinking to ask for less: half the rows after each cancellation.
func (r *ListRequest) Halve(failure error) bool {
	if KindOf(failure) != KindTooBig || r.Limit == 1 {
		return false
	}
	r.Limit /= 2
	return true
}

// ListOnce reads one page, without retries.
func (c *Client) ListOnce(ctx context.Context, req ListRequest) (Page, error) {
	if err := CheckTableName(req.Table); err != nil {
		return Page{}, err
	}
	resp, err := c.Send(ctx, Request{Method: http.MethodGet, Path: TablePath(req.Table), Query: req.values()})
	if err != nil {
		return Page{}, judgeListFailure(err, req.Table)
	}
	if resp.Status != http.StatusOK {
		return Page{}, Malformed("a list came with status " + strconv.Itoa(resp.Status))
	}
	rows, failure := parsePage(resp.Body, req.Keys)
	if failure != nil {
		failure.Message = c.quote(failure.Message)
		return Page{}, failure
	}
	// Only now: an error page may come from a load balancer with a clock of its own.
	c.clock.observe(resp)

	page := Page{Rows: rows, Count: -1, Bytes: len(resp.Body)}
	if count, err := strconv.Atoi(resp.Header.Get("X-Total-Count")); req.Count && err == nil && count >= 0 {
		page.Count = count
	}
	return page, nil
}

func (r ListRequest) values() url.Values {
	values := url.Values{
		"sysparm_limit":                      {strconv.Itoa(r.Limit)},
		"sysparm_suppress_pagination_header": {"true"},
	}
	set := func(wanted bool, name, value string) {
		if wanted {
			values.Set(name, value)
		}
	}
	set(r.Query != "", "sysparm_query", r.Query)
	set(len(r.Fields) > 0, "sysparm_fields", strings.Join(r.Fields, ","))
	set(r.Offset > 0, "sysparm_offset", strconv.Itoa(r.Offset))
	set(!r.Count, "sysparm_no_count", "true")
	set(r.DisplayValues, "sysparm_display_value", "all")
	set(!r.ReferenceLinks, "sysparm_exclude_reference_link", "true")
	set(r.NoDomain, "sysparm_query_no_domain", "true")
	set(r.Category != "", "sysparm_query_category", r.Category)
	return values
}

// ProvesEnd reports whether nothing can lie behind the page that req gave. The count is a separate query and rows can
// come and go between the two, so it has to be well below the limit.
func (p Page) ProvesEnd(req ListRequest) bool {
	return p.Count >= 0 && p.Count-req.Offset <= req.Limit/2
}

// ListAll reads every visible row of a small, quiet result, such as part of the dictionary, by offset. The query needs
// an order. The page is halved while the instance cancels it.
func (c *Client) ListAll(ctx context.Context, req ListRequest) (rows []Row, hidden int, err error) {
	req.Count = true
	for ceiling := req.Limit; ; {
		var page Page
		err := c.Retry(ctx, func() (err error) {
			page, err = c.ListShrinking(ctx, &req, req.Halve)
			return err
		})
		if err != nil {
			return nil, 0, err
		}
		if page.Count < 0 {
			return nil, 0, ErrMissingCount
		}
		rows = append(rows, page.Rows...)
		if req.Offset += req.Limit; req.Offset >= page.Count {
			return rows, max(0, page.Count-len(rows)), nil
		}
		req.Limit = min(2*req.Limit, ceiling) // The failure may have been chance.
	}
}

// ErrMissingCount is an answer without the count that was asked for.
var ErrMissingCount error = &Error{
	Kind: KindMalformed, Sent: true, remedy: "make any proxy or gateway pass that header on",
	what: "the instance's answer cannot be used: it has no X-Total-Count header, without which the end of a table cannot be told from hidden rows",
}
