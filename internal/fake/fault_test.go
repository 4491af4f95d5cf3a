package fake_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func (c *client) overSockets() *client {
	server := c.Serve()
	c.t.Cleanup(server.Close)
	c.base, c.transport = server.URL, server.Client().Transport
	return c
}

func TestEachFaultGivesItsAnswerOnce(t *testing.T) {
	const good = `{"result":[{"sys_id":"1","a":""},{"sys_id":"2","a":""},{"sys_id":"3","a":""}]}`
	answers := map[fake.FaultKind]struct {
		status int
		body   string // a regular expression
	}{
		fake.NullBody: {200, `^null$`}, fake.EmptyObject: {200, `^{}$`}, fake.BareList: {200, `^\[{.*"3".*}\]$`}, fake.EmptyBody: {200, `^$`},
		fake.CutJSON: {200, `^{"result":\[[^\]]*$`}, fake.Garbled: {200, `\x00`}, fake.RowWithoutID: {200, `"2","a":""},{"a":""}\]}$`},
		fake.CancelledInResult: {200, `,{"sys_id":"2"},""\],"error":{"message":"Transaction cancelled.*"status":"failure"}$`},
		fake.CancelledCut:      {200, `"2"{"error".*TransactionCancelledException`}, fake.CancelledOnly: {200, `^{"error".*cancelled`},
		fake.StringInResult: {200, `^{"result":\["Transaction cancelled[^"]*",{.*}\]}$`},
		fake.Cancelled500:   {500, `Transaction cancelled`}, fake.Hibernating: {200, `<h1>Your instance is hibernating`},
		fake.LoginPage: {200, `<form`}, fake.BadGateway: {502, `nginx`}, fake.Redirect: {302, `^$`}, fake.Accepted: {202, `^$`},
		fake.RateLimited: {429, `Rate limit exceeded`}, fake.QueueFull: {429, `^$`}, fake.ServerError: {500, `failure`},
		fake.Unavailable: {503, `<html>`}, fake.ResetMidBody: {200, `^{"result"`}, fake.Reset: {0, `^$`},
	}
	for _, c := range []*client{newClient(t, fake.Options{}), newClient(t, fake.Options{}).overSockets()} {
		c.things("1", "2", "3")
		for kind, want := range answers {
			c.SetFaults(fake.Next(1, fake.Fault{Kind: kind}))
			req := c.request("GET", "/api/now/table/thing?sysparm_fields=sys_id,a&sysparm_query=ORDERBYsys_id", "")
			req.Close = true // net/http would silently retry a reset on a reused connection
			r, err := c.try(req)
			assert.Equal(t, kind == fake.Reset || kind == fake.ResetMidBody, err != nil, kind)
			assert.Equal(t, want.status, r.status, kind)
			assert.Regexp(t, want.body, r.body, kind)
			r, err = c.try(req)
			require.NoError(t, err)
			assert.Equal(t, good, r.body)
		}
	}
}

func TestAStallLastsUntilTheClientGivesUp(t *testing.T) {
	for kind, status := range map[fake.FaultKind]int{fake.StalledBody: 200, fake.Timeout: 0} {
		synctest.Test(t, func(t *testing.T) {
			c := newClient(t, fake.Options{})
			c.SetFaults(fake.Next(1, fake.Fault{Kind: kind}))
			ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
			defer cancel()
			r, err := c.try(c.request("GET", incidents, "").WithContext(ctx))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, status, r.status)
		})
	}
}

func TestClosingTheServerEndsAStalledAnswer(t *testing.T) {
	c := newClient(t, fake.Options{})
	server := c.Serve()
	c.base = server.URL
	c.SetFaults(fake.Next(1, fake.Fault{Kind: fake.StalledBody}))
	resp, err := server.Client().Do(c.request("GET", incidents, ""))
	require.NoError(t, err)
	defer resp.Body.Close()
	server.Close()
	_, err = io.ReadAll(resp.Body)
	assert.Error(t, err)
}

func TestPagesAboveASizeAreCancelled(t *testing.T) {
	c := newClient(t, fake.Options{Settings: fake.Settings{CancelAbove: 2}})
	c.things("1", "2", "3")
	page := c.list("thing", "")
	assert.True(t, json.Valid([]byte(page.body)))
	assert.Contains(t, page.body, "Transaction cancelled")
	assert.Equal(t, "1 2", c.ids("", "limit=2"))
	c.Set(func(s *fake.Settings) { s.CancelAs = fake.Cancelled500 })
	assert.Equal(t, 500, c.status())
}

func TestRandomFaultsFollowTheirSeedAndReachTheJournal(t *testing.T) {
	run := func() (faulted []int) {
		c := newClient(t, fake.Options{})
		c.SetFaults(fake.Sometimes(3, 0.25, fake.Fault{Kind: fake.BadGateway}))
		for range 200 {
			c.list("thing", "a=x", "limit=7")
		}
		for _, req := range c.Requests() {
			assert.Equal(t, fake.Request{Table: "thing", Query: "a=x", Limit: 7}, fake.Request{Table: req.Table, Query: req.Query, Limit: req.Limit})
			if req.Fault != "" {
				faulted = append(faulted, req.Seq)
			}
		}
		assert.Equal(t, map[int]int{200: 200 - len(faulted), 502: len(faulted)}, c.Stats().ByStatus)
		return faulted
	}
	assert.InDelta(t, 50, len(run()), 20)
	assert.Equal(t, run(), run())
}

func TestTheRateLimitSaysWhenToComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, fake.Options{Settings: fake.Settings{RateLimit: 1}})
		assert.Equal(t, "1", c.list("thing", "").header.Get("X-RateLimit-Limit"))
		time.Sleep(10 * time.Minute)
		refused := c.list("thing", "")
		assert.Equal(t, 429, refused.status)
		assert.Equal(t, "3000", refused.header.Get("Retry-After"))
		time.Sleep(3000 * time.Second)
		assert.Equal(t, 200, c.status())
	})
}

// burst sends n requests at once, and returns how long they took.
func (c *client) burst(n int) time.Duration {
	started := time.Now()
	var all sync.WaitGroup
	for range n {
		all.Go(func() { c.list("thing", "", "fields=sys_id,a") })
	}
	all.Wait()
	return time.Since(started)
}

func TestSlotsQueueFiftyRequestsAndRefuseTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, fake.Options{CountersOnly: true, Settings: fake.Settings{
			Latency: fake.Latency{PerRequest: 600 * time.Millisecond, PerValue: 100 * time.Millisecond, Slots: 2},
		}})
		c.things("1", "2")
		assert.Equal(t, 26*time.Second, c.burst(60))
		assert.Equal(t, map[int]int{200: 52, 429: 8}, c.Stats().ByStatus)
		assert.Greater(t, c.Stats().MaxConcurrency, 52)
		assert.Empty(t, c.Requests())
	})
}

func TestARequestThatGivesUpInTheQueueFreesItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, fake.Options{Settings: fake.Settings{Latency: fake.Latency{PerRequest: time.Minute, Slots: 1}}})
		go c.burst(1)
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := c.try(c.request("POST", incidents, "{}").WithContext(ctx))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 119*time.Second, c.burst(1))
		assert.Zero(t, c.Count("incident"))
	})
}

func TestASharedSessionRunsOneRequestAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, fake.Options{Settings: fake.Settings{Latency: fake.Latency{PerRequest: time.Second}}})
		assert.Equal(t, time.Second, c.burst(15))
		cookies := (&http.Response{Header: c.list("thing", "").header}).Cookies()
		session := slices.IndexFunc(cookies, func(c *http.Cookie) bool { return c.Name == "JSESSIONID" })
		c.header.Set("Cookie", "JSESSIONID="+cookies[session].Value)
		c.ResetJournal()
		assert.Equal(t, 11*time.Second, c.burst(15))
		assert.Equal(t, map[int]int{200: 11, 202: 4}, c.Stats().ByStatus)
	})
}

func TestLargeAnswersAreGzipped(t *testing.T) {
	c := newClient(t, fake.Options{}).overSockets()
	c.Seed("incident", fake.Seeding{Rows: 50})
	c.header.Set("Accept-Encoding", "gzip")
	packed, err := gzip.NewReader(strings.NewReader(c.list("incident", "ORDERBYsys_id").body))
	require.NoError(t, err)
	unpacked, err := io.ReadAll(packed)
	require.NoError(t, err)
	c.Set(func(s *fake.Settings) { s.NoGzip = true })
	assert.Equal(t, c.list("incident", "ORDERBYsys_id").body, string(unpacked))
}
