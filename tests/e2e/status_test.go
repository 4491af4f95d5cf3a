package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/tests/harness"
)

// statusPipeline is a file, and variables that give it a free address of its own.
type statusPipeline struct {
	*testing.T
	path string
	env  harness.Env
}

func newStatusPipeline(t *testing.T, yaml string, env harness.Env) statusPipeline {
	return statusPipeline{t, harness.WriteFile(t, "pipeline.yaml", yaml), env}.with("SNCONNECT_HTTP_ADDRESS", harness.FreeAddr(t))
}

func (s statusPipeline) with(name, value string) statusPipeline {
	env := harness.Env{"SNCONNECT_CONTROL_TOKEN": ""}
	maps.Copy(env, s.env)
	env[name], s.env = value, env
	return s
}

func (s statusPipeline) start() *harness.Process {
	p := harness.Start(s, harness.Command{Args: []string{"run", s.path}, Env: s.env})
	p.HTTPAddr = s.env["SNCONNECT_HTTP_ADDRESS"]
	return p
}

func (s statusPipeline) command(args ...string) harness.Command {
	return harness.Command{Args: append(args, s.path), Env: s.env}
}

func (s statusPipeline) report() (report status.Report) {
	require.NoError(s, json.Unmarshal([]byte(harness.MustRun(s, s.command("status", "--json"))), &report))
	return report
}

func TestStatusWithBoltAsksTheProcessAndOtherwiseTheFile(t *testing.T) {
	t.Parallel()
	r := newReadRig(t)
	r.in.Insert("incident", fake.Row{})
	r.in.SetAccess("sys_user", func(a *fake.Access) { a.Denied = true })
	s := newStatusPipeline(t, strings.Replace(readPipeline, "TABLES", "[{name: incident}, {name: sys_user}]", 1), r.env)
	assert.Regexp(t, `(?s)^No process is running.*incident +not started`, harness.MustRun(t, s.command("status")))

	p := s.start()
	awaitReport(p, "a row and a parked table", func(report status.Report) bool {
		return len(report.Tables) == 2 && report.Tables[0].Rows == 1 && report.Tables[0].Phase == "following" &&
			report.Tables[1].Phase == "parked"
	})
	assert.Regexp(t, `(?s)^Running as .*! sys_user \(changes\), since .*grant it a role.*sys_user +parked.*incident +following`,
		harness.MustRun(t, s.command("status")))
	elsewhere := harness.Run(t, s.with("SNCONNECT_HTTP_ADDRESS", harness.FreeAddr(t)).command("status"))
	assert.Equal(t, 1, elsewhere.Code)
	assert.Contains(t, elsewhere.Stderr, "held by another process")

	harness.MustRun(t, s.command("pause", "--table", "incident"))
	watch := harness.Start(t, s.command("status", "--watch", "--json"))
	watch.WaitForLog(`{"running":true,`)
	assert.Zero(t, p.Terminate())
	watch.WaitForLog(`{"running":false,`)
	assert.Zero(t, watch.Terminate())
	stopped := s.report().Tables[0]
	assert.Equal(t, "paused", stopped.Phase)
	assert.NotZero(t, stopped.Position)

	// The same tables, at the same address, with other checkpoints.
	awaitReport(s.with("DIR", t.TempDir()).start(), "the twin", func(report status.Report) bool { return len(report.Tables) == 2 })
	report := s.report()
	assert.False(t, report.Running)
	assert.Contains(t, strings.Join(report.Notes, ""), "runs another pipeline")
}

func TestStatusFindsReplicasThroughTheirCacheAlone(t *testing.T) {
	t.Parallel()
	instance, broker := fake.New(fake.Options{}), harness.FakeKafka(t)
	instance.Insert("incident", fake.Row{})
	instance.Insert("change_request", fake.Row{})
	instance.SetAccess("cmdb_ci", func(a *fake.Access) { a.Denied = true })
	s := newStatusPipeline(t, replicasPipeline(t, instance,
		fmt.Sprintf("%s, coordination: {seed_brokers: [%q], session_timeout: 6s}", replicasThreeTables, broker.Seeds()),
		"drop: {}", fmt.Sprintf("redpanda: {seed_brokers: [%q], topic: checkpoints}", broker.Seeds())), nil)
	first, second := s.with("SNCONNECT_HTTP_ADDRESS", harness.FreeAddr(t)).start(), s.with("SNCONNECT_HTTP_ADDRESS", harness.FreeAddr(t)).start()
	isSettled := func(report status.Report) bool {
		phases, owners := "", map[string]bool{}
		for _, table := range report.Tables {
			phases, owners[table.Owner] = phases+table.Phase+" ", true
		}
		return report.Running && phases == "following following parked " && len(owners) == 2 &&
			strings.Contains(report.Tables[2].Problems[0].Message, "grant it a role")
	}
	awaitReport(first, "every table", isSettled)
	awaitReport(second, "every table", isSettled)
	assert.True(t, isSettled(s.report()))

	assert.Zero(t, first.Terminate())
	assert.Zero(t, second.Terminate())
	assert.False(t, s.report().Running)
}

func TestThreeRefusedRowsAreRejectedWithoutARestart(t *testing.T) {
	r := newWriteRig(t)
	r.instance.SetAccess("incident", func(a *fake.Access) {
		a.WriteACL = func(attempt fake.Attempt) bool { return attempt.Row["short_description"] != "Pat's salary" }
	})
	const refused = `{"short_description": "Pat's salary"}`
	r.produce(refused, refused, refused)
	yaml := writeInput + writeOutput + `    table: incident
    error_output: dead
output_resources: [{label: dead, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: dead}}]
http: {cors: {enabled: true, allowed_origins: ['*']}}
`
	s := newStatusPipeline(t, yaml, r.env)
	p := s.start()
	awaitReport(p, "three held messages", func(report status.Report) bool {
		return len(report.Outputs) == 1 && len(report.Outputs[0].Held) == 1 && report.Outputs[0].Held[0].Messages == 3 &&
			strings.Contains(report.Outputs[0].Held[0].Message, "--reject-held")
	})
	printed := harness.MustRun(t, s.command("status"))
	assert.Contains(t, printed, "output holds 3 messages for incident")
	assert.NotContains(t, printed, "salary")

	request, err := http.NewRequest(http.MethodPost, "http://"+p.HTTPAddr+"/servicenow/reject-held", nil)
	require.NoError(t, err)
	request.Header.Set("Origin", "http://other.example")
	answer, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, answer.Body.Close())
	assert.Equal(t, http.StatusForbidden, answer.StatusCode)
	other := s
	other.path = harness.WriteFile(t, "other.yaml", strings.Replace(yaml, "topics: [in]", "topics: [other]", 1))
	assert.Contains(t, harness.Run(t, other.command("resume", "--reject-held")).Stderr, "runs another pipeline")

	assert.Contains(t, harness.MustRun(t, s.command("resume", "--reject-held")), "Rejected 3 held messages")
	for _, report := range r.reports(p, "dead", 3) {
		assert.Equal(t, "rejected", report.Outcome)
	}
	r.produce(`{"short_description": "fine"}`)
	awaitReport(p, "the next write", func(report status.Report) bool {
		return maps.Equal(report.Outputs[0].Writes, map[string]int64{"rejected": 3, "created": 1}) && len(report.Outputs[0].Held) == 0
	})
}
