package kafka

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestWriteThatWaitsForTheQuotaIsNotHeldUp(t *testing.T) {
	t.Parallel()
	b := harness.FakeKafka(t, kfake.SeedTopics(1, "out"))
	b.Cluster.ControlKey(int16(kmsg.Produce), func(request kmsg.Request) (kmsg.Response, error, bool) {
		topic, response := request.(*kmsg.ProduceRequest).Topics[0], request.ResponseKind().(*kmsg.ProduceResponse)
		response.ThrottleMillis = int32(time.Hour.Milliseconds())
		response.Topics = []kmsg.ProduceResponseTopic{
			{Topic: topic.Topic, TopicID: topic.TopicID, Partitions: make([]kmsg.ProduceResponseTopicPartition, 1)},
		}
		return response, nil, true
	})
	p, err := NewProducer(ProducerConfig{Client: []kgo.Opt{kgo.SeedBrokers(b.Addrs...)}, MaxRecordBytes: DefaultRecordBytes})
	require.NoError(t, err)
	t.Cleanup(p.Close)
	require.NoError(t, p.Connect(t.Context()))
	waiting := &Write{p: p, began: time.Now().Add(-SlowWrite)}
	assert.ErrorIs(t, waiting.Holdup(), errUnacknowledged)

	<-p.Start([]*kgo.Record{{Topic: "out"}}, nil, 0, func() bool { return false }).Done()
	assert.NoError(t, waiting.Holdup())
	waiting.began = time.Now().Add(-slowThrottledWrite)
	assert.ErrorIs(t, waiting.Holdup(), errThrottled)
}
