package e2e

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/tests/harness"
)

// readRig is an instance, and a pipeline that appends each message with its metadata to a file.
type readRig struct {
	t   *testing.T
	in  *fake.Instance
	env harness.Env
}

const readPipeline = `
input:
  servicenow_table:
    url: '${URL}'
    auth: {username: kafka, password: '${PASSWORD}'}
    retry: {initial_interval: 20ms, max_interval: 200ms}
    checkpoint_cache: cursors
    poll_interval: 1s
    stop_when_caught_up: ${EXPORT:false}
    tables: TABLES
pipeline:
  processors:
    - mapping: 'root = {"meta": metadata(), "body": content().string(), "error": error()}'
output:
  file: {path: '${DIR}/out.jsonl'}
cache_resources:
  - label: cursors
    bolt: {path: '${DIR}/cursors.db'}
`

func newReadRig(t *testing.T) *readRig {
	in := fake.New(fake.Options{})
	server := in.Serve()
	t.Cleanup(server.Close)
	return &readRig{t: t, in: in, env: harness.Env{"URL": server.URL, "PASSWORD": fake.Password, "DIR": t.TempDir()}}
}

func (r *readRig) start(tables string) *harness.Process {
	return harness.StartPipeline(r.t, strings.Replace(readPipeline, "TABLES", tables, 1), r.env)
}

func (r *readRig) export(tables string) (code int, output string) {
	r.env["EXPORT"] = "true"
	defer delete(r.env, "EXPORT")
	p := r.start(tables)
	return p.Wait(), p.Output()
}

type readMessage struct {
	Meta  map[string]json.RawMessage `json:"meta"`
	Body  string                     `json:"body"`
	Error string                     `json:"error"`
}

func (r *readRig) messages() (messages []readMessage) {
	data, _ := os.ReadFile(filepath.Join(r.env["DIR"], "out.jsonl"))
	for line := range strings.Lines(string(data)) {
		var message readMessage
		if strings.HasSuffix(line, "\n") {
			require.NoError(r.t, json.Unmarshal([]byte(line), &message))
			messages = append(messages, message)
		}
	}
	return messages
}

func (r *readRig) await(p *harness.Process, n int) []readMessage {
	p.WaitUntil("messages arrive", func() bool { return len(r.messages()) >= n })
	return r.messages()
}

func readAwaitMetric(p *harness.Process, pattern string) {
	p.WaitUntil("a metric matches "+pattern, func() bool {
		_, metrics := p.Get("/metrics")
		return regexp.MustCompile("(?m)^" + pattern + "$").MatchString(metrics)
	})
}

func TestReadSendsEachKindOfChangeWithItsMetadataAndMetrics(t *testing.T) {
	t.Parallel()
	r := newReadRig(t)
	stamp := time.Date(2025, 3, 4, 5, 6, 7, 0, time.UTC)
	r.in.Insert("incident", fake.Row{"sys_id": "a", "short_description": "Disk \"full\""}, fake.At(stamp))
	p := r.start(`[{name: incident, alias: open, query: active=true, fields: [short_description], deletes: tombstone, on_filter_exit: delete}]`)

	first := r.await(p, 1)[0]
	assert.JSONEq(t, `{"short_description":"Disk \"full\"","sys_id":"a","sys_updated_on":"2025-03-04 05:06:07","sys_mod_count":"0"}`, first.Body)
	meta, err := json.Marshal(first.Meta)
	require.NoError(t, err)
	assert.JSONEq(t, `{"table":"incident","operation":"read","servicenow_sys_id":"a","servicenow_alias":"open",
		"servicenow_instance":"`+strings.TrimPrefix(r.env["URL"], "http://")+`","servicenow_updated_on":"2025-03-04 05:06:07",
		"servicenow_updated_ms":1741064767000,"servicenow_mod_count":0}`, string(meta))

	passed := time.Now()
	awaitReport(p, "a position past the stamp of a row that commits late", func(report status.Report) bool {
		return len(report.Tables) == 1 && report.Tables[0].Position.After(passed.Add(time.Second))
	})
	for i, step := range []struct {
		change    func()
		operation string
	}{
		{func() { r.in.Insert("incident", fake.Row{"sys_id": "b"}, fake.At(passed)) }, "insert"},
		{func() { r.in.Update("incident", "a", fake.Row{"state": "2"}) }, "update"},
		{func() { r.in.Update("incident", "a", fake.Row{"active": "false"}) }, "delete"},
		{func() { r.in.Delete("incident", "b") }, "delete"},
	} {
		step.change()
		message := r.await(p, i+2)[i+1]
		assert.JSONEq(t, `"`+step.operation+`"`, string(message.Meta["operation"]))
		assert.Equal(t, step.operation == "delete", message.Body == "")
		assert.Equal(t, step.operation == "delete", string(message.Meta["kafka_tombstone_message"]) == "true")
	}
	readAwaitMetric(p, `servicenow_rows_total\{.*operation="delete".*table="open"\} 2`)
	readAwaitMetric(p, `servicenow_late_rows_total\{.*\} 1`)
	readAwaitMetric(p, `servicenow_backfill_share\{.*\} 1`)
	readAwaitMetric(p, `servicenow_lag_seconds\{.*\} [0-2]\.\d+`)
	readAwaitMetric(p, `servicenow_requests_total\{.*status="200"\} \d+`)

	require.Zero(t, p.Terminate())
	code, _ := r.export(`[{name: incident, alias: open, query: active=true, fields: [short_description], deletes: tombstone, on_filter_exit: delete}]`)
	require.Zero(t, code)
	assert.Len(t, r.messages(), 5, "a clean restart repeats nothing")
}

func TestReadFlagsAValueThatDoesNotFitAndGoesOn(t *testing.T) {
	t.Parallel()
	r := newReadRig(t)
	r.in.Insert("incident", fake.Row{"sys_id": "a", "short_description": "many"})
	r.in.Insert("incident", fake.Row{"sys_id": "b", "short_description": "9007199254740993"})
	code, _ := r.export(`[{name: incident, schema_mode: typed, fields: [short_description, active], types: {short_description: long}}]`)
	require.Zero(t, code)
	messages := r.messages()
	require.Len(t, messages, 2)
	assert.Contains(t, messages[0].Error, "short_description")
	assert.Empty(t, messages[1].Error)
	assert.Contains(t, messages[1].Body, `"short_description":9007199254740993`)
	assert.Contains(t, messages[1].Body, `"active":true`)
	assert.Contains(t, string(messages[1].Meta["schema"]), `"INT64"`)
}

func TestReadExitsNonZeroAndNamesTheCause(t *testing.T) {
	t.Parallel()
	for cause, tables := range map[string]string{
		"priorty, which does not exist":     `[{name: incident, query: priorty=1}]`,
		"the table does not exist":          `[{name: incidnet}]`,
		"refused the credentials":           `[{name: incident}, {name: change_request}, {name: cmdb_ci}]`,
		"is ambiguous":                      `[{name: incident, start_from: 03/04/2026}]`,
		"ORDERBYnumber":                     `[{name: incident, query: active=true^ORDERBYnumber}]`,
		"on_filter_exit: it must be stated": `[{name: incident, query: active=true, deletes: event}]`,
		"its own alias":                     `[{name: incident}, {name: incident}]`,
		"is not a duration":                 `[{name: incident, poll_interval: 5}]`,
		"is not a table name":               `[{name: ../sys_user}]`,
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			r := newReadRig(t)
			r.in.Seed("incident", fake.Seeding{Rows: 3})
			if strings.Contains(cause, "credentials") {
				r.env["PASSWORD"] = "wrong"
			}
			p := r.start(tables)
			assert.NotZero(t, p.Wait())
			logged := regexp.MustCompile(`\S*pipeline\.yaml`).ReplaceAllString(p.Output(), "") // Its path holds the name of the test.
			assert.Equal(t, 1, strings.Count(logged, cause), logged)
			assert.Empty(t, r.messages())
			assert.LessOrEqual(t, r.in.Stats().FailedLogins, 2)
		})
	}
}

func TestReadGoesOnWithOneBadTableOfThree(t *testing.T) {
	t.Parallel()
	const tables = `[{name: incident}, {name: u_missing}, {name: change_request}]`
	r := newReadRig(t)
	r.in.Seed("incident", fake.Seeding{Rows: 3})
	r.in.Seed("change_request", fake.Seeding{Rows: 2})
	code, output := r.export(tables)
	assert.NotZero(t, code, "an export with a parked table has failed")
	assert.Contains(t, output, "table u_missing")
	assert.Len(t, r.messages(), 5)

	p := r.start(tables)
	readAwaitMetric(p, `servicenow_table_parked\{.*table="u_missing"\} 1`)
	r.in.Insert("change_request", nil)
	r.await(p, 6)
	p.WaitReady()
}

func TestReadIsNotReadyWhileNothingCanBeReadAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	const password = "s3cret #: *word"
	r := newReadRig(t)
	r.in.Set(func(s *fake.Settings) { s.Password = password })
	r.env["PASSWORD"] = password
	hibernate := func() { r.in.SetFaults(fake.Sometimes(1, 1, fake.Fault{Kind: fake.Hibernating})) }
	hibernate()
	p := r.start(`[{name: incident}]`)
	var shown strings.Builder
	awaitNotReady := func(cause string) {
		p.WaitUntil("/ready says "+cause, func() bool {
			status, body := p.Get("/ready")
			shown.WriteString(body)
			return status == http.StatusServiceUnavailable && strings.Contains(body, cause)
		})
	}
	for range 2 {
		awaitNotReady("hibernating")
		r.in.SetFaults(nil)
		p.WaitReady()
		hibernate()
	}
	r.in.SetFaults(nil)
	r.in.Set(func(s *fake.Settings) { s.Password = "rotated" })
	awaitNotReady("refused the credentials")

	config := harness.WriteFile(t, "pipeline.yaml", strings.Replace(readPipeline, "TABLES", "[{name: incident}]", 1))
	shown.WriteString(harness.MustRun(t, harness.Command{Args: []string{"echo", config}, Env: r.env}))
	_, metrics := p.Get("/metrics")
	shown.WriteString(metrics + p.Output())
	assert.NotContains(t, shown.String(), "s3cret")
	assert.NotContains(t, shown.String(), base64.StdEncoding.EncodeToString([]byte(fake.Username+":"+password)))
}
