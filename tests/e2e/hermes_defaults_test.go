package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/tests/harness"
)

// fromHermesTo runs the shortest pipeline that a user could write, with the given fields on its output.
func (r *hermesRig) fromHermesTo(fields string) *harness.Process {
	return harness.StartPipeline(r.t, `
input:
  servicenow_hermes:
    instance: acme
    host: ${HERMES_HOST}
    cluster_1: {ports: '${HERMES_PORTS_1}'}
    cluster_2: {ports: '${HERMES_PORTS_2}'}
    keystore: {path: '${HERMES_KEYSTORE}', password: '${HERMES_PASSWORD}'}
    truststore: {path: '${HERMES_TRUSTSTORE}'}
    topics: [events]
    consumer_group: g
output:
  kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: events, `+fields+`}
`, r.env)
}

func TestHermesRecordsReachKafkaUnchangedByDefault(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	log := r.write(1, 0, fakehermes.LargeRecord+10)
	r.fromHermesTo("create_topics: {enabled: true}").WaitUntil("the records", func() bool { return r.count(0) >= len(log) })

	copies := r.kafka.ReadAll(t, hermesTopic)
	source := map[int64]int32{}
	for _, record := range log {
		source[record.Timestamp.UnixMilli()] = record.Partition
	}
	// The key decides the partition, so each record is expected where it went; one without a key must not have moved.
	for _, got := range copies {
		stamp := got.Timestamp.UnixMilli()
		if got.Key == nil {
			assert.Equal(t, source[stamp], got.Partition)
		}
		source[stamp] = got.Partition
	}
	logs := make([][]*kgo.Record, hermesPartitions)
	for _, record := range log {
		logs[record.Partition] = append(logs[record.Partition], record)
		record.Partition = source[record.Timestamp.UnixMilli()]
	}
	_, err := fakehermes.Compare(logs, copies, "")
	assert.NoError(t, err)
}

func TestHermesRecordsGiveWayToTheOutputsOwnSettings(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	r.createOnKafka()
	sample := r.write(1, 6, 7)[0] // it has a key and headers
	r.fromHermesTo("key: '', timestamp_ms: '', metadata: {include_prefixes: [hermes_cluster]}")
	got := r.kafka.WaitForRecords(t, hermesTopic, 1)[0]
	assert.Nil(t, got.Key)
	assert.Equal(t, []kgo.RecordHeader{{Key: "hermes_cluster", Value: []byte("1")}}, got.Headers)
	assert.True(t, got.Timestamp.After(sample.Timestamp))
}
