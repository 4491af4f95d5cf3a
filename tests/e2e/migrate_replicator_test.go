package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/tests/harness"
)

const migrateReplicator = "io.confluent.connect.replicator.ReplicatorSourceConnector"

func migrateHermesServers(ports string) string {
	return fakehermes.Host + ":" + strings.ReplaceAll(ports, ",", ","+fakehermes.Host+":")
}

func TestAMigratedReplicatorCopiesBothHermesClusters(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	logs := [][]*kgo.Record{r.write(1, 0, 40), r.write(2, 40, 80)}
	client := r.CA.Client(fakehermes.Instance)
	pipeline := migrated(t, migrateConfig{
		"connector.class": migrateReplicator, "topic.whitelist": hermesFullTopic, "topic.rename.format": "copy.${topic}",
		"src.kafka.bootstrap.servers": migrateHermesServers(r.Ports(1)), "src.consumer.group.id": fakehermes.Prefix + "replicator-4100",
		"src.kafka.ssl.truststore.certificates":    string(r.CA.CertPEM()),
		"src.kafka.ssl.keystore.certificate.chain": strings.ReplaceAll(string(client.CertPEM()), "\n", `\n`),
		"src.kafka.ssl.keystore.key":               string(client.KeyPEM()),
		"dest.kafka.bootstrap.servers":             r.kafka.Seeds(),
	})
	require.NotContains(t, pipeline, strings.Split(string(client.KeyPEM()), "\n")[1])

	p := harness.StartPipeline(t, pipeline, harness.Env{"HERMES_KEY_PEM": string(client.KeyPEM())},
		"--set", "input.servicenow_hermes.cluster_2.ports="+strings.Split(r.Ports(2), ",")[0])
	const copied = "copy." + hermesFullTopic
	p.WaitUntil("the copies", func() bool { return r.kafka.Count(t, copied) >= 80 })
	r.await(logs, func() []*kgo.Record { return r.kafka.ReadAll(t, copied) })
	require.Empty(t, r.Refusals())
}

func TestAMigratedReplicatorWritesToHermesFromTheCutoverTime(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	cutover := time.Now().Add(-time.Hour).Truncate(time.Second)
	r.kafka.CreateTopic(t, "alerts", 1)
	r.kafka.Produce(t, "alerts",
		&kgo.Record{Key: []byte("k"), Value: []byte("copied before"), Timestamp: cutover.Add(-time.Millisecond)},
		&kgo.Record{Key: []byte("k"), Value: []byte{}, Timestamp: cutover},
		&kgo.Record{Key: []byte("k"), Timestamp: cutover.Add(time.Second)})
	client := r.CA.Client(fakehermes.Instance)
	pipeline := migrated(t, migrateConfig{
		"connector.class": migrateReplicator, "name": "to-hermes", "topic.whitelist": "alerts", "topic.rename.format": hermesFullTopic,
		"topic.auto.create": "false", "topic.preserve.partitions": "false", "src.kafka.bootstrap.servers": r.kafka.Seeds(),
		"producer.override.bootstrap.servers": migrateHermesServers(r.Ports(0)),
		"producer.override.ssl.keystore.type": "PEM", "producer.override.ssl.keystore.location": harness.WriteFile(t, "client.pem", string(client.KeyPEM())+string(client.CertPEM())),
		"producer.override.ssl.truststore.type": "PEM", "producer.override.ssl.truststore.location": harness.WriteFile(t, "ca.pem", string(r.CA.CertPEM())),
	}, "--start-from", cutover.Format(time.RFC3339))

	harness.StartPipeline(t, pipeline, nil).WaitUntil("the copies", func() bool { return r.count(1) >= 2 })
	copies := r.side(1).ReadAll(t, hermesFullTopic)
	require.Len(t, copies, 2)
	require.Equal(t, []byte{}, copies[0].Value)
	require.True(t, cutover.Equal(copies[0].Timestamp))
	require.Nil(t, copies[1].Value)
	require.Empty(t, r.Refusals())
}

func TestMigratedReplicationsResumeWhereEachConnectorStopped(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{})
	r.createOnHermes()
	args := []string{"migrate"}
	var unread [][]*kgo.Record
	for i, group := range []string{fakehermes.Prefix + "near", fakehermes.Prefix + "far"} {
		cluster := i + 1
		r.write(cluster, 100*i, 100*i+20*cluster)
		admin := r.side(cluster).Admin(t)
		ends, err := admin.ListEndOffsets(t.Context(), hermesFullTopic)
		require.NoError(t, err)
		require.NoError(t, admin.CommitAllOffsets(t.Context(), group, ends.Offsets()))
		unread = append(unread, r.write(cluster, 100*i+60, 100*i+100))

		config, err := json.Marshal(migrateConfig{
			"connector.class": migrateReplicator, "topic.whitelist": hermesFullTopic, "topic.rename.format": hermesTopic,
			"src.kafka.bootstrap.servers": migrateHermesServers(r.Ports(cluster)), "src.consumer.group.id": group,
			"src.kafka.ssl.keystore.location": r.env["HERMES_KEYSTORE"], "src.kafka.ssl.keystore.password": fakehermes.Password,
			"src.kafka.ssl.truststore.location": r.env["HERMES_TRUSTSTORE"], "dest.kafka.bootstrap.servers": r.kafka.Seeds(),
		})
		require.NoError(t, err)
		args = append(args, harness.WriteFile(t, "connector.json", string(config)))
	}
	file := harness.MustRun(t, harness.Command{Args: append(args, "--replications")})
	require.NotContains(t, file, fakehermes.Password)

	env := harness.Env{"HERMES_KEYSTORE_PASSWORD": fakehermes.Password}
	r.awaitOnKafka(harness.StartReplications(t, harness.WriteFile(t, "replications.yaml", file), env), unread...)
	require.Equal(t, 80, r.count(0), "what the connectors had copied is not copied again")
	require.Empty(t, r.Refusals())
}
