//go:build integration

package integration

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestVerifyCountsOnlyCommittedRecords(t *testing.T) {
	t.Parallel()
	instance := fake.New(fake.Options{})
	ids := instance.Seed("incident", fake.Seeding{Rows: 20})
	server := instance.Serve()
	t.Cleanup(server.Close)
	broker, prefix := harness.RealKafka(t), harness.UniqueName(t)+"."
	topic := prefix + "incident"
	broker.CreateTopic(t, topic, 3)

	producer := broker.Client(t, kgo.TransactionalID(topic), kgo.DefaultProduceTopic(topic))
	write := func(ids []string, end kgo.TransactionEndTry) {
		require.NoError(t, producer.BeginTransaction())
		for _, id := range ids {
			value, err := json.Marshal(instance.Get("incident", id))
			require.NoError(t, err)
			require.NoError(t, producer.ProduceSync(t.Context(), &kgo.Record{Key: []byte(id), Value: value}).FirstErr())
		}
		require.NoError(t, producer.EndTransaction(t.Context(), end))
	}
	write(ids[1:], kgo.TryCommit)
	write(ids[:1], kgo.TryAbort)
	broker.WaitForTransactions(t, topic)

	state := t.TempDir()
	// A repair would ask whatever listens at the default address whether it is the reader.
	pipeline := harness.WriteFile(t, "pipeline.yaml",
		"http: {enabled: false}\n"+string(packagingRead(t, harness.RepoPath(t, "config", "servicenow-to-kafka.yaml"))))
	run := func(args ...string) harness.Result {
		return harness.Run(t, harness.Command{
			Args: append(args, pipeline), Dir: state,
			Env: harness.Env{
				"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password,
				"KAFKA_BROKERS": broker.Seeds(), "KAFKA_TOPIC_PREFIX": prefix,
			},
		})
	}
	found := run("verify")
	assert.Equal(t, 1, found.Code, found.Output)
	assert.Equal(t, 1, strings.Count(found.Stdout, "  missing "), found.Output)
	assert.Contains(t, found.Stdout, ids[0])
	for _, args := range [][]string{{"verify", "--repair"}, {"verify"}, {"check"}} {
		result := run(args...)
		assert.Zero(t, result.Code, result.Output)
	}
}
