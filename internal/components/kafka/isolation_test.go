package kafka

import (
	"crypto/rand"
	"fmt"
	"sync/atomic"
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
	denial := refuseWrites(b, "to.denied", kerr.TopicAuthorizationFailed)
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
	outage := refuseWrites(b, "to.stuck", kerr.NotEnoughReplicas)
	large := func() *kgo.Record { return kgo.StringRecord(fmt.Sprintf("%900d", 1)) }
	b.Produce(t, "stuck", large())
	run(t, component(b, "topics: [stuck, good], %s", quick), component(b, "%s, max_message_bytes: 1000B", keepPartitions), nil)
	harness.Eventually(t, "a refused write", func() bool { return outage.Hits() > 0 })
	b.Produce(t, "good", large())
	b.WaitForRecords(t, "to.good", 1)
}

func TestTopicThatCannotBeWrittenIsLeftToItsNextOwner(t *testing.T) {
	t.Parallel()
	const partitions, each = 8, 3 // so that batches which wait for a turn change hands too
	b := harness.FakeKafka(t, kfake.SeedTopics(partitions, "stuck", "to.stuck"), kfake.SeedTopics(1, "good", "to.good"))
	denial := refuseWrites(b, "to.stuck", kerr.TopicAuthorizationFailed)
	for id := range int32(partitions) {
		b.Produce(t, "stuck", numbered(id, 0, each)...)
	}
	b.Produce(t, "good", numbered(0, 0, each)...)
	producers := countProducers(b)
	// A rebalance that waited for a held batch would outlast the test.
	input := component(b, "topics: [stuck, good], consumer_group: g, on_handover: give_back, rebalance_timeout: 10m, %s", quick)
	first := run(t, input, component(b, "%s", keepPartitions), nil)
	harness.Eventually(t, "refused writes", func() bool { return denial.Hits() > 2 })
	run(t, input, component(b, "%s", keepPartitions), nil)
	harness.Eventually(t, "the second member to write", func() bool { return producers.Load() == 2 })
	awaitNumbered(t, b, "to.good", 1, each)

	first.stop()
	denial.Remove()
	awaitNumbered(t, b, "to.stuck", partitions, each)
}

func TestBatchMergedFromSeveralPartitionsIsNotAcknowledgedUnwritten(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(2, "in"), kfake.SeedTopics(1, "out"))
	denial := refuseWrites(b, "out", kerr.TopicAuthorizationFailed)
	b.Produce(t, "in", append(numbered(0, 0, 1), numbered(1, 1, 2)...)...)
	s := run(t, component(b, member), component(b, "topic: out, batching: {count: 2, period: 1h, processors: [archive: {format: lines}]}"), nil)
	harness.Eventually(t, "a refused write", func() bool { return denial.Hits() > 0 })
	s.stopWithin = harness.Patience
	go s.stop()
	before := denial.Hits()
	harness.Eventually(t, "attempts during the stop", func() bool { return denial.Hits() > before+2 })
	denial.Remove()
	assert.Len(t, b.WaitForRecords(t, "out", 1)[0].Value, len("0\n1"))
}

// A new client would fail the other topics' writes in flight, and repeat them.
func TestRefusalOfOneTopicKeepsTheClientOfAll(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "stuck", "to.stuck"))
	refusal := refuseWrites(b, "to.stuck", kerr.PolicyViolation)
	b.Produce(t, "stuck", numbered(0, 0, 1)...)
	producers := countProducers(b)
	run(t, component(b, "topics: [stuck], %s", quick), component(b, "%s", keepPartitions), nil)
	harness.Eventually(t, "refused writes", func() bool { return refusal.Hits() > 2 })
	refusal.Remove()
	b.WaitForRecords(t, "to.stuck", 1)
	assert.EqualValues(t, 1, producers.Load())
}

func refuseWrites(b harness.FakeBroker, topic string, err *kerr.Error) *kfake.FaultHandle {
	return b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: topic, Err: err, Count: -1})
}

// countProducers counts the clients that begin to write from now on.
func countProducers(b harness.FakeBroker) *atomic.Int32 {
	var count atomic.Int32
	b.Cluster.ControlKey(int16(kmsg.InitProducerID), func(kmsg.Request) (kmsg.Response, error, bool) {
		count.Add(1)
		return nil, nil, false
	})
	return &count
}
