package released

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const export = `
http: {enabled: false}
input:
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
    tables: [{name: incident, deletes: tombstone, query: '${SERVICENOW_QUERY:}', on_filter_exit: ignore}]
    poll_interval: 200ms
    stop_when_caught_up: true
    checkpoint_cache: cursors
output:
  kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: incidents, key: '${! @servicenow_sys_id }'}
cache_resources: [{label: cursors, bolt: {path: '${STATE}/cursors.db'}}]
`

// addEvidence adds the values that an auditor compares between two runs of verify.
func (f facts) addEvidence(t *testing.T, name, text string) {
	var evidence struct {
		Format  int
		Verdict string
		Tables  []map[string]json.RawMessage
	}
	require.NoError(t, json.Unmarshal([]byte(text), &evidence))
	f.add(name+" json.format", "value %d", evidence.Format)
	f.add(name+" json.verdict", "value %s", evidence.Verdict)
	for _, table := range evidence.Tables {
		for _, key := range []string{"instance_sha256", "topic_sha256"} {
			f.add(name+" json.tables[]."+key, "value %s", table[key])
		}
	}
}

func TestJSONAndExitCodesOfCommands(t *testing.T) {
	t.Parallel()
	observeKept(t, "json.txt", observeJSON)
}

func observeJSON(t *testing.T, today facts) {
	instance, env := serveInstance(t)
	broker := harness.FakeKafka(t)
	broker.CreateTopic(t, "incidents", 1)
	env["KAFKA_BROKERS"], env["STATE"] = broker.Seeds(), t.TempDir()
	pipeline := harness.WriteFile(t, "pipeline.yaml", export)
	insert := func(id string) {
		instance.Insert("incident", fake.Row{"sys_id": id, "sys_updated_on": "2024-05-01 09:30:00"})
	}

	run := func(name string, args ...string) string {
		result := harness.Run(t, harness.Command{Args: append(args, pipeline), Env: env})
		var printed any
		require.NoError(t, json.Unmarshal([]byte(result.Stdout), &printed), "%s printed %s", name, result.Output)
		today.add(name, "exit code %d", result.Code)
		today.addJSON(name+" json", printed)
		return result.Stdout
	}
	verify := func(name string, flags ...string) {
		today.addEvidence(t, name, run(name, append([]string{"verify", "--wait", "1ms", "--evidence", "-"}, flags...)...))
	}

	insert("equal")
	insert("stale")
	run("check", "check", "--json")
	snconnect(t, env, "run", pipeline)
	run("checkpoint show", "checkpoint", "show", "--json")

	insert("missing")
	dump := harness.WriteFile(t, "dump.tsv", "equal\t2024-05-01 09:30:00\nstale\t2024-04-01 00:00:00\nghost\t2024-04-01 00:00:00\n")
	verify("verify --dump", "--dump", dump, "--since", "2024-01-01", "--until", "2024-12-31", "--ghosts", "all")
	verify("verify --repair", "--repair", "--yes")

	snconnect(t, env, "checkpoint", "reset", "--to", "2024-01-01", pipeline)
	env["SERVICENOW_QUERY"] = "active=true"
	run("checkpoint show with a problem", "checkpoint", "show", "--json")
}
