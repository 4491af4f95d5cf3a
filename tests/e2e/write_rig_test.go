package e2e

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// writeRig is an instance and a broker with the topics in, ok and dead.
type writeRig struct {
	*testing.T
	instance *fake.Instance
	broker   harness.FakeBroker
	env      harness.Env
}

func newWriteRig(t *testing.T) *writeRig {
	t.Parallel()
	r := &writeRig{T: t, instance: fake.New(fake.Options{}), broker: harness.FakeKafka(t)}
	server := r.instance.Serve()
	t.Cleanup(server.Close)
	for _, topic := range []string{"in", "ok", "dead"} {
		r.broker.CreateTopic(t, topic, 1)
	}
	r.env = harness.Env{
		"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password,
		"KAFKA_BROKERS": r.broker.Seeds(), "KAFKA_TOPIC": "in", "KAFKA_SUCCESS_TOPIC": "ok", "KAFKA_DEAD_LETTER_TOPIC": "dead",
	}
	return r
}

func (r *writeRig) startFile(dir, name string, more harness.Env) *harness.Process {
	env := maps.Clone(r.env)
	maps.Copy(env, more)
	return harness.StartPipelineFile(r.T, harness.RepoPath(r.T, dir, name), env)
}

func (r *writeRig) produce(values ...string) {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Value: []byte(value)})
	}
	r.broker.Produce(r.T, "in", records...)
}

// writeReport spells out the report's names, so that a change to one fails here.
type writeReport struct {
	Operation     string   `json:"operation"`
	Outcome       string   `json:"outcome"`
	Table         string   `json:"table"`
	SysID         string   `json:"sys_id"`
	Number        string   `json:"number"`
	Status        int      `json:"status"`
	Attempts      int      `json:"attempts"`
	DroppedFields []string `json:"dropped_fields"`
	Unresolved    []string `json:"unresolved_references"`
	ModCount      *int     `json:"sys_mod_count"`
	UpdatedOn     string   `json:"sys_updated_on"`
	Class         string   `json:"class"`
	Error         string   `json:"error"`
	Message       string   `json:"message"`
	Detail        string   `json:"detail"`
	Source        struct {
		Topic     string `json:"topic"`
		Partition int    `json:"partition"`
		Offset    int    `json:"offset"`
	} `json:"source"`
	RequestBody map[string]string `json:"request_body"`
	Original    *struct {
		Body     string            `json:"body"`
		Metadata map[string]string `json:"metadata"`
	} `json:"original"`
}

func (r *writeRig) records(p *harness.Process, topic string, n int) []*kgo.Record {
	p.WaitUntil("records in "+topic, func() bool { return r.broker.Count(r.T, topic) >= n })
	return r.broker.ReadAll(r.T, topic)
}

func (r *writeRig) reports(p *harness.Process, topic string, n int) (reports []writeReport) {
	for _, record := range r.records(p, topic, n) {
		var report writeReport
		require.NoError(r, json.Unmarshal(record.Value, &report))
		reports = append(reports, report)
	}
	return reports
}

// writeInput and writeOutput are the start of a pipeline; settings for the output follow at four spaces.
const (
	writeInput = `
input:
  kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topics: [in], consumer_group: g, instance_id: i}
`
	writeOutput = `
output:
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
`
	writeFallback = writeInput + `
shutdown_timeout: 1s
output:
  fallback:
    - servicenow_table:
        url: '${SERVICENOW_URL}'
        auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
        retry: {initial_interval: 10ms, max_interval: 100ms}
        table: incident
    - kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: dead}
      processors:
        - mapping: 'root = {"error": @fallback_error, "source": {"offset": @kafka_offset}}'
`
)
