package console_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/console"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func TestAnEmptyProcessHasEmptyLists(t *testing.T) {
	withRig(t, func(r *rig) {
		var report map[string]json.RawMessage
		r.newProcess().get("status", &report)
		for _, list := range []string{"tables", "outputs", "instances", "failures", "replications"} {
			assert.JSONEq(r, "[]", string(report[list]), list)
		}
	})
}

func TestABackfillShowsItsRateAndTimeLeft(t *testing.T) {
	withRig(t, func(r *rig) {
		r.instance.Seed(items, fake.Seeding{Rows: 2000})
		r.tables[0].PageSize = 20
		r.perBatch.Store(int64(time.Second))
		p := r.start()
		table := p.after(50 * time.Second)
		assert.Equal(r, "backfilling", table.Phase)
		assert.InDelta(r, 20, table.RowsPerSecond, 4)
		require.Len(r, table.Snapshots, 1)
		assert.InDelta(r, 0.5, table.Snapshots[0].Share, 0.1)
		assert.InDelta(r, 55, table.Snapshots[0].SecondsLeft, 15)
		assert.Empty(r, table.Problems)

		table = p.after(2 * time.Minute)
		assert.Empty(r, table.Snapshots)
		assert.Zero(r, table.RowsPerSecond)
		assert.EqualValues(r, 2000, table.Rows)
		assert.Len(r, r.instance.Requests(), p.report().Instances[0].RequestsLastHour)
	})
}

func TestATableWithNoRowsToCopyShowsNoBackfill(t *testing.T) {
	withRig(t, func(r *rig) {
		p := r.start()
		table := p.after(time.Minute)
		assert.Equal(r, "following", table.Phase)
		assert.Empty(r, table.Snapshots)
		assert.Empty(r, table.Problems)
		require.Len(r, table.Warnings, 1)
		assert.Contains(r, table.Warnings[0], "shows no rows")

		ids := r.instance.Seed(items, fake.Seeding{Rows: 3, HiddenShare: 1})
		assert.Contains(r, p.onlyProblem(time.Minute).Message, "ACLs hide them all")

		r.instance.Unhide(items, ids...)
		table = p.after(time.Minute)
		assert.EqualValues(r, 3, table.Rows)
		assert.Empty(r, table.Problems)
		assert.Empty(r, table.Warnings)
	})
}

func TestAClassThatCannotBeReadIsAWarning(t *testing.T) {
	withRig(t, func(r *rig) {
		r.instance.Define(fake.Table{Name: "u_base"})
		r.instance.Define(fake.Table{Name: "u_server", Parent: "u_base", Columns: []fake.Column{{Name: "os"}}})
		r.instance.Seed("u_server", fake.Seeding{Rows: 2})
		r.instance.SetAccess("u_server", func(a *fake.Access) { a.Denied = true })
		r.tables = []capture.TableConfig{{Name: "u_base", SubclassFields: true}}
		table := r.start().after(time.Minute)
		require.Len(r, table.Warnings, 1)
		assert.Contains(r, table.Warnings[0], "rows of the class u_server are sent with only the columns of u_base")
	})
}

func TestATablePausedBeforeTheStartShowsWhereItStands(t *testing.T) {
	withRig(t, func(r *rig) {
		r.instance.Seed(items, fake.Seeding{Rows: 1})
		first := r.newProcess()
		stop := first.read("", nil)
		time.Sleep(time.Minute)
		first.post("pause", `{"table": "u_item"}`)
		position := first.after(time.Second).Position
		stop()

		r.tables[0].Deletes = capture.DeletesEvent // The stored checkpoint has no position for them.
		p := r.start()
		table := p.after(time.Hour)
		assert.Equal(r, "paused", table.Phase)
		assert.Equal(r, position, table.Position)
		assert.InDelta(r, 3600, table.LagSeconds, 15)
		r.instance.SetFaults(fake.Next(1000, fake.Fault{Kind: fake.BadGateway}))
		p.post("resume", `{"table": "u_item"}`)
		assert.Equal(r, "starting", p.after(5*time.Second).Phase)
	})
}

func TestATableThatWaitsSaysOnWhatAndSinceWhen(t *testing.T) {
	failing := func(table string, fault fake.Fault) func(*rig) {
		return func(r *rig) {
			r.instance.SetFaults(fake.When(func(req fake.Request) bool { return req.Table == table }, fake.Next(1000, fault)))
		}
	}
	for name, c := range map[string]struct {
		begin      func(*rig)
		part, says string
	}{
		"the output":   {func(r *rig) { r.perBatch.Store(int64(time.Hour)) }, "output", "the output to acknowledge"},
		"an answer":    {failing(items, fake.Fault{Kind: fake.Timeout}), "changes", "the instance to answer"},
		"throttling":   {failing(items, fake.Fault{Kind: fake.RateLimited, RetryAfter: time.Hour}), "changes", "throttling"},
		"lost rights":  {func(r *rig) { r.instance.SetAccess(items, func(a *fake.Access) { a.Denied = true }) }, "changes", "grant it a role"},
		"only deletes": {failing("sys_audit_delete", fake.Fault{Kind: fake.Hibernating}), "deletes", "hibernating"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.instance.Seed(items, fake.Seeding{Rows: 1})
				if c.part == "deletes" {
					r.tables[0].Deletes = capture.DeletesEvent
				}
				// A reader whose every table is parked ends.
				r.instance.Define(fake.Table{Name: "u_other"})
				r.tables = append([]capture.TableConfig{{Name: "u_other"}}, r.tables...)
				p := r.start()
				require.Empty(r, p.after(time.Minute).Problems)
				began := time.Now()
				c.begin(r)
				r.instance.Insert(items, fake.Row{})
				problem := p.onlyProblem(time.Minute)
				assert.Equal(r, c.part, problem.Part)
				assert.Contains(r, problem.Message, c.says)
				assert.WithinDuration(r, began, problem.Since, 10*time.Second)
				assert.Equal(r, name == "throttling", p.report().Instances[0].ThrottledUntil.After(time.Now()))
			})
		})
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// echoing refuses the requests whose query has a text, in words that quote the query and the login.
func (r *rig) echoing(text string, code int, words string) {
	instance := r.transport
	r.transport = transportFunc(func(req *http.Request) (*http.Response, error) {
		query := req.URL.Query().Get("sysparm_query")
		if !strings.Contains(query, text) {
			return instance.RoundTrip(req)
		}
		detail := query + " at " + req.URL.String() + " for " + fake.Password
		body, err := json.Marshal(map[string]any{"status": "failure", "error": map[string]string{"message": words, "detail": detail}})
		return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(string(body)))}, err
	})
}

func (r *rig) filter(query string) {
	var err error
	r.tables[0].Filter, err = servicenow.ParseFilter(query)
	require.NoError(r, err)
}

func TestNoProblemQuotesARowAQueryOrALogin(t *testing.T) {
	for says, arrange := range map[string]func(*rig) *process{
		"<b>Broken</b>": func(r *rig) *process {
			r.filter("kind!=x^email=pat@example.com")
			r.echoing("email=", http.StatusInternalServerError, "<b>Broken</b>")
			return r.start()
		},
		"on_query_change": func(r *rig) *process {
			r.filter("email=pat@example.com")
			stop := r.newProcess().read("", nil)
			time.Sleep(time.Minute)
			stop()
			r.filter("email=pat@example.org")
			return r.start()
		},
		"row [hidden] ": func(r *rig) *process {
			r.tables[0].IDField = "email"
			r.instance.SetAccess(items, func(a *fake.Access) { a.NoRangeFields, a.QueryDenial = []string{"email"}, fake.NoRows })
			return r.start()
		},
		"was dropped: the user": func(r *rig) *process {
			r.filter("email=pat@example.com")
			r.echoing("kind=", http.StatusForbidden, "Insufficient rights to query records")
			p := r.start()
			p.post("resend", `{"table": "u_item", "query": "kind=x"}`)
			return p
		},
		"was dropped": func(r *rig) *process {
			r.echoing("email=", http.StatusForbidden, "Insufficient rights to query records")
			p := r.start()
			p.post("resend", `{"table": "u_item", "query": "email=pat@example.com"}`)
			return p
		},
	} {
		t.Run(says, func(t *testing.T) {
			withRig(t, func(r *rig) {
				r.instance.Insert(items, fake.Row{"email": "pat@example.com"})
				p := arrange(r)
				assert.Contains(r, p.onlyProblem(time.Minute).Message, says)
				for _, route := range []string{"status", "history", "requests?table=u_item"} {
					body := call(p.console, http.MethodGet, route, "").Body.String()
					assert.NotRegexp(r, "pat(@|%40)", body)
					assert.NotContains(r, body, fake.Password)
				}
			})
		})
	}
}

func TestHistoryKeepsAnHourAndOutlastsAReload(t *testing.T) {
	withRig(t, func(r *rig) {
		r.instance.Seed(items, fake.Seeding{Rows: 600})
		p := r.newProcess()
		stop := p.read("", nil)
		series := func() console.Series {
			var history console.History
			p.get("history", &history)
			require.Len(r, history.Tables, 1)
			return history.Tables[0]
		}
		time.Sleep(150 * time.Second)
		stop()
		stop = p.read("", nil)
		r.instance.SetFaults(fake.Next(1000, fake.Fault{Kind: fake.BadGateway}))
		time.Sleep(time.Minute)
		require.Len(r, series().RowsPerSecond, 4)
		assert.InDeltaSlice(r, []float64{11, 0, 0, 0}, series().RowsPerSecond, 1.5)

		r.instance.SetFaults(nil)
		time.Sleep(time.Hour)
		r.instance.SetFaults(fake.Next(1000, fake.Fault{Kind: fake.BadGateway}))
		time.Sleep(5 * time.Minute)
		lag := series().LagSeconds
		require.Len(r, lag, 60)
		assert.Less(r, lag[50], 15.0)
		assert.InDelta(r, 300, lag[59], 15)

		stop()
		var history console.History
		p.get("history", &history)
		assert.Empty(r, history.Tables)
	})
}
