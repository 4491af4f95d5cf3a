package kafka

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestIdleProducerKnowsWhatWouldHoldUpAWrite(t *testing.T) {
	t.Parallel()
	allow := func(topic string, operation kmsg.ACLOperation) kfake.ACL {
		return kfake.ACL{
			Resource: kmsg.ACLResourceTypeTopic, Name: topic, Pattern: kmsg.ACLResourcePatternTypeLiteral, Operation: operation, Allow: true,
		}
	}
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.EnableACLs(), kfake.SeedTopics(2, "open", "read-only", "hidden"),
		kfake.User("PLAIN", "pat", "secret",
			allow("open", kmsg.ACLOperationWrite), allow("absent", kmsg.ACLOperationWrite), allow("read-only", kmsg.ACLOperationRead)))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	p, err := NewProducer(ProducerConfig{
		Client:         []kgo.Opt{kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.SASL(plain.Auth{User: "pat", Pass: "secret"}.AsMechanism())},
		MaxRecordBytes: DefaultRecordBytes,
	})
	require.NoError(t, err)
	t.Cleanup(p.Close)
	for _, topic := range []string{"open", "read-only", "hidden", "absent"} {
		p.Monitor(topic)
	}
	require.NoError(t, p.Connect(t.Context()))
	harness.Eventually(t, "a look at the topics", func() bool { return p.Obstacle("absent", 0) != nil && p.Obstacle("open", 2) == nil })

	assert.ErrorContains(t, p.Obstacle("open", 3), "it has 2, and the source has 3")
	assert.ErrorContains(t, p.Obstacle("absent", 0), "create the topic")
	assert.ErrorContains(t, p.Obstacle("read-only", 0), "grant this client access")
	assert.ErrorContains(t, p.Obstacle("hidden", 0), "grant this client access")
}
