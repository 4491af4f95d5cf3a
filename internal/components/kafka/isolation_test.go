package kafka

import (
	"crypto/rand"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/snconnect/snconnect/tests/harness"
)

const keepPartitions = "topic: 'to.${! @kafka_topic }', partitioner: manual, partition: '${! @kafka_partition }', " +
	"allow_auto_topic_creation: false, max_in_flight: 2"

// awaitNumbered waits until each partition holds the values from 0 on, once and in order.
func awaitNumbered(t *testing.T, b harness.FakeBroker, topic string, partitions int32, each int) {
	t.Helper()
	harness.Eventually(t, "the copy in "+topic, func() bool {
		total := 0
		for _, p := range b.Cluster.PartitionInfos(topic) {
			total += int(p.HighWatermark)
		}
		return total >= int(partitions)*each
	})
	got := map[int32][]*kgo.Record{}
	for _, r := range b.ReadAll(t, topic) {
		got[r.Partition] = append(got[r.Partition], r)
	}
	for id := range partitions {
		assert.Equal(t, values(numbered(id, 0, each)), values(got[id]), "%s partition %d", topic, id)
	}
}

func TestTopicsThatCannotBeWrittenHoldUpNoOtherAndAreMendedOneByOne(t *testing.T) {
	t.Parallel()
	const partitions, each = 6, 3
	b := harness.FakeKafka(t, kfake.SeedTopics(partitions, "missing", "narrow", "denied", "large", "good", "to.denied", "to.good"),
		kfake.SeedTopics(1, "to.narrow"))
	b.CreateTopic(t, "to.large", partitions, "max.message.bytes=1000")
	denial := b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "to.denied", Err: kerr.TopicAuthorizationFailed, Count: -1})
	fill := func(topic string, headerBytes int) {
		var records []*kgo.Record
		for id := range int32(partitions) {
			records = append(records, numbered(id, 0, each)...)
		}
		for _, r := range records {
			r.Headers = []kgo.RecordHeader{{Key: "padding", Value: make([]byte, headerBytes)}}
			_, _ = rand.Read(r.Headers[0].Value)
		}
		b.Produce(t, topic, records...)
	}
	for topic, headerBytes := range map[string]int{"missing": 0, "narrow": 0, "denied": 0, "large": 2000} {
		fill(topic, headerBytes)
	}
	s := run(t, component(b, "topics: [missing, narrow, denied, large, good], consumer_group: g, stall_after: 1s, %s", quick),
		component(b, "%s, copy_headers: true", keepPartitions), nil)
	s.waitForLog("holding messages for Kafka")
	fill("good", 0)
	awaitNumbered(t, b, "to.good", partitions, each)

	denial.Remove()
	awaitNumbered(t, b, "to.denied", partitions, each)
	_, err := b.Admin(t).UpdatePartitions(t.Context(), partitions, "to.narrow")
	require.NoError(t, err)
	awaitNumbered(t, b, "to.narrow", partitions, each)
	_, err = b.Admin(t).AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("100000")}}, "to.large")
	require.NoError(t, err)
	awaitNumbered(t, b, "to.large", partitions, each)
	b.CreateTopic(t, "to.missing", partitions)
	awaitNumbered(t, b, "to.missing", partitions, each)
}

func TestBacklogOfATopicThatCannotBeWrittenLeavesRoomForOthers(t *testing.T) {
	t.Parallel()
	const partitions, each, size = 12, 16, 500_000 // half as much again as a consumer buffers
	b := harness.FakeKafka(t, kfake.SeedTopics(partitions, "stuck"), kfake.SeedTopics(1, "good", "to.good"))
	for id := range int32(partitions) {
		records := numbered(id, 0, each)
		for _, r := range records {
			r.Key = make([]byte, size) // which the output leaves out
		}
		b.Produce(t, "stuck", records...)
	}
	s := run(t, component(b, "topics: [stuck, good], consumer_group: g, partition_buffer_bytes: 20MB, %s", quick),
		component(b, "%s", keepPartitions), nil)
	s.waitForLog("create the topic")
	for round := range 2 { // The first may come with the fetch that fills the buffer.
		b.Produce(t, "good", numbered(0, round, round+1)...)
		awaitNumbered(t, b, "to.good", 1, round+1)
	}
	assert.LessOrEqual(t, committed(t, b, "g", "stuck", 0), int64(0))

	b.CreateTopic(t, "to.stuck", partitions)
	awaitNumbered(t, b, "to.stuck", partitions, each)
}

func TestLargeRecordThatCannotBeWrittenHoldsUpNoOtherTopicsLargeRecord(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "stuck", "good", "to.stuck", "to.good"))
	outage := b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "to.stuck", Err: kerr.NotEnoughReplicas, Count: -1})
	large := func() *kgo.Record { return kgo.StringRecord(fmt.Sprintf("%900d", 1)) }
	b.Produce(t, "stuck", large())
	run(t, component(b, "topics: [stuck, good], %s", quick), component(b, "%s, max_message_bytes: 1000B", keepPartitions), nil)
	harness.Eventually(t, "a refused write", func() bool { return outage.Hits() > 0 })
	b.Produce(t, "good", large())
	b.WaitForRecords(t, "to.good", 1)
}
