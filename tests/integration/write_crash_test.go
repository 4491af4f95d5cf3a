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

const writeCrashPipeline = `
input:
  kafka_franz:
    seed_brokers: ['${KAFKA_BROKERS}']
    topics: ['${TOPIC}']
    consumer_group: '${TOPIC}'
    instance_id: writer
    commit_period: 200ms
output:
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
    retry: {initial_interval: 20ms, max_interval: 200ms}
    table: incident
    batch_api: ${BATCH_API}
    error_output: dead
output_resources:
  - label: dead
    kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: '${DEAD_TOPIC}'}
`

func TestCreatesHappenOnceThroughLostAnswersAndKills(t *testing.T) {
	const records, kills, partitions = 10_000, 5, 2
	for _, batchAPI := range []bool{false, true} {
		t.Run(fmt.Sprint("batch_api=", batchAPI), func(t *testing.T) {
			t.Parallel()
			broker := harness.RealKafka(t)
			topic, dead := broker.NewTopic(t, partitions), broker.NewTopic(t, 1)
			alerts := make([]*kgo.Record, records)
			for i := range alerts {
				alerts[i] = &kgo.Record{Partition: int32(i % partitions), Value: fmt.Appendf(nil, `{"short_description":"alert %d"}`, i)}
			}
			broker.Produce(t, topic, alerts...)

			instance := fake.New(fake.Options{CountersOnly: true})
			// Silence would only add waiting here; the simulation has it, on virtual time.
			lost := slices.DeleteFunc(fake.LostAnswers(), func(f fake.Fault) bool { return f.Kind == fake.Timeout || f.Kind == fake.StalledBody })
			wholeWrite := func(req fake.Request) bool { return req.IsBatch() || (req.IsWrite() && !req.InBatch) }
			instance.SetFaults(fake.When(wholeWrite, fake.Sometimes(1, 0.1, lost...)))
			server := instance.Serve()
			t.Cleanup(server.Close)
			env := harness.Env{
				"KAFKA_BROKERS": broker.Seeds(), "TOPIC": topic, "DEAD_TOPIC": dead, "BATCH_API": fmt.Sprint(batchAPI),
				"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password,
			}

			for kill := 1; kill <= kills; kill++ {
				p := harness.StartPipeline(t, writeCrashPipeline, env)
				written := instance.Stats().Writes
				p.WaitUntil("more rows", func() bool { return instance.Stats().Writes >= written+records/20 })
				p.Kill()
				require.Less(t, instance.Stats().Writes, records, "the kill came after the last write")
			}
			p := harness.StartPipeline(t, writeCrashPipeline, env)
			admin := broker.Admin(t)
			p.WaitUntil("every offset to be committed", func() bool {
				offsets, _ := admin.FetchOffsets(t.Context(), topic) // none, if it fails
				var committed int64
				for _, offset := range offsets[topic] {
					committed += offset.At
				}
				return committed == records
			})

			distinct := map[string]bool{}
			for _, row := range instance.Rows("incident") {
				distinct[row["short_description"]] = true
			}
			assert.Equal(t, records, instance.Count("incident"))
			assert.Equal(t, records, len(distinct))
			assert.Zero(t, broker.Count(t, dead))
			assert.NotZero(t, instance.Stats().Faults)
			t.Logf("%d answers were lost, of %d requests", instance.Stats().Faults, instance.Stats().Requests)
		})
	}
}
