//go:build integration

package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const crashPipeline = `
input:
  kafka_franz:
    seed_brokers: ['${KAFKA_BROKERS}']
    topics: ['${TOPIC}']
    consumer_group: '${TOPIC}'
    instance_id: writer
    commit_period: 200ms
output:
  %s:
    url: '${SERVICENOW_URL}'
    auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
    retry: {initial_interval: 20ms, max_interval: 200ms}
    error_output: dead
output_resources:
  - label: dead
    kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: '${DEAD_TOPIC}'}
`

// crashRun writes records from real Kafka through an output, while a tenth of the answers are lost and the process is killed.
type crashRun struct {
	instance *fake.Instance
	output   string
	// settings are further fields of the output, as name=value.
	settings []string
	records  []*kgo.Record
	// progress counts what the instance has stored, which ends at total.
	progress func() int
	total    int
}

// run returns once every record is committed, and none dead-lettered. The caller then looks at the instance.
func (c crashRun) run(t *testing.T) {
	const kills, partitions = 5, 2
	broker := harness.RealKafka(t)
	topic, dead := broker.NewTopic(t, partitions), broker.NewTopic(t, 1)
	for i, record := range c.records {
		record.Partition = int32(i % partitions)
	}
	broker.Produce(t, topic, c.records...)

	// Silence would only add waiting here; the simulation has it, on virtual time.
	lost := slices.DeleteFunc(fake.LostAnswers(), func(f fake.Fault) bool { return f.Kind == fake.Timeout || f.Kind == fake.StalledBody })
	wholeWrite := func(req fake.Request) bool { return req.IsBatch() || (req.IsWrite() && !req.InBatch) }
	c.instance.SetFaults(fake.When(wholeWrite, fake.Sometimes(1, 0.1, lost...)))
	server := c.instance.Serve()
	t.Cleanup(server.Close)
	env := harness.Env{
		"KAFKA_BROKERS": broker.Seeds(), "TOPIC": topic, "DEAD_TOPIC": dead,
		"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password,
	}
	var flags []string
	for _, setting := range c.settings {
		flags = append(flags, "--set", "output."+c.output+"."+setting)
	}
	start := func() *harness.Process {
		return harness.StartPipeline(t, fmt.Sprintf(crashPipeline, c.output), env, flags...)
	}

	for range kills {
		p, before := start(), c.progress()
		p.WaitUntil("more writes", func() bool { return c.progress() >= before+c.total/20 })
		p.Kill()
		require.Less(t, c.progress(), c.total, "the kill came after the last write")
	}
	p, admin := start(), broker.Admin(t)
	committed := func() (sum int) {
		offsets, _ := admin.FetchOffsets(t.Context(), topic) // none, if it fails
		for _, offset := range offsets[topic] {
			sum += int(offset.At)
		}
		return sum
	}
	// Each wait has a time limit, and a run at full size takes longer than one.
	for done := committed(); done < len(c.records); done = committed() {
		p.WaitUntil("more offsets to be committed", func() bool { return committed() > done })
	}

	stats := c.instance.Stats()
	assert.Zero(t, broker.Count(t, dead))
	assert.NotZero(t, stats.Faults)
	t.Logf("%d answers were lost, of %d requests", stats.Faults, stats.Requests)
}
