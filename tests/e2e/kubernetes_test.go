package e2e

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestKubernetesPipelineSharesTablesBetweenShards(t *testing.T) {
	t.Parallel()
	const user, password = "snconnect", `it's "#1"`
	broker := harness.FakeKafka(t, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", user, password))
	broker.Opts = []kgo.Opt{kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism())}
	env := harness.StartFakeCommand(t, "--rows", "100", "--churn", "0")
	env["KAFKA_BROKERS"], env["KAFKA_TLS"], env["KAFKA_USERNAME"], env["KAFKA_PASSWORD"] = broker.Seeds(), "false", user, password

	var replicas []*harness.Process
	for index := range 2 {
		env["SHARD_INDEX"], env["SHARD_COUNT"] = strconv.Itoa(index), "2"
		replicas = append(replicas, harness.StartPipelineFile(t, harness.RepoPath(t, "examples", "kubernetes", "pipeline.yaml"), env))
	}
	for _, replica := range replicas {
		replica.WaitReady()
	}
	rows := map[string]int{"servicenow.incident": 100, "servicenow.change_request": 10, "servicenow.cmdb_ci": 10}
	for topic, count := range rows {
		assert.Len(t, harness.LatestByKey(broker.WaitForRecords(t, topic, count)), count, topic)
	}
	for _, replica := range replicas {
		assert.Zero(t, replica.Terminate())
	}
	for topic, count := range rows {
		assert.Equal(t, count, broker.Count(t, topic), "%s was read by both shards", topic)
	}
}
