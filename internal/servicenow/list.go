package servicenow

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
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
	// MaxBytes, OnBudget and OnSlot are as in Request.
	MaxBytes         int64
	OnBudget, OnSlot func()
}

// Page is a well-formed answer to a ListRequest. ACLs remove rows after the limit is applied, so a short or empty page
// can have readable rows behind it.
type Page struct {
	Rows []Row
	// Count is the number of rows that match before ACLs, whatever the offset; -1 when not asked for or not given.
	Count int
	// CountFailed says that the page came only once ListShrinking stopped asking for the count.
	CountFailed bool
	// Filled says that as many rows as the limit were looked at. Not every instance tells, so false proves nothing.
	Filled bool
	// Bytes is the size of the answer, and Took its time on the wire.
	Bytes int
	Took  time.Duration
}

// List reads one page, with retries.
func (c *Client) List(ctx context.Context, req ListRequest) (page Page, err error) {
	err = c.Retry(ctx, func() error {
		page, err = c.ListOnce(ctx, req)
		return err
	})
	return page, err
}

// ListShrinking reads one page, and asks for less while the instance cancels it or cannot deliver its rows. It first
// leaves out the count, which a smaller page does not make cheaper. Then smaller may lower the limit, and say that it has.
func (c *Client) ListShrinking(ctx context.Context, req *ListRequest, smaller func(failure error) bool) (Page, error) {
	for withCount, recounted := req.Count, false; ; c.CountRetry() {
		try, began := *req, time.Now()
		try.Count = withCount
		page, err := c.ListOnce(ctx, try)
		c.judgeByOneRow(ctx, try, err)
		cancelled := KindOf(err) == KindTooBig || errors.Is(err, ErrTimeout)
		switch {
		case err == nil && withCount && page.Count < 0:
			return page, ErrMissingCount
		case err == nil:
			page.CountFailed = req.Count && !withCount
			return page, nil
		case withCount && !recounted && brokeOffEarly(err, began):
			recounted = true // Doing without a count is costly, so one cut answer must not bring that about.
		case cancelled && withCount && !IsInRows(err):
			withCount = false
		case (cancelled || IsInRows(err)) && smaller(err):
			withCount = req.Count
		default:
			return page, err
		}
	}
}

// brokeOffEarly reports whether an answer was cut too soon for a cancellation to be the likely cause.
func brokeOffEarly(err error, began time.Time) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.what == breaksOff && time.Since(began) < time.Second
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
	resp, err := c.Send(ctx, Request{
		Method: http.MethodGet, Path: TablePath(req.Table), Query: req.values(), MaxBytes: req.MaxBytes,
		OnBudget: req.OnBudget, OnSlot: req.OnSlot,
	})
	if err != nil {
		return Page{}, judgeListFailure(err, req.Table)
	}
	if resp.Status != http.StatusOK {
		return Page{}, Malformed("a list came with status " + strconv.Itoa(resp.Status))
	}
	rows, failure := parsePage(resp.Body, req.Keys, req.Limit)
	if failure != nil {
		failure.Message = c.Quote(failure.Message)
		return Page{}, failure
	}
	// Only now: an error page may come from a load balancer with a clock of its own.
	c.clock.observe(resp)

	page := Page{Rows: rows, Count: -1, Filled: len(rows) == req.Limit, Bytes: len(resp.Body), Took: time.Since(resp.sentAt)}
	switch count, err := strconv.Atoi(resp.Header.Get("X-Total-Count")); {
	case err != nil || count < 0:
	case req.Count:
		page.Count = count
	case count == req.Limit:
		page.Filled = true // Without a count, some instances give the rows that they looked at before ACLs.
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

// ErrMissingCount is an answer without the count that was asked for.
var ErrMissingCount error = &Error{
	Kind: KindMalformed, Sent: true, remedy: "make any proxy or gateway pass that header on",
	what: "the instance's answer cannot be used: it has no X-Total-Count header, without which the end of a table cannot be told from hidden rows",
}
