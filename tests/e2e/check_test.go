package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/tests/harness"
)

// checkLines runs check, and returns each result as "status check subject: detail".
func checkLines(t *testing.T, code int, path string, env harness.Env) string {
	t.Helper()
	result := harness.Run(t, harness.Command{Args: []string{"check", path, "--json"}, Env: env})
	require.Equal(t, code, result.Code, result.Output)
	var report struct {
		OK     bool
		Checks []struct{ Status, Check, Subject, Detail string }
	}
	require.NoError(t, json.Unmarshal([]byte(result.Stdout), &report))
	require.Equal(t, code == 0, report.OK)
	var lines strings.Builder
	for _, c := range report.Checks {
		fmt.Fprintf(&lines, "%s %s %s: %s\n", c.Status, c.Check, c.Subject, c.Detail)
	}
	return lines.String()
}

func checkWriter(settings string) string {
	return `{servicenow_table: {url: '${URL}', auth: {username: kafka, password: '${PASSWORD}'}, ` + settings + `}}`
}

func TestCheckPassesASoundPipelineAndChangesNothing(t *testing.T) {
	r := newCommandRig(t, 30, commandPipeline{
		table: "query: active=true, fields: [number], deletes: tombstone, on_filter_exit: delete",
		output: `{broker: {outputs: [` + checkWriter("table: change_request, operation: upsert, correlation_field: number, references: {assigned_to: email}") +
			`, {kafka_franz: {seed_brokers: ['${BROKERS}'], create_topics: {enabled: true}, ` + verifyKeyed + `}}]}}`,
	})
	r.instance.Delete("incident", r.ids[0])
	r.instance.Insert("incident", fake.Row{"active": "true"})
	r.instance.Seed("change_request", fake.Seeding{Rows: 1})

	output := r.expect(0, "check", r.path).Stdout
	for _, check := range []string{
		"traps", "instance", "login", "clock", "table", "fields", "ranges", "hidden", "audit", "dictionary", "journal", "references",
		"brokers", "topic", "cache",
	} {
		assert.Contains(t, output, "✓ "+check)
	}
	assert.Contains(t, output, "0 warnings, 0 failed")
	assert.False(t, slices.ContainsFunc(r.instance.Requests(), func(req fake.Request) bool { return !req.IsRead() }))
	assert.Nil(t, r.kafka.Cluster.TopicInfo(verifyTopic))
	made, err := os.ReadDir(r.env["STATE"])
	require.NoError(t, err)
	assert.Empty(t, made)
}

func TestCheckNamesEachProblemAndItsRemedy(t *testing.T) {
	t.Parallel()
	access := func(table string, change func(*fake.Access)) func(*commandRig) {
		return func(r *commandRig) { r.instance.SetAccess(table, change) }
	}
	deny := func(a *fake.Access) { a.Denied = true }
	for _, c := range []struct {
		name, want string
		pipeline   commandPipeline
		arrange    func(*commandRig)
	}{
		{"an instance that is down", `failed instance`, commandPipeline{}, func(r *commandRig) { r.env["URL"] = "http://" + harness.FreeAddr(r.t) }},
		{"brokers that are down", `failed brokers`, commandPipeline{}, func(r *commandRig) { r.env["BROKERS"] = harness.FreeAddr(r.t) }},
		{"an unset variable", `failed pipeline .*not set: BROKERS`, commandPipeline{}, func(r *commandRig) { delete(r.env, "BROKERS") }},
		{"an unknown table", `failed table incidnet`, commandPipeline{moreTables: "{name: incidnet}"}, nil},
		{"a misspelt query", `failed table incident: .*actve.*spelling`, commandPipeline{table: "query: actve=true"}, nil},
		{"no range rights", `failed table incident: .*query_range`, commandPipeline{}, access("incident", func(a *fake.Access) {
			a.NoRangeFields, a.QueryDenial = []string{"sys_updated_on"}, fake.TermDropped
		})},
		{"a user outside UTC", `failed table incident: .*time zone to UTC`, commandPipeline{}, func(r *commandRig) {
			r.instance.Set(func(s *fake.Settings) { s.UserZone, s.LiteralsInUserZone = time.FixedZone("", 7200), true })
		}},
		{"a cursor that no row has", `warning ranges incident: no row has a closed_at`, commandPipeline{table: "cursor_field: closed_at"}, func(r *commandRig) {
			for _, id := range r.ids {
				r.instance.Update("incident", id, fake.Row{"closed_at": ""})
			}
		}},
		{"a skewed clock", `warning clock`, commandPipeline{}, func(r *commandRig) {
			r.instance.Set(func(s *fake.Settings) { s.ClockOffset = time.Hour })
		}},
		{"a denied audit", `failed audit incident: .*sys_audit_delete`, commandPipeline{table: "deletes: event"}, access("sys_audit_delete", deny)},
		{"a denied dictionary", `warning dictionary incident`, commandPipeline{}, access("sys_dictionary", deny)},
		{"hidden rows", `warning hidden incident: .*about 30.0%`, commandPipeline{}, func(r *commandRig) { r.instance.Hide("incident", r.ids[:3]...) }},
		{"only hidden rows", `failed hidden incident`, commandPipeline{}, func(r *commandRig) { r.instance.Hide("incident", r.ids...) }},
		{"a buffer", `failed traps buffer`, commandPipeline{extra: "buffer: {memory: {}}"}, nil},
		{"a memory cache", `failed cache cursors: .*forgets`, commandPipeline{cache: "memory: {}"}, nil},
		{"a file cache", `failed cache cursors: .*torn`, commandPipeline{cache: "file: {directory: '${STATE}'}"}, nil},
		{"an unmounted directory", `warning cache cursors: .*mount`, commandPipeline{cache: "bolt: {path: '${STATE}/absent/cursors.db'}"}, nil},
		{"batching in a fallback", `failed traps kafka_franz .*batching`, commandPipeline{
			output: `{fallback: [{kafka_franz: {seed_brokers: ['${BROKERS}'], topic: t, batching: {count: 10}}}, {drop: {}}]}`,
		}, nil},
		{"a misspelt look-up", `failed fields incident: .*numbr`, commandPipeline{output: checkWriter("table: incident, correlation_field: numbr")}, nil},
		{"a misspelt part of a key", `failed fields incident: .*numbr`, commandPipeline{
			output: checkWriter("table: incident, correlation_fields: [correlation_id, numbr]"),
		}, nil},
		{"a misspelt reference", `failed references incident.caller_id: sys_user has no field emial`, commandPipeline{
			output: checkWriter("table: incident, references: {caller_id: emial}"),
		}, nil},
		{"a denied reference", `failed references incident.caller_id: .*sys_user`, commandPipeline{
			output: checkWriter("table: incident, references: {caller_id: email}"),
		}, access("sys_user", deny)},
		{"a hidden journal", `warning journal .*audit_viewer`, commandPipeline{output: checkWriter("table: incident")}, func(r *commandRig) {
			r.instance.Update("incident", r.ids[0], fake.Row{"work_notes": "a"})
			r.instance.HideWhere("sys_journal_field", func(*fake.Record) bool { return true })
		}},
		{"Avro without logical types", `warning traps schema_registry_decode .*preserve_logical_types`, commandPipeline{
			output: strings.TrimSuffix(checkWriter("table: incident"), "}") + `, processors: [schema_registry_decode: {url: '${URL}'}]}`,
		}, nil},
		{"a filter against echo", `warning traps .*two-way-sync.yaml`, commandPipeline{table: "query: sys_updated_by!=kafka"}, nil},
		{"a changed query", `failed checkpoint incident: .*--accept-filter`, commandPipeline{}, func(r *commandRig) {
			r.export()
			r.configure(commandPipeline{table: "query: active=true"})
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newCommandRig(t, 10, c.pipeline)
			if c.arrange != nil {
				c.arrange(r)
			}
			code := 0
			if strings.HasPrefix(c.want, "failed") {
				code = 1
			}
			assert.Regexp(t, c.want, checkLines(t, code, r.path, r.env))
		})
	}
}

func TestCheckStopsAtTheFirstRefusedLogin(t *testing.T) {
	r := newCommandRig(t, 1, commandPipeline{moreTables: "{name: change_request}, {name: cmdb_ci}", output: checkWriter("table: incident")})
	r.env["PASSWORD"] = "not-the-password"
	lines := checkLines(t, 1, r.path, r.env)
	assert.Contains(t, lines, "failed login kafka at")
	assert.NotContains(t, lines, "not-the-password")
	assert.LessOrEqual(t, len(r.instance.Requests()), 2, "the client repeats a 401 once, since some are spurious")
}

func TestCheckTriesEachHermesPort(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	from, to := harness.RepoPath(t, "config", "hermes-to-kafka.yaml"), harness.RepoPath(t, "config", "kafka-to-hermes.yaml")
	assert.Contains(t, checkLines(t, 1, from, r.env), "is on neither cluster")
	r.createOnHermes()
	r.createOnKafka()
	lines := checkLines(t, 0, from, r.env)
	assert.Contains(t, lines, "ok certificate")
	ports := strings.Count(lines, "ok hermes")
	assert.Contains(t, checkLines(t, 0, to, r.env), "ok hermes")

	r.SetState(2, fakehermes.Down)
	lines = checkLines(t, 1, from, r.env)
	assert.Equal(t, []int{ports / 2, ports / 2}, []int{strings.Count(lines, "ok hermes"), strings.Count(lines, "failed hermes")}, lines)
}
