package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const (
	verifyTopic   = "sn.incident"
	verifyHeaders = `metadata: {include_patterns: ['^(table|operation|servicenow_.+)$']}`
	verifyKeyed   = `topic: 'sn.${! @table }', key: '${! @servicenow_sys_id }'`
)

// scansTheLastRange tells the request of `verify` that finds the greatest ids. The other ranges are read beside it, in any order.
func scansTheLastRange(req fake.Request) bool { return strings.Contains(req.Query, "sys_id>e") }

// commandRig is an instance, a broker and a pipeline between them, for the commands that inspect one.
type commandRig struct {
	t        *testing.T
	instance *fake.Instance
	kafka    harness.FakeBroker
	ids      []string
	env      harness.Env
	path     string
}

// commandPipeline holds the parts of the rig's pipeline that a test may set, in YAML's flow style.
type commandPipeline struct {
	table, moreTables, processors string
	// input is one more line of the input's fields.
	input string
	// kafka holds the Kafka output's fields, and output replaces that output.
	kafka, output string
	cache, extra  string
}

func newCommandRig(t *testing.T, rows int, p commandPipeline) *commandRig {
	t.Parallel()
	r := &commandRig{t: t, instance: fake.New(fake.Options{Seed: 1}), kafka: harness.FakeKafka(t)}
	r.ids = r.instance.Seed("incident", fake.Seeding{Rows: rows})
	server := r.instance.Serve()
	t.Cleanup(server.Close)
	r.env = harness.Env{"URL": server.URL, "PASSWORD": fake.Password, "BROKERS": r.kafka.Seeds(), "STATE": t.TempDir()}
	r.env["HTTP_ADDRESS"] = harness.FreeAddr(t)
	r.configure(p)
	return r
}

func (r *commandRig) configure(p commandPipeline) {
	kafka := fmt.Sprintf(`{kafka_franz: {seed_brokers: ['${BROKERS}'], %s}}`, cmp.Or(p.kafka, verifyKeyed+", "+verifyHeaders))
	r.path = harness.WriteFile(r.t, "pipeline.yaml", fmt.Sprintf(`
http:
  enabled: ${HTTP:false}
  address: '${HTTP_ADDRESS}'
input:
  servicenow_table:
    url: ${URL}
    auth: {username: kafka, password: '${PASSWORD}'}
    retry: {max_attempts: 3, initial_interval: 10ms}
    tables: [{name: incident, %s}, %s]
    page_size: 20
    poll_interval: ${POLL:1s}
    %s
    checkpoint_cache: cursors
    stop_when_caught_up: ${EXPORT:false}
pipeline: {processors: [%s]}
output: %s
cache_resources: [{label: cursors, %s}]
%s
`, p.table, p.moreTables, p.input, p.processors, cmp.Or(p.output, kafka), cmp.Or(p.cache, `bolt: {path: '${STATE}/cursors.db'}`), p.extra))
}

// export runs the pipeline until it has caught up.
func (r *commandRig) export() {
	r.t.Helper()
	r.env["EXPORT"] = "true"
	defer delete(r.env, "EXPORT")
	r.expect(0, "run", r.path)
}

// follow starts the pipeline and waits for its first copy of the table.
func (r *commandRig) follow() *harness.Process {
	reader := harness.Start(r.t, harness.Command{Args: []string{"run", r.path}, Env: r.env})
	reader.WaitUntil("the backfill", func() bool { return r.kafka.Count(r.t, verifyTopic) >= len(r.ids) })
	return reader
}

func (r *commandRig) expect(code int, args ...string) harness.Result {
	r.t.Helper()
	result := harness.Run(r.t, harness.Command{Args: args, Env: r.env})
	require.Equal(r.t, code, result.Code, result.Output)
	return result
}

type verifyEvidence struct {
	Verdict string
	Tables  []struct {
		Counts                                   map[string]int
		Missing, Stale, Ghost, Unknown, Archived []string
		InstanceSHA256                           string `json:"instance_sha256"`
		TopicSHA256                              string `json:"topic_sha256"`
	}
	Unrepaired []string
	output     string
}

// verify does not wait for a reader, unless a later --wait says so.
func (r *commandRig) verify(code int, flags ...string) verifyEvidence {
	r.t.Helper()
	path := filepath.Join(r.t.TempDir(), "evidence.json")
	result := r.expect(code, append([]string{"verify", "--wait", "0s", r.path, "--evidence", path}, flags...)...)
	data, err := os.ReadFile(path)
	require.NoError(r.t, err)
	evidence := verifyEvidence{output: result.Output}
	require.NoError(r.t, json.Unmarshal(data, &evidence))
	return evidence
}

// verifyLongAgo backdates a change beyond what a reader looks at again.
func verifyLongAgo() fake.ChangeOption { return fake.At(time.Now().Add(-time.Hour)) }

// damage changes the instance in the three ways that a reader cannot see, and returns the rows.
func (r *commandRig) damage() (missing, stale, ghost string) {
	longAgo := verifyLongAgo()
	missing = r.instance.Insert("incident", fake.Row{"short_description": "Backdated", "number": "INC9"}, longAgo)
	r.instance.Update("incident", r.ids[3], fake.Row{"short_description": "Backdated too"}, longAgo)
	r.instance.Delete("incident", r.ids[5], fake.Unaudited())
	return missing, r.ids[3], r.ids[5]
}

func (r *commandRig) produce(records ...*kgo.Record) { r.kafka.Produce(r.t, verifyTopic, records...) }
