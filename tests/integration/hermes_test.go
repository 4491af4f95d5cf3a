//go:build integration

package integration

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/tests/harness"
)

const hermesPartitions = 4

func TestHermesCopyOnRealBrokersWithMutualTLS(t *testing.T) {
	t.Parallel()
	var producerPort sync.Mutex // the copies to Hermes each move it, so they take turns
	h, kafka := startHermesPair(t), harness.RealKafka(t)
	for _, stores := range []struct {
		tool, flags string
		records     int
	}{{"keytool", "", 100_000}, {"openssl", "", 2000}, {"openssl", "-legacy", 2000}} {
		t.Run(stores.tool+stores.flags, func(t *testing.T) {
			t.Parallel()
			keystore, truststore := h.storesBy(t, stores.tool, stores.flags)
			t.Run("from Hermes", func(t *testing.T) {
				t.Parallel()
				hermesCopyIn(t, h, kafka, h.env(kafka, keystore, truststore), stores.records)
			})
			t.Run("to Hermes", func(t *testing.T) {
				t.Parallel()
				producerPort.Lock()
				defer producerPort.Unlock()
				hermesCopyOut(t, h, kafka, h.env(kafka, keystore, truststore), stores.records)
			})
		})
	}
}

func hermesWrite(t *testing.T, b harness.Broker, topic string, from, to int) []*kgo.Record {
	records := fakehermes.Samples(from, to, hermesPartitions)
	require.NoError(t, fakehermes.Write(t.Context(), b.Addrs, topic, records))
	return records
}

// hermesCopyIn has the instance's writes move to the second cluster half way, and kills the copy as they do.
func hermesCopyIn(t *testing.T, h *hermesPair, kafka harness.Broker, env harness.Env, records int) {
	topic := harness.UniqueName(t)
	env["HERMES_TOPICS"], env["HERMES_GROUP"] = topic, topic
	for _, cluster := range h.clusters {
		cluster.CreateTopic(t, fakehermes.Prefix+topic, hermesPartitions)
	}
	start := func() *harness.Process {
		return harness.StartPipelineFile(t, harness.RepoPath(t, "config", "hermes-to-kafka.yaml"), env, "--set", "input.servicenow_hermes.instance_id=only")
	}
	near := hermesWrite(t, h.clusters[0].Broker, fakehermes.Prefix+topic, 0, records/2)
	p := start()
	p.WaitForLog("Created topic " + topic + " with 4 partitions")
	p.WaitUntil("the first records", func() bool { return kafka.Count(t, topic) > 0 })
	p.Kill()
	far := hermesWrite(t, h.clusters[1].Broker, fakehermes.Prefix+topic, records/2, records)
	p = start()
	p.WaitUntil("the records", func() bool { return kafka.Count(t, topic) >= records })
	hermesCheck(t, [][]*kgo.Record{near, far}, topic, kafka)
	assert.Zero(t, p.Terminate())
}

// hermesCopyOut moves the producer port to the second cluster under a running copy, and then kills the copy.
func hermesCopyOut(t *testing.T, h *hermesPair, kafka harness.Broker, env harness.Env, records int) {
	topic := kafka.NewTopic(t, hermesPartitions, "max.message.bytes=2000000")
	env["KAFKA_TOPICS"], env["KAFKA_GROUP"] = topic, topic
	start := func() *harness.Process {
		return harness.StartPipelineFile(t, harness.RepoPath(t, "config", "kafka-to-hermes.yaml"), env, "--set", "input.kafka_franz.instance_id=only")
	}
	count := func(cluster int) int { return h.clusters[cluster].Count(t, fakehermes.Prefix+topic) }
	h.leadTo(0)
	log := hermesWrite(t, kafka, topic, 0, records/2)
	p := start()
	p.WaitUntil("records on the first cluster", func() bool { return count(0) > 0 })
	h.leadTo(1)
	log = append(log, hermesWrite(t, kafka, topic, records/2, records*3/4)...)
	p.WaitUntil("records on the second cluster", func() bool { return count(1) > 0 })
	p.Kill()
	log = append(log, hermesWrite(t, kafka, topic, records*3/4, records)...)
	p = start()
	p.WaitUntil("the records", func() bool { return count(0)+count(1) >= records })
	hermesCheck(t, [][]*kgo.Record{log}, fakehermes.Prefix+topic, h.clusters[0].Broker, h.clusters[1].Broker)
	assert.Zero(t, p.Terminate())
}

// hermesCheck reads the copy twice: with franz-go, and then with kcat, which shares no code with the product.
func hermesCheck(t *testing.T, logs [][]*kgo.Record, topic string, brokers ...harness.Broker) {
	harness.EventuallyNoError(t, func() error {
		var copies []*kgo.Record
		for _, b := range brokers {
			copies = append(copies, b.ReadAll(t, topic)...)
		}
		_, err := fakehermes.Compare(logs, copies, "")
		return err
	})
	var (
		copies  []*kgo.Record
		headers string
	)
	for _, b := range brokers {
		copies = append(copies, b.KcatReadAll(t, topic)...)
		headers += b.Kcat(t, "", "-C", "-t", topic, "-o", "beginning", "-e", "-q", "-f", "%h\n")
	}
	assert.True(t, strings.Contains(headers, "trace=\xfe\x06,empty=,trace=again,null=NULL\n"), "kcat shows the headers of sample 6, each up to its first NUL")
	for _, r := range slices.Concat(logs...) {
		r.Headers = nil
	}
	repeats, err := fakehermes.Compare(logs, copies, "")
	require.NoError(t, err)
	t.Logf("%d records were repeated", repeats)
}
