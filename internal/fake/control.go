package fake

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
)

// MaxChurn is the most changes a second that Control accepts.
const MaxChurn = 100_000

// Control serves an instance and, under /fake/, lets another process steer it without logging in.
type Control struct {
	in  *Instance
	mux *http.ServeMux

	mu        sync.Mutex
	stopChurn func()
}

// NewControl wraps an instance. Close it to stop any churn that it started.
func NewControl(in *Instance) *Control {
	c := &Control{in: in, mux: http.NewServeMux(), stopChurn: func() {}}
	c.mux.HandleFunc("GET /fake/stats", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, in.Stats()) })
	c.mux.HandleFunc("POST /fake/reset", func(w http.ResponseWriter, _ *http.Request) {
		in.ResetJournal()
		w.WriteHeader(http.StatusNoContent)
	})
	c.handle("GET /fake/count", c.count)
	c.handle("POST /fake/latency", c.latency)
	c.handle("POST /fake/bulk-update", c.bulkUpdate)
	c.handle("POST /fake/churn", c.churn)
	return c
}

// ServeHTTP implements http.Handler.
func (c *Control) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/fake/") {
		c.mux.ServeHTTP(w, r)
		return
	}
	c.in.ServeHTTP(w, r)
}

// SetChurn replaces the running churn. A rate of 0 stops it.
func (c *Control) SetChurn(churn Churn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopChurn()
	c.stopChurn = c.in.StartChurn(churn)
}

// Close stops the churn.
func (c *Control) Close() { c.SetChurn(Churn{}) }

// TypicalChurn is mostly updates, with some inserts and a few deletes.
func TypicalChurn(table string, perSecond float64) Churn {
	return Churn{Table: table, PerSecond: perSecond, InsertShare: 0.2, DeleteShare: 0.05}
}

// action runs once a request's parameters have proved good, and returns any counts to answer with.
type action func() map[string]int

func (c *Control) handle(pattern string, prepare func(*controlParams) action) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		err := r.ParseForm()
		p := &controlParams{in: c.in, unread: r.Form, err: err}
		act := prepare(p)
		for _, name := range slices.Sorted(maps.Keys(p.unread)) {
			p.fail("unknown parameter %q; this endpoint takes %s", name, strings.Join(p.known, ", "))
		}
		if p.err != nil {
			http.Error(w, p.err.Error(), http.StatusBadRequest)
			return
		}
		writeJSON(w, act())
	})
}

func (c *Control) count(p *controlParams) action {
	table := p.table()
	return func() map[string]int {
		return map[string]int{"rows": c.in.Count(table), "visible": len(c.in.Visible(table, ""))}
	}
}

func (c *Control) latency(p *controlParams) action {
	latency := Latency{
		PerRequest: p.duration("request"), PerValue: p.duration("value"), PerWrite: p.duration("write"),
		Slots:     int(p.number("slots", 0, math.MaxInt32)),
		Unindexed: p.take("unindexed", "sys_updated_on"), PerScan: p.duration("scan"), PerEvent: p.duration("event"),
	}
	return func() map[string]int {
		c.in.Set(func(s *Settings) { s.Latency = latency })
		return nil
	}
}

func (c *Control) bulkUpdate(p *controlParams) action {
	table, rows := p.table(), int(p.number("rows", math.MaxInt32, math.MaxInt32))
	return func() map[string]int { return map[string]int{"updated": c.in.BulkUpdate(table, rows, nil)} }
}

func (c *Control) churn(p *controlParams) action {
	churn := TypicalChurn(p.table(), p.number("rate", 0, MaxChurn))
	churn.InsertShare, churn.DeleteShare = p.number("inserts", churn.InsertShare, 1), p.number("deletes", churn.DeleteShare, 1)
	churn.LateShare, churn.LateBy = p.number("late", 0, 1), p.duration("late_by")
	return func() map[string]int {
		c.SetChurn(churn)
		return nil
	}
}

func writeJSON[T Stats | map[string]int](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.MarshalWrite(w, value, json.Deterministic(true)) // only a client that has gone can make it fail
}

type controlParams struct {
	in     *Instance
	unread url.Values
	known  []string
	err    error
}

func (p *controlParams) fail(format string, args ...any) {
	p.err = errors.Join(p.err, fmt.Errorf(format, args...))
}

func (p *controlParams) take(name, fallback string) string {
	defer p.unread.Del(name)
	p.known = append(p.known, name)
	return cmp.Or(p.unread.Get(name), fallback)
}

func (p *controlParams) table() string {
	name := p.take("table", "incident")
	defer p.in.lock()()
	if t := p.in.table(name); t == nil || t.view != nil {
		p.fail("there is no table %q; try incident, change_request or cmdb_ci", name)
	}
	return name
}

func (p *controlParams) duration(name string) time.Duration {
	d, err := time.ParseDuration(p.take(name, "0s"))
	if err != nil || d < 0 {
		p.fail("%s must be a duration such as 50ms", name)
	}
	return d
}

func (p *controlParams) number(name string, fallback, most float64) float64 {
	n, err := strconv.ParseFloat(p.take(name, fmt.Sprint(fallback)), 64)
	if err != nil || math.IsNaN(n) || n < 0 || n > most {
		p.fail("%s must be a number from 0 to %.0f", name, most)
	}
	return n
}
