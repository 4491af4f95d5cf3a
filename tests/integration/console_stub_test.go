//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/console"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
)

// stubConsole is the real page, behind a proxy's prefix, with a status that the test makes up.
type stubConsole struct {
	*browser
	mu      sync.Mutex
	report  status.Report
	changes int
}

func openStubConsole(t *testing.T) *stubConsole {
	const path = "/behind/a/proxy" + console.Path
	s := &stubConsole{report: status.NewReport()}
	routes := http.NewServeMux()
	routes.Handle(path, console.New(t.Context(), console.Config{Registry: &live.Registry{}}))
	routes.HandleFunc(path+"status", func(w http.ResponseWriter, _ *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		_ = json.NewEncoder(w).Encode(s.report) // The page may have gone.
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	s.browser = openConsole(t, server.URL+path)
	return s
}

// change returns once the page shows the changed report.
func (s *stubConsole) change(edit func(*status.Report)) {
	s.mu.Lock()
	edit(&s.report)
	s.changes++
	s.report.Process = fmt.Sprint("change ", s.changes)
	s.mu.Unlock()
	// The page asks at once when its tab comes to the front.
	evaluate[bool](s.browser, `document.dispatchEvent(new Event('visibilitychange'))`)
	s.await("#process", "^"+s.report.Process+"$")
}

// tables includes those far out of sight, which the browser has not laid out.
func (s *stubConsole) tables() []string {
	return evaluate[[]string](s.browser, `[...document.querySelectorAll('.alias')].map((e) => e.textContent)`)
}

// fiveHundredTables has u_0 to u_499, whose lag is their number. u_250 is parked, and u_300 paused.
func fiveHundredTables(report *status.Report) {
	for i := range 500 {
		name := fmt.Sprint("u_", i)
		report.Tables = append(report.Tables, status.Table{
			Alias: name, Name: name, Phase: "following", LagSeconds: float64(i),
			Snapshots: []status.Snapshot{}, Problems: []status.Problem{},
		})
	}
	report.Tables[300].Phase = "paused"
	report.Tables[250].Phase = "parked"
	report.Tables[250].Problems = []status.Problem{{Part: status.PartChanges, Message: "no right", Since: report.Now.Add(-time.Hour)}}
}

func TestConsoleWithFiveHundredTables(t *testing.T) {
	t.Parallel()
	s := openStubConsole(t)
	s.await("main", "^This process has no ServiceNow input or output")
	s.change(fiveHundredTables)
	assert.Len(t, s.tables(), 500)
	assert.Equal(t, []string{"u_250", "u_300", "u_0", "u_1", "u_2"}, s.tables()[:5], "trouble comes first")
	s.await(".trouble", `^Table u_250 Stopped until this is mended For 1 h, since .* UTC no right$`)

	s.checkFilterAndSort()
	s.checkARefreshLeavesTheUserAlone()
	s.checkAnOutageIsOneProblem()
	s.checkLongWordsFitAPhone()
	s.checkFailuresAndWarnings()
}

func (s *stubConsole) checkFailuresAndWarnings() {
	s.change(func(report *status.Report) {
		report.Outputs, report.Instances = []status.Output{}, []status.Instance{}
		report.Tables[0].Problems, report.Tables[0].Warnings = []status.Problem{}, []string{"it shows no rows"}
		report.Failures = []status.Failure{
			{Stream: "orders", Message: "the table does not exist", Since: report.Now},
			{Component: "shared", Resource: true, Message: "wrong password", Since: report.Now},
		}
	})
	s.await(".trouble", `^Stream orders Stopped until its config is saved or sent again .* the table does not exist\n`+
		`Resource shared What uses it waits.* wrong password$`)
	s.press(kb.Escape)
	s.click("[data-part=warnings] summary")
	s.await("[data-part=warnings]", "^Warning it shows no rows$")
}

func (s *stubConsole) checkFilterAndSort() {
	s.fill("#filter", "U_25")
	assert.Equal(s.t, []string{"u_250", "u_25", "u_251"}, s.tables()[:3])
	assert.Equal(s.t, "11 of 500", s.text("#shown"))
	s.click("[data-sort=lag]")
	assert.Equal(s.t, []string{"u_259", "u_258"}, s.tables()[:2])
	s.click("[data-sort=lag]")
	assert.Equal(s.t, []string{"u_25", "u_250"}, s.tables()[:2])

	s.fill("#filter", "u_"+kb.Tab+"P")
	assert.Equal(s.t, []string{"u_300"}, s.tables(), "the next field chooses a state")
	s.fill("#filter", "nothing")
	s.await("#no-match", "No table matches")
	s.click("#clear")
	assert.Len(s.t, s.tables(), 500)
}

// checkARefreshLeavesTheUserAlone has the tables sorted by lag, and turns the lags round.
func (s *stubConsole) checkARefreshLeavesTheUserAlone() {
	turnRound := func(report *status.Report) {
		for i := range report.Tables {
			report.Tables[i].LagSeconds = 499 - report.Tables[i].LagSeconds
		}
	}
	pointAway := chromedp.MouseEvent("mouseMoved", 1, 1)
	assertStill := func(why string) {
		order, scroll := s.tables(), evaluate[float64](s.browser, `scrollY`)
		lag := s.text(row("u_40") + " [data-part=lag]")
		s.change(turnRound)
		assert.NotEqual(s.t, lag, s.text(row("u_40")+" [data-part=lag]"), why)
		assert.True(s.t, slices.Equal(order, s.tables()), "the rows moved despite %s", why)
		assert.Equal(s.t, scroll, evaluate[float64](s.browser, `scrollY`), why)
	}

	s.click(row("u_40") + " .badge")
	assertStill("the pointer")

	s.do(pointAway)
	evaluate[bool](s.browser, `getSelection().selectAllChildren(document.querySelector(%q)), true`, row("u_40")+" .alias")
	assertStill("a selection")
	assert.Equal(s.t, "u_40", evaluate[string](s.browser, `String(getSelection())`))

	s.click(row("u_40") + " .badge")
	s.do(pointAway)
	s.press(kb.Tab)
	assertStill("the keyboard")
	assert.Equal(s.t, "Pause u_40", s.focused())

	s.click("h1")
	s.change(func(*status.Report) {})
	assert.Equal(s.t, []string{"u_499", "u_498"}, s.tables()[:2], "left alone, the rows are sorted again")
}

func (s *stubConsole) checkAnOutageIsOneProblem() {
	fail := func(message func(status.Table) string) {
		s.change(func(report *status.Report) {
			for i, table := range report.Tables {
				report.Tables[i].Phase = "following"
				report.Tables[i].Problems = []status.Problem{{Part: status.PartChanges, Message: message(table)}}
			}
		})
	}
	fail(func(status.Table) string { return "the instance is down" })
	assert.Equal(s.t, []string{"Tables u_0, u_1, u_2 and 497 more Changes are held up the instance is down"}, s.texts(".trouble"))

	fail(func(table status.Table) string { return table.Alias + " is unreadable" })
	assert.Len(s.t, s.texts(".trouble"), 4)
	s.click("#more-troubles")
	assert.Len(s.t, s.texts(".trouble"), 500)
}

func (s *stubConsole) checkLongWordsFitAPhone() {
	long := strings.Repeat("x", 120)
	s.change(func(report *status.Report) {
		report.Tables = []status.Table{{
			Alias: long, Name: long + "y", Phase: "backfilling", Owner: long, LagSeconds: 170_000, RowsPerSecond: 123_456,
			Snapshots: []status.Snapshot{{Kind: "resend", ID: long, Rows: 1e9, Total: 4e9, Share: 0.25, SecondsLeft: 100_000}},
			Problems:  []status.Problem{{Part: status.PartDeletes, Message: long}},
		}}
		report.Outputs = []status.Output{{
			Label: long, Instance: long, Tables: []string{long}, Writes: map[string]int64{"created": 1e12, "not_found": 1e12},
			Held: []status.Hold{{Table: long, Messages: 3, Message: long}},
		}}
		report.Instances = []status.Instance{{
			Host: long, RequestsLastHour: 950, Budget: 1000, ThrottledLastHour: 7, ThrottledUntil: report.Now.Add(time.Minute),
		}}
	})
	s.await("#tiles", "950 of 1,000 budgeted x+ · 7 throttled")
	s.await("#troubles", "Throttled The instance asked for no requests until")
	s.await(".snapshot", "Resend 25% 27 h 46 min left 1,000,000,000 of about 4,000,000,000 rows")
	for _, width := range []int64{desktopWidth, 1024, 700, phoneWidth} {
		s.resize(width)
		s.assertNoSidewaysScroll()
	}
	s.click(button("Resend " + long))
	s.click("[value=range]")
	s.assertNoSidewaysScroll()
}

func TestConsoleWithTwoHundredReplications(t *testing.T) {
	t.Parallel()
	s := openStubConsole(t)
	s.change(func(report *status.Report) {
		for i := range 200 {
			ends := status.Ends{
				Cluster: "prod", Direction: status.ToServiceNow, Topic: fmt.Sprint("t", i), ServiceNowTopic: "sn_streamconnect.alerts",
			}
			r := live.NewReplication(ends)
			seen := live.Observation{Messages: 10, Bytes: 1500}
			if i >= 150 {
				seen = live.Observation{State: status.StateFailed, Side: status.SideDestination, Error: markup, Lag: 2}
			}
			r.Observe(seen)
			r.SetActive(i > 0)
			report.Replications = append(report.Replications, r.Describe())
		}
	})
	names := s.tables()
	assert.Equal(t, []string{"t150 [prod] -> sn_streamconnect.alerts [SN]", "t0 [prod] -> sn_streamconnect.alerts [SN]"}, []string{names[0], names[199]})
	s.await(".trouble", `^Replications t150 .* and 47 more The destination does not take records .* `+regexp.QuoteMeta(markup)+`$`)
	s.await(".tile", `200\s+149.running, 50.failed, 1.inactive\n.* 100 records .*\n.* 1,500 messages 225.kB$`)
	s.fill("#replication-filter", "t42 running")
	s.await("#replications tr", `^t42 \[prod\] .* Running 0 10 1.5.kB$`)
	s.resize(360)
	s.assertNoSidewaysScroll()
}
