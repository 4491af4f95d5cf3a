package kafka

import (
	"crypto/rand"
	"errors"
	"strings"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestReplayedRecordDoesNotEndUpAsItsKeysLatest(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "in"))
	b.CreateTopic(t, "out", 1, "max.message.bytes=5000")
	large := make([]byte, 6000)
	_, _ = rand.Read(large)
	b.Produce(t, "in", &kgo.Record{Key: []byte("k"), Value: []byte("older")}, &kgo.Record{Key: []byte("k"), Value: large},
		&kgo.Record{Key: []byte("other"), Value: []byte("unrelated")}, &kgo.Record{Key: []byte("k"), Value: []byte("newer")})
	s := run(t, component(b, "topics: [in], consumer_group: g, %s", quick), component(b, "%s", exactCopy), nil)
	s.waitForLog("max.message.bytes")

	_, err := b.Admin(t).AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("9000")}}, "out")
	require.NoError(t, err)
	harness.Eventually(t, "the commit", func() bool { return committed(t, b, "g", "in", 0) == 4 })
	assert.Equal(t, []string{"older", "unrelated", "newer", string(large), "newer"}, values(b.ReadAll(t, "out")))
}

func TestPartitionThatCannotAdvanceIsReportedAsStalled(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "refused", "unserved"))
	b.Produce(t, "refused", numbered(0, 0, 3)...)
	b.Produce(t, "unserved", numbered(0, 0, 3)...)
	b.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Topic: "unserved", Err: kerr.KafkaStorageError, Count: -1})
	refused := run(t, component(b, "topics: [refused], stall_after: 500ms, %s", quick), "reject: 'no'", nil)
	unserved := run(t, component(b, "topics: [unserved], stall_after: 500ms, %s", quick), "", nil)
	refused.waitForLog("and the output refuses them")
	unserved.waitForLog("and the broker does not serve them")
}

func TestStallIsNotLoggedAgainForEachBatchOfAnotherPartition(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(2, "in"))
	b.Produce(t, "in", &kgo.Record{Partition: 0, Value: []byte("bad")})
	s := run(t, component(b, "topics: [in], stall_after: 200ms, %s", quick), "", func(batch service.MessageBatch) error {
		if bodies(batch)[0] == "bad" {
			return errors.New("no")
		}
		return nil
	})
	s.waitForLog("is stalled")
	const batches = 10
	for i := range batches {
		b.Produce(t, "in", numbered(1, i, i+1)...)
		s.waitFor(i + 1)
	}
	s.stop()
	assert.Less(t, strings.Count(s.log.String(), "is stalled"), batches/2)
}
