package fake_test

import (
	"io"
	"net/http"
	"net/url"
	"runtime"
	"testing"
	"time"

	"github.com/snconnect/snconnect/internal/fake"
)

// discard is a ResponseWriter that costs nothing.
type discard struct{ io.Writer }

func (discard) Header() http.Header { return http.Header{} }
func (discard) WriteHeader(int)     {}

func BenchmarkNewSmallInstance(b *testing.B) {
	for b.Loop() {
		c := newClient(b, fake.Options{Bare: true})
		for range 30 {
			c.Insert("thing", fake.Row{"a": "x"})
		}
	}
}

func BenchmarkSmallRequest(b *testing.B) {
	c := newClient(b, fake.Options{Bare: true, CountersOnly: true})
	c.Seed("thing", fake.Seeding{Rows: 30, From: noon, Span: time.Minute})
	req := c.request("GET", "/api/now/table/thing?sysparm_limit=5&sysparm_suppress_pagination_header=true&sysparm_query="+url.QueryEscape(
		"sys_updated_on>2024-05-01 12:00:30^NQsys_updated_on=2024-05-01 12:00:30^sys_id>8^ORDERBYsys_updated_on^ORDERBYsys_id"), "")
	for b.Loop() {
		if r, err := c.try(req); err != nil || r.status != http.StatusOK {
			b.Fatal(r.body, err)
		}
	}
}

func BenchmarkMillionIncidents(b *testing.B) {
	c := newClient(b, fake.Options{CountersOnly: true})
	started := time.Now()
	c.Seed("incident", fake.Seeding{Rows: 1_000_000, From: noon, Span: 20 * time.Second})
	seeding := time.Since(started)
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.Logf("seeded in %s, holding %d MB", seeding, memory.HeapAlloc>>20)

	const backfill = "sys_id>7^sys_id<8^sys_updated_on<2025-01-01^ORsys_updated_onISEMPTY^ORDERBYsys_id"
	const tail = "sys_updated_on>=2024-05-01 12:00:10^sys_updated_on>2024-05-01 12:00:10^ORsys_id>8^ORDERBYsys_updated_on^ORDERBYsys_id"
	for _, page := range []struct{ name, query, noCount, encoding string }{
		{"backfill", backfill, "true", ""},
		{"backfill-gzip", backfill, "true", "gzip"},
		{"backfill-counted", backfill, "false", ""},
		{"tail", tail, "true", ""},
		{"tail-counted", tail, "false", ""},
	} {
		b.Run(page.name, func(b *testing.B) {
			req := c.request("GET", incidents+"?sysparm_limit=1000&sysparm_no_count="+page.noCount+"&sysparm_query="+url.QueryEscape(page.query), "")
			req.Header.Set("Accept-Encoding", page.encoding)
			c.ResetJournal()
			for b.Loop() {
				c.ServeHTTP(discard{io.Discard}, req)
			}
			b.ReportMetric(float64(c.Stats().Rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
