//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/verify/copies"
	"github.com/snconnect/snconnect/tests/harness"
)

// Only a real broker stamps records itself, shows a topic's settings as users' do, and holds readers back at an open transaction.
func TestVerifyFindsCopiesThatARealBrokerHasStamped(t *testing.T) {
	t.Parallel()
	broker := harness.RealKafka(t)
	topic := broker.NewTopic(t, 2, "message.timestamp.type=LogAppendTime", "max.message.bytes=1500000")
	hermes, err := fakehermes.Start(fakehermes.Options{})
	require.NoError(t, err)
	t.Cleanup(hermes.Close)
	require.NoError(t, hermes.CreateTopic("events", 2))
	env, err := hermes.Env(t.TempDir())
	require.NoError(t, err)
	path := harness.WriteFile(t, "replications.yaml", fmt.Sprintf(`
hermes:
  instance: ${HERMES_INSTANCE}
  host: ${HERMES_HOST}
  cluster_1: {ports: '${HERMES_PORTS_1}'}
  cluster_2: {ports: '${HERMES_PORTS_2}'}
  keystore: {path: '${HERMES_KEYSTORE}', password: '${HERMES_PASSWORD}'}
  truststore: {path: '${HERMES_TRUSTSTORE}'}
clusters:
  - {name: prod, seed_brokers: ['%s'], replications: [{direction: from_servicenow, servicenow_topic: events, topic: %s}]}
`, broker.Seeds(), topic))
	run := func(code int, args ...string) string {
		result := harness.Run(t, harness.Command{Args: append(args, path), Env: env})
		require.Equal(t, code, result.Code, result.Output)
		return result.Stdout
	}
	verify := func(code int) copies.ReplicationReport {
		var report copies.Report
		require.NoError(t, json.Unmarshal([]byte(run(code, "verify", "--json", "--wait", "0s")), &report))
		return report.Replications[0]
	}
	assert.Contains(t, run(0, "check"), "allows a message of 1,500,000 bytes")

	require.NoError(t, fakehermes.Write(t.Context(), hermes.Cluster(2).ListenAddrs(), fakehermes.Prefix+"events", fakehermes.Samples(0, 50, 2)))
	broker.Produce(t, topic, fakehermes.Samples(0, 49, 2)...)
	assert.Equal(t, copies.Counts{Records: 50, Copied: 49, Uncopied: 1}, verify(1).Counts)

	other := broker.Client(t, kgo.TransactionalID(topic), kgo.TransactionTimeout(5*time.Minute), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()))
	require.NoError(t, other.BeginTransaction())
	require.NoError(t, other.ProduceSync(t.Context(), &kgo.Record{Partition: 1}).FirstErr())
	broker.Produce(t, topic, fakehermes.Samples(49, 50, 2)...)
	assert.Contains(t, verify(3).Doubts[0], "has an open transaction")
	require.NoError(t, other.EndTransaction(t.Context(), kgo.TryAbort))
	broker.WaitForTransactions(t, topic)
	assert.Equal(t, copies.Counts{Records: 50, Copied: 50}, verify(0).Counts)
}
