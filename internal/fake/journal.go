package fake

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Request describes a request to a Hook and, with its outcome filled in, in the journal.
type Request struct {
	Seq           int       // counts from 1, in order of arrival
	Time          time.Time // of arrival, by time.Now()
	Method, Path  string
	Table, ID     string
	Query         string // sysparm_query
	Limit, Offset int
	Fields        []string
	Params        url.Values
	Header        http.Header
	Body          []byte
	InBatch       bool // an item of a batch
	Events        int  // how many it posts

	Status  int // 0 if no answer was sent
	Fault   FaultKind
	Scanned int // rows in the page before ACLs
	Rows    int // rows returned
	Values  int // fields returned, over all rows
	Shards  int // shards of a rotated table visited
	Items   int // in a payload of CIs

	api, version     string
	origin, rawQuery string
}

// IsRead reports whether the request is a GET on a table, or a dry run.
func (r Request) IsRead() bool { return r.Table != "" && r.Method == http.MethodGet || r.isDryRun() }

// IsWrite reports whether the request writes anything, alone or as an item of a batch.
func (r Request) IsWrite() bool {
	return (r.Table != "" && r.Method != http.MethodGet) || r.IsImport() || r.Events > 0 || r.IsIdentification() && !r.isDryRun()
}

// IsBatch reports whether the request is a whole batch.
func (r Request) IsBatch() bool { return r.api == "batch" }

// IsToken reports whether the request is for an OAuth token.
func (r Request) IsToken() bool { return r.Path == "/oauth_token.do" }

func (r Request) flag(name string) bool { return strings.EqualFold(r.Params.Get(name), "true") }

func newRequest(method string, u *url.URL, header http.Header, body []byte, origin string) *Request {
	req := &Request{
		Time: time.Now(), Method: method, Path: u.Path, Params: u.Query(), Header: header, Body: body,
		Limit: 10000, origin: origin, rawQuery: u.RawQuery,
	}
	req.Events = countEvents(req)
	req.Query = req.Params.Get("sysparm_query")
	if n, err := strconv.ParseUint(req.Params.Get("sysparm_limit"), 10, 30); err == nil {
		req.Limit = int(n)
	}
	if n, err := strconv.ParseUint(req.Params.Get("sysparm_offset"), 10, 30); err == nil {
		req.Offset = int(n)
	}
	req.Fields = strings.FieldsFunc(req.Params.Get("sysparm_fields"), func(r rune) bool { return r == ',' || r == ' ' })

	// Dot segments are resolved as a servlet container would, so an unescaped "../" does reach another record.
	rest, isAPI := strings.CutPrefix(u.ResolveReference(&url.URL{}).EscapedPath(), "/api/now/")
	parts := strings.Split(strings.TrimSuffix(rest, "/"), "/")
	if len(parts) > 1 && (parts[0] == "v1" || parts[0] == "v2") {
		req.version, parts = parts[0], parts[1:]
	}
	if !isAPI || len(parts) > 3 {
		return req
	}
	req.api, parts = parts[0], append(parts, "", "")
	if req.api == "table" || req.api == "stats" {
		req.Table, _ = url.PathUnescape(parts[1]) // an escaped path always unescapes
		req.ID, _ = url.PathUnescape(parts[2])
	}
	if req.api == "attachment" {
		req.Table = attachmentTable
		req.ID, _ = url.PathUnescape(parts[1])
	}
	return req
}

// Write is a write through the API that took effect.
type Write struct {
	Seq       int    // of its request
	Operation string // insert, update or delete
	Table, ID string
	Values    Row  // those that were accepted
	Unchanged bool // an update that was skipped because it changed nothing
}

// Stats are the instance's counters. An item of a batch is not counted as a request.
type Stats struct {
	Requests       int            `json:"requests"`
	Reads          int            `json:"reads"`
	Writes         int            `json:"writes"` // that took effect
	Batches        int            `json:"batches"`
	Tokens         int            `json:"tokens"` // token requests
	Rows           int            `json:"rows"`   // returned by reads
	Values         int            `json:"values"` // returned by reads
	Shards         int            `json:"shards"`
	Faults         int            `json:"faults"`
	FailedLogins   int            `json:"failed_logins"`
	MaxConcurrency int            `json:"max_concurrency"`
	Sessions       int            `json:"sessions"`     // that were begun
	MaxSessions    int            `json:"max_sessions"` // alive at once
	ByStatus       map[int]int    `json:"by_status"`
	ByTable        map[string]int `json:"by_table"`
}

type journal struct {
	forgotten int // the last request to arrive before a reset
	stats     Stats
	requests  []Request
	writes    []Write
	sequence  int
	inFlight  int
}

// Stats returns the counters.
func (in *Instance) Stats() Stats {
	defer in.lock()()
	stats := in.journal.stats
	stats.ByStatus, stats.ByTable = maps.Clone(stats.ByStatus), maps.Clone(stats.ByTable)
	return stats
}

// Requests returns the requests that have been served, in order of arrival.
func (in *Instance) Requests() []Request {
	defer in.lock()()
	return slices.SortedFunc(slices.Values(in.journal.requests), func(a, b Request) int { return a.Seq - b.Seq })
}

// Writes returns the writes through the API in the order in which they took effect. An empty table or id stands for all.
func (in *Instance) Writes(table, id string) []Write {
	defer in.lock()()
	return slices.DeleteFunc(slices.Clone(in.journal.writes), func(w Write) bool {
		return table != "" && w.Table != table || id != "" && w.ID != id
	})
}

// ResetJournal forgets the requests, the writes and the counters. Requests also leaves out those that are under way.
func (in *Instance) ResetJournal() {
	defer in.lock()()
	in.journal = journal{sequence: in.journal.sequence, forgotten: in.journal.sequence, inFlight: in.journal.inFlight}
}

// arrive numbers a request and picks its fault.
func (in *Instance) arrive(req *Request) (fault Fault, settings *Settings) {
	unlock := in.lock()
	j := &in.journal
	j.sequence++
	req.Seq = j.sequence
	if !req.InBatch {
		j.inFlight++
		j.stats.MaxConcurrency = max(j.stats.MaxConcurrency, j.inFlight)
	}
	hook, settings := in.hook, in.settings
	unlock()
	if hook != nil {
		fault = hook(*req)
	}
	return fault, settings
}

// depart files a request with its outcome.
func (in *Instance) depart(req *Request, a *answer) {
	defer in.lock()()
	j := &in.journal
	req.Status = a.status
	if !in.options.CountersOnly && req.Seq > j.forgotten {
		j.requests = append(j.requests, *req)
	}
	if req.Fault != "" {
		j.stats.Faults++
	}
	if req.InBatch {
		return
	}
	if j.stats.ByStatus == nil {
		j.stats.ByStatus, j.stats.ByTable = map[int]int{}, map[string]int{}
	}
	j.inFlight--
	j.stats.Requests++
	j.stats.ByStatus[a.status]++
	if req.Table != "" {
		j.stats.ByTable[req.Table]++
	}
	switch {
	case req.IsRead():
		j.stats.Reads++
		j.stats.Rows += req.Rows
		j.stats.Values += req.Values
		j.stats.Shards += req.Shards
	case req.IsBatch():
		j.stats.Batches++
	case req.IsToken():
		j.stats.Tokens++
	}
}
