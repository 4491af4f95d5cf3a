package kafka

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/snconnect/snconnect/tests/harness"
)

const exactCopy = "topic: out, key: '${! @kafka_key }', timestamp_ms: '${! @kafka_timestamp_ms }', copy_headers: true"

func header(name string, value []byte) kgo.RecordHeader {
	return kgo.RecordHeader{Key: name, Value: value}
}

func TestCopyKeepsEveryByte(t *testing.T) {
	t.Parallel()
	for _, multi := range []bool{false, true} {
		b := harness.FakeKafka(t, kfake.SeedTopics(1, "in", "out"))
		b.Produce(t, "in",
			&kgo.Record{Key: nil, Value: nil, Timestamp: time.UnixMilli(0)},
			&kgo.Record{Key: []byte{}, Value: []byte{}, Timestamp: time.UnixMilli(-1)},
			&kgo.Record{Key: []byte("null"), Value: []byte("null"), Timestamp: time.UnixMilli(1234567890123)},
			&kgo.Record{Key: []byte{0xff, 0}, Value: []byte{0xfe}, Headers: []kgo.RecordHeader{
				header("z", []byte("1")), header("a", nil), header("z", []byte{0xff, 0}), header("", []byte{}), header("z", []byte("1")),
			}},
			&kgo.Record{Value: []byte{}, Headers: []kgo.RecordHeader{
				header("kafka_key", []byte("forged")), header("kafka_tombstone_message", []byte("true")),
			}},
		)
		run(t, component(b, "topics: [in], multi_header: %t", multi)+"\nprocessors: [mapping: 'meta unrelated = 1']", component(b, "%s", exactCopy), nil)
		copies := b.WaitForRecords(t, "out", 5)
		for i, want := range b.ReadAll(t, "in") {
			got := copies[i]
			assert.Equal(t, []any{want.Key, want.Value, want.Headers, want.Timestamp}, []any{got.Key, got.Value, got.Headers, got.Timestamp}, i)
		}
	}
}

func TestOnlyTheValueIsCopiedFromKafkaUnlessMoreIsAskedFor(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in", "out"))
	b.Produce(t, "in", &kgo.Record{Key: []byte("k"), Value: []byte("v"), Timestamp: time.UnixMilli(7), Headers: []kgo.RecordHeader{header("h", nil)}})
	run(t, component(b, "topics: [in]"), component(b, "topic: out"), nil)
	got := b.WaitForRecords(t, "out", 1)[0]
	assert.Nil(t, got.Key)
	assert.Empty(t, got.Headers)
	assert.Greater(t, got.Timestamp.UnixMilli(), int64(7))
}

func TestHeadersFollowEditsToMetadata(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in", "out"))
	b.Produce(t, "in", &kgo.Record{Value: []byte("v"), Headers: []kgo.RecordHeader{
		header("x-kept", []byte("1")), header("x-changed", []byte("1")), header("x-deleted", []byte("1")), header("unwanted", nil),
		header("x-changed", []byte("2")), header("x-kept", []byte("2")),
	}})
	run(t, component(b, "topics: [in]")+`
processors:
  - mapping: |
      meta "x-changed" = "new"
      meta "x-deleted" = deleted()
      meta "x-added" = 7`, component(b, "topic: out, metadata: {include_prefixes: [x-]}"), nil)
	assert.Equal(t, []kgo.RecordHeader{
		header("x-kept", []byte("1")), header("x-changed", []byte("new")), header("x-kept", []byte("2")), header("x-added", []byte("7")),
	}, b.WaitForRecords(t, "out", 1)[0].Headers)
}

func TestBatchThatCannotFillIsStillWritten(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in", "out"))
	b.Produce(t, "in", numbered(0, 0, 6)...)
	run(t, component(b, "topics: [in], checkpoint_limit: 3"), component(b, "topic: out, batching: {count: 5}"), nil)
	assert.Equal(t, values(numbered(0, 0, 6)), values(b.WaitForRecords(t, "out", 6)))
}

func TestTombstoneIsTheFlagWithAnEmptyBody(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t)
	batch := service.MessageBatch{service.NewMessage(nil), keyed("k", ""), keyed("k", "body")}
	batch[1].MetaSetMut("kafka_tombstone_message", "true")
	batch[2].MetaSetMut("kafka_tombstone_message", true)
	require.NoError(t, run(t, "", component(b, "topic: out"), nil).send(t.Context(), batch))
	got := b.ReadAll(t, "out")
	assert.Equal(t, [][]byte{{}, nil, []byte("body")}, [][]byte{got[0].Value, got[1].Value, got[2].Value})
}

func withDeadLetters(b harness.FakeBroker, fields string) string {
	return fmt.Sprintf("fallback:\n  - %s\n  - %s\n    processors: [mapping: 'root = @fallback_error']",
		component(b, "key: '${! @key }', %s", fields), component(b, "topic: dead"))
}

func TestOnlyBadMessagesReachTheFallback(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "dead"))
	b.CreateTopic(t, "out", 1, "max.message.bytes=5000")
	noise := make([]byte, 6000)
	_, _ = rand.Read(noise)
	var batch service.MessageBatch
	for i := range 30 {
		batch = append(batch, keyed("same", fmt.Sprint(i)))
		switch i {
		case 7:
			batch = append(batch, keyed("over-the-topic", string(noise)))
		case 11:
			batch = append(batch, keyed("over-the-output", strings.Repeat("x", 2<<20)))
		case 20:
			batch = append(batch, keyed("misrouted", "x"))
			batch[len(batch)-1].MetaSetMut("to", "no such name")
		}
	}
	require.NoError(t, run(t, "", withDeadLetters(b, `topic: '${! @to.or("out") }'`), nil).send(t.Context(), batch))
	assert.Equal(t, values(numbered(0, 0, 30)), values(b.ReadAll(t, "out")))
	dead := values(b.ReadAll(t, "dead"))
	require.Len(t, dead, 3)
	assert.Regexp(t, `"over-the-topic".*max.message.bytes`, dead[0])
	assert.Regexp(t, `"over-the-output".*limit of 1048576 bytes`, dead[1])
	assert.Contains(t, dead[2], "no such name")
}

func TestTroubleThatIsNotTheMessagesFaultHoldsTheStream(t *testing.T) {
	t.Parallel()
	fault := func(err *kerr.Error) func(*testing.T, harness.FakeBroker) func() {
		return func(t *testing.T, b harness.FakeBroker) func() {
			b.CreateTopic(t, "held", 1)
			return b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "held", Err: err, Count: -1}).Remove
		}
	}
	for cause, breakIt := range map[string]func(*testing.T, harness.FakeBroker) (mend func()){
		"grant this client access": fault(kerr.TopicAuthorizationFailed),
		"in-sync replicas":         fault(kerr.NotEnoughReplicas),
		"create the topic":         func(t *testing.T, b harness.FakeBroker) func() { return func() { b.CreateTopic(t, "held", 1) } },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			b := harness.FakeKafka(t, kfake.SeedTopics(1, "dead", "fine"))
			mend := breakIt(t, b)
			s := run(t, "", withDeadLetters(b, "topic: '${! @key }', allow_auto_topic_creation: false"), nil)
			sent := make(chan error, 1)
			go func() {
				sent <- s.send(t.Context(), service.MessageBatch{keyed("held", "0"), keyed("fine", "once"), keyed("held", "1")})
			}()
			s.waitForLog(cause)
			require.Empty(t, sent)
			mend()
			require.NoError(t, <-sent)
			assert.Equal(t, []string{"0", "1"}, values(b.ReadAll(t, "held")))
			assert.Equal(t, []string{"once"}, values(b.ReadAll(t, "fine")))
			assert.Zero(t, b.Count(t, "dead"))
		})
	}
}

func TestStoppingWhileAWriteIsHeldNeitherDeadLettersNorCommitsIt(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in", "out", "dead"))
	b.Produce(t, "in", numbered(0, 0, 3)...)
	outage := b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: "out", Err: kerr.NotEnoughReplicas, Count: -1})
	s := run(t, component(b, "topics: [in], consumer_group: g, %s", quick), withDeadLetters(b, "topic: out"), nil)
	harness.Eventually(t, "a refused write", func() bool { return outage.Hits() > 0 })
	s.stop()
	assert.Zero(t, b.Count(t, "dead"))
	assert.LessOrEqual(t, committed(t, b, "g", "in", 0), int64(0))
}

func TestCreatedTopicHasTheSourcesPartitionsAndTakesLargeMessages(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t)
	b.CreateTopic(t, "in", 5, "max.message.bytes=3000000", "retention.ms=99999999")
	large := make([]byte, 1_900_000)
	_, _ = rand.Read(large)
	client := b.Client(t, kgo.ProducerBatchMaxBytes(3_000_000), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	for _, value := range [][]byte{[]byte("before"), large, []byte("after")} {
		require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Partition: 3, Value: value}).FirstErr())
	}
	run(t, component(b, "topics: [in], max_yield_batch_bytes: 9MB"), component(b,
		"topic: out, partitioner: manual, partition: '${! @kafka_partition }', max_message_bytes: 2MiB, create_topics: {enabled: true}"), nil)
	harness.Eventually(t, "the copy", func() bool { return b.Cluster.TopicInfo("out") != nil && b.Count(t, "out") == 3 })
	got := b.ReadAll(t, "out")
	assert.Equal(t, []string{"before", string(large), "after"}, values(got))
	assert.EqualValues(t, 3, got[0].Partition)
	assert.Len(t, b.Cluster.PartitionInfos("out"), 5)
}

func TestMissingPartitionHoldsUntilItIsAdded(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "dead", "out"))
	s := run(t, "", withDeadLetters(b, "topic: out, partitioner: manual, partition: '2'"), nil)
	go func() { _ = s.send(t.Context(), service.MessageBatch{keyed("k", "v")}) }()
	s.waitForLog("too few partitions")
	_, err := b.Admin(t).UpdatePartitions(t.Context(), 3, "out")
	require.NoError(t, err)
	harness.Eventually(t, "the write", func() bool { return b.Cluster.PartitionInfo("out", 2).HighWatermark == 1 })
	assert.Zero(t, b.Count(t, "dead"))
}

func TestLoopGuardStopsRecordsFromComingBack(t *testing.T) {
	t.Parallel()
	east := harness.FakeKafka(t, kfake.SeedTopics(1, "out"), kfake.ClusterID("east"))
	west := harness.FakeKafka(t, kfake.SeedTopics(1, "out"), kfake.ClusterID("west"))
	// Both before either copy starts, so that each log begins with its own record.
	east.Produce(t, "out", &kgo.Record{Value: []byte("own")})
	west.Produce(t, "out", &kgo.Record{Value: []byte("own")})
	for from, to := range map[*harness.FakeBroker]harness.FakeBroker{&east: west, &west: east} {
		run(t, component(*from, "topics: [out], consumer_group: g, %s", quick), component(to, "%s, loop_guard: true", exactCopy), nil)
	}
	harness.Eventually(t, "both to read everything", func() bool {
		return committed(t, east, "g", "out", 0) >= 2 && committed(t, west, "g", "out", 0) >= 2
	})
	assert.Equal(t, []int{2, 2}, []int{east.Count(t, "out"), west.Count(t, "out")})
	assert.Equal(t, []kgo.RecordHeader{header("snconnect_origin", []byte("east/out"))}, west.ReadAll(t, "out")[1].Headers)
}

func TestBadOutputSettingsAreRefusedByName(t *testing.T) {
	for fields, want := range map[string]string{
		"topic: ''":                                       "topic is empty",
		"topic: t, partitioner: manual":                   "set both or neither",
		"topic: t, acks: leader":                          "idempotent_write",
		"topic: t, compression: brotli":                   "compression must be one of",
		"topic: t, loop_guard: true, copy_headers: false": "copy_headers",
		"topic: t, max_message_bytes: 500MB":              "invalid producer settings",
	} {
		conf, err := outputSpec(1).ParseYAML("{seed_brokers: ['127.0.0.1:1'], "+fields+"}", nil)
		require.NoError(t, err)
		_, _, _, err = newOutput(conf, service.MockResources())
		assert.ErrorContains(t, err, want, fields)
	}
}
