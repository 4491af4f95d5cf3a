package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestInputResumesAfterWhatWasAcknowledged(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in"))
	b.Produce(t, "in", numbered(0, 0, 6)...)
	input := component(b, "topics: [in], consumer_group: g, checkpoint_limit: 2, %s", quick)
	var refusals atomic.Int32
	first := run(t, input, "", func(batch service.MessageBatch) error {
		if bodies(batch)[0] == "2" {
			refusals.Add(1)
			return errors.New("not now")
		}
		return nil
	})
	harness.Eventually(t, "replays", func() bool { return refusals.Load() >= 3 })
	first.stop()
	assert.Equal(t, []string{"0", "1"}, bodies(first.accepted), "a batch overtook a refused one")
	assert.EqualValues(t, 2, committed(t, b, "g", "in", 0))
	assert.Equal(t, []string{"2", "3", "4", "5"}, bodies(run(t, input, "", nil).waitFor(4)))
}

func TestInputReplaysOnlyTheRefusedMessages(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in", "out"))
	b.Produce(t, "in", &kgo.Record{Value: []byte("a")}, &kgo.Record{Value: make([]byte, 2000)}, &kgo.Record{Value: []byte("b")})
	s := run(t, component(b, "topics: [in], consumer_group: g, %s", quick)+"\nprocessors: [mapping: 'meta x = 1']",
		component(b, "topic: out, max_message_bytes: 1KB"), nil)
	harness.Eventually(t, "replays", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return strings.Count(s.log.String(), "partition 0 offset 1") >= 4
	})
	s.stop()
	assert.Equal(t, []string{"a", "b"}, values(b.ReadAll(t, "out")))
	assert.LessOrEqual(t, committed(t, b, "g", "in", 0), int64(1))
}

func TestInputDropsRefusedMessagesOnlyWhenToldTo(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in"))
	b.Produce(t, "in", numbered(0, 0, 3)...)
	s := run(t, component(b, "topics: [in], consumer_group: g, auto_replay_nacks: false, %s", quick), "reject: 'no'", nil)
	s.waitForLog("Dropping 3 rejected messages")
	harness.Eventually(t, "the commit", func() bool { return committed(t, b, "g", "in", 0) == 3 })
}

func TestStuckPartitionDoesNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(2, "in"))
	b.Produce(t, "in", numbered(0, 0, 100)...)
	var stuck, refused atomic.Bool
	stuck.Store(true)
	s := run(t, component(b, "topics: [in], checkpoint_limit: 5, partition_buffer_bytes: 1KB, %s", quick), "", func(batch service.MessageBatch) error {
		if partition, _ := batch[0].MetaGet("kafka_partition"); partition == "0" && stuck.Load() {
			refused.Store(true)
			return errors.New("not now")
		}
		return nil
	})
	harness.Eventually(t, "a refusal", refused.Load)
	b.Produce(t, "in", numbered(1, 0, 50)...)
	s.waitFor(50)
	b.Produce(t, "in", numbered(0, 100, 110)...)
	stuck.Store(false)
	assert.Equal(t, values(numbered(0, 0, 110)), bodies(s.waitFor(160)[50:]))
}

func TestRebalancesNeitherLoseNorRepeatNorReorder(t *testing.T) {
	t.Parallel()
	const partitions = 6
	b := harness.FakeKafka(t, kfake.SeedTopics(partitions, "in"))
	var mu sync.Mutex
	seen, total := map[string][]string{}, 0
	member := func() *stream {
		input := component(b, "topics: [in], consumer_group: g, checkpoint_limit: 3, commit_period: 1h, heartbeat_interval: 100ms, fetch_max_wait: 100ms")
		return run(t, input+"\nprocessors: [sleep: {duration: 1ms}]", "", func(batch service.MessageBatch) error {
			mu.Lock()
			defer mu.Unlock()
			partition, _ := batch[0].MetaGet("kafka_partition")
			seen[partition], total = append(seen[partition], bodies(batch)...), total+len(batch)
			return nil
		})
	}
	written := 0
	feedUntil := func(done func() bool) {
		harness.Eventually(t, "the members to share the work", func() bool {
			var records []*kgo.Record
			for p := range int32(partitions) {
				records = append(records, numbered(p, written, written+10)...)
			}
			b.Produce(t, "in", records...)
			written += 10
			return done()
		})
	}
	working := func(s *stream) func() bool { return func() bool { return len(s.waitFor(0)) > 0 } }
	first := member()
	feedUntil(working(first))
	feedUntil(working(member()))
	first.stop()
	feedUntil(working(member()))

	harness.Eventually(t, "every record", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return total >= written*partitions
	})
	mu.Lock()
	defer mu.Unlock()
	for p := range partitions {
		assert.Equal(t, values(numbered(0, 0, written)), seen[fmt.Sprint(p)])
	}
}

func TestLatestDoesNotSkipWhatArrivesDuringARestart(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in"))
	b.Produce(t, "in", numbered(0, 0, 3)...)
	input := component(b, "topics: [in], consumer_group: g, start_offset: latest, %s", quick)
	idle := run(t, input, "", nil)
	harness.Eventually(t, "the position to be committed", func() bool { return committed(t, b, "g", "in", 0) == 3 })
	idle.stop()
	b.Produce(t, "in", numbered(0, 3, 5)...)
	assert.Equal(t, []string{"3", "4"}, bodies(run(t, input, "", nil).waitFor(2)))
}

func TestPatternsFindNewTopicsAndHonourExclusions(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "app.a", "app.secret", "other"))
	for _, topic := range []string{"app.a", "app.secret", "other"} {
		b.Produce(t, topic, &kgo.Record{Value: []byte(topic)})
	}
	s := run(t, component(b, `regexp_topics_include: ['^app\.'], regexp_topics_exclude: [secret], consumer_group: g, metadata_max_age: 200ms, %s`, quick), "", nil)
	s.waitFor(1)
	b.CreateTopic(t, "app.b", 1)
	b.Produce(t, "app.b", &kgo.Record{Value: []byte("app.b")})
	assert.Equal(t, []string{"app.a", "app.b"}, bodies(s.waitFor(2)))
}

func TestExplicitPartitionsAndOffsets(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(4, "in"))
	b.Produce(t, "in", slices.Concat(numbered(0, 0, 3), numbered(1, 10, 11), numbered(2, 20, 21), numbered(3, 30, 31))...)
	s := run(t, component(b, "topics: ['in:0:2,in:2-3'], batching: {count: 5, period: 300ms}"), "", nil)
	assert.ElementsMatch(t, []string{"2", "20", "30"}, bodies(s.waitFor(3)))
}

func TestRecreatedTopicIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in"))
	b.Produce(t, "in", numbered(0, 0, 2)...)
	s := run(t, component(b, "topics: [in], consumer_group: g, %s", quick), "", nil)
	harness.Eventually(t, "the commit", func() bool { return committed(t, b, "g", "in", 0) == 2 })
	require.NoError(t, b.Cluster.DeleteTopic("in"))
	s.waitForLog("topic in does not exist")
	b.CreateTopic(t, "in", 1)
	b.Produce(t, "in", numbered(0, 10, 13)...)
	assert.Equal(t, []string{"0", "1", "10", "11", "12"}, bodies(s.waitFor(5)))
}

func TestRecordsThatExpireMidRunAreReportedWithTheGap(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in"))
	for i := range 40 {
		b.Produce(t, "in", numbered(0, i, i+1)...)
	}
	expire := sync.OnceFunc(func() { assert.NoError(t, b.Cluster.DeleteRecords("in", 0, 38)) })
	s := run(t, component(b, "topics: [in], consumer_group: g, partition_buffer_bytes: 1B, fetch_max_partition_bytes: 1B, %s", quick), "",
		func(service.MessageBatch) error { expire(); return nil })
	harness.Eventually(t, "the commit", func() bool { return committed(t, b, "g", "in", 0) == 40 })
	got := bodies(s.waitFor(3))
	before := len(got) - 2
	assert.Equal(t, append(values(numbered(0, 0, before)), "38", "39"), got)
	s.waitForLog(fmt.Sprintf("lost %d records: offsets %d to 37", 38-before, before))
}

func TestReadCommittedSkipsAbortedRecordsAndCommitsPastMarkers(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in"))
	client := b.Client(t, kgo.TransactionalID("tx"))
	for _, keep := range []bool{true, false} {
		require.NoError(t, client.BeginTransaction())
		require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: "in", Value: fmt.Append(nil, keep)}).FirstErr())
		require.NoError(t, client.EndTransaction(t.Context(), kgo.TransactionEndTry(keep)))
	}
	s := run(t, component(b, "topics: [in], consumer_group: g, transaction_isolation_level: read_committed, %s", quick), "", nil)
	harness.Eventually(t, "the commit", func() bool { return committed(t, b, "g", "in", 0) == 4 })
	assert.Equal(t, []string{"true"}, bodies(s.waitFor(1)))
}

func TestBothDirectionsOverMutualTLSAndSCRAM(t *testing.T) {
	t.Parallel()
	ca := pki.NewCA("Kafka CA")
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "t"), kfake.TLS(ca.MutualTLS()),
		kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "app", "secret"))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	id := ca.Client("app")
	login := fmt.Sprintf("seed_brokers: ['%s'], tls: {enabled: true, root_cas: %q, client_certs: [{cert: %q, key: %q}]}, "+
		"sasl: [{mechanism: SCRAM-SHA-512, username: app, password: secret}]", cluster.ListenAddrs()[0], ca.CertPEM(), id.CertPEM(), id.KeyPEM())
	require.NoError(t, run(t, "", "redpanda: {topic: t, "+login+"}", nil).send(t.Context(), service.MessageBatch{keyed("", "hello")}))
	assert.Equal(t, []string{"hello"}, bodies(run(t, "redpanda: {topics: [t], "+login+"}", "", nil).waitFor(1)))
}

func TestBadInputSettingsAreRefusedByName(t *testing.T) {
	for fields, want := range map[string]string{
		"topics: []":                                "nothing to read",
		"topics: ['t:0'], consumer_group: g":        "rules out consumer_group",
		"topics: ['t:5-2']":                         "topic:0-5",
		"topics: ['t:0-999999999']":                 "up to 100000",
		"topics: ['a b']":                           "Kafka allows only",
		"regexp_topics_include: ['(']":              "not a regular expression",
		"topics: [t], fetch_max_bytes: lots":        "fetch_max_bytes must be a size",
		"topics: [t], commit_period: 0s":            "commit_period must be longer",
		"topics: [t], start_offset: committed":      "needs a consumer_group",
		"topics: [t], regexp_topics_exclude: ['x']": "only to patterns",
	} {
		conf, err := inputSpec().ParseYAML("{seed_brokers: ['127.0.0.1:1'], "+fields+"}", nil)
		require.NoError(t, err)
		_, err = newInput(conf, service.MockResources())
		assert.ErrorContains(t, err, want, fields)
	}
	err := service.NewStreamBuilder().AddInputYAML("kafka_franz: {seed_brokers: [b], topics: [t], unordered_processing: {enabled: true}}")
	assert.ErrorContains(t, err, "unordered_processing")
}
