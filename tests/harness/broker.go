package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/fake/topics"
)

// maxBatchBytes leaves it to the broker to refuse a large record.
const maxBatchBytes = 16 << 20

// Broker is a way into a Kafka cluster, real or fake.
type Broker struct {
	Addrs []string
	// Opts are added to every client, for TLS or SASL.
	Opts []kgo.Opt
}

// FakeBroker is an in-process cluster.
type FakeBroker struct {
	Broker
	Cluster *kfake.Cluster
}

// FakeKafka starts a one-broker kfake cluster that creates topics on first use, with one partition.
func FakeKafka(t testing.TB, opts ...kfake.Opt) FakeBroker {
	t.Helper()
	defaults := []kfake.Opt{kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(1)}
	cluster, err := kfake.NewCluster(append(defaults, opts...)...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return FakeBroker{Broker: Broker{Addrs: cluster.ListenAddrs()}, Cluster: cluster}
}

// Seeds returns the addresses joined by commas, as KAFKA_BROKERS and kcat take them.
func (b Broker) Seeds() string { return strings.Join(b.Addrs, ",") }

func (b Broker) options(more ...kgo.Opt) []kgo.Opt {
	return slices.Concat([]kgo.Opt{kgo.SeedBrokers(b.Addrs...), kgo.ProducerBatchMaxBytes(maxBatchBytes)}, b.Opts, more)
}

// Client returns a client that is closed when the test ends.
func (b Broker) Client(t testing.TB, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(b.options(opts...)...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// Admin returns an admin client that is closed when the test ends.
func (b Broker) Admin(t testing.TB) *kadm.Client {
	t.Helper()
	return kadm.NewClient(b.Client(t))
}

// NewTopic creates a topic under a UniqueName and returns that name. Each config is "name=value".
func (b Broker) NewTopic(t testing.TB, partitions int32, configs ...string) string {
	t.Helper()
	topic := UniqueName(t)
	b.CreateTopic(t, topic, partitions, configs...)
	return topic
}

// CreateTopic creates a topic and waits until all its partitions have leaders. Each config is "name=value".
func (b Broker) CreateTopic(t testing.TB, topic string, partitions int32, configs ...string) {
	t.Helper()
	settings := map[string]*string{}
	for _, config := range configs {
		name, value, _ := strings.Cut(config, "=")
		settings[name] = &value
	}
	admin := b.Admin(t)
	_, err := admin.CreateTopic(patientContext(t), partitions, -1, settings, topic)
	require.NoError(t, err, "creating topic %s", topic)
	EventuallyNoError(t, func() error {
		_, err := topics.Ranges(patientContext(t), topic, b.options()...)
		return err
	})
}

// Produce writes records and waits for the broker to take them. Each goes to its own Partition, 0 by default.
func (b Broker) Produce(t testing.TB, topic string, records ...*kgo.Record) {
	t.Helper()
	client, err := kgo.NewClient(b.options(kgo.DefaultProduceTopic(topic), kgo.AllowAutoTopicCreation(),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.ProducerBatchMaxBytes(batchBytesFor(records)))...)
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.ProduceSync(patientContext(t), records...).FirstErr())
}

// batchBytesFor keeps batches within a default topic's limit, unless one record alone needs more.
func batchBytesFor(records []*kgo.Record) int32 {
	const overhead = 1024
	most := 1_000_000
	for _, r := range records {
		size := overhead + len(r.Key) + len(r.Value)
		for _, h := range r.Headers {
			size += len(h.Key) + len(h.Value) + 10
		}
		most = max(most, size)
	}
	return int32(most)
}

// Count returns how many offsets a topic spans, without reading it. A topic that cannot be listed yet counts 0.
func (b Broker) Count(t testing.TB, topic string) int {
	ranges, _ := topics.Ranges(patientContext(t), topic, b.options()...)
	var count int64
	for _, r := range ranges {
		count += r.End - r.Start
	}
	return int(count)
}

// WaitForRecords waits until a topic holds at least n records, and returns all that it holds.
func (b Broker) WaitForRecords(t testing.TB, topic string, n int) []*kgo.Record {
	t.Helper()
	EventuallyNoError(t, func() error {
		if count := b.Count(t, topic); count < n {
			return fmt.Errorf("topic %s holds %d records, not %d", topic, count, n)
		}
		return nil
	})
	return b.ReadAll(t, topic)
}

// WaitForTransactions waits until a topic has no open transaction. A broker confirms the end of one before it writes the markers.
func (b Broker) WaitForTransactions(t testing.TB, topic string) {
	t.Helper()
	admin := b.Admin(t)
	Eventually(t, "the transactions of "+topic+" to end", func() bool {
		ends, endErr := admin.ListEndOffsets(patientContext(t), topic)
		stable, err := admin.ListCommittedOffsets(patientContext(t), topic)
		isOpen := errors.Join(endErr, err, ends.Error(), stable.Error()) != nil
		ends.Each(func(end kadm.ListedOffset) { isOpen = isOpen || stable[topic][end.Partition].Offset < end.Offset })
		return !isOpen
	})
}

// ReadAll returns every record that a topic holds now, in order within each partition. The topic must exist.
func (b Broker) ReadAll(t testing.TB, topic string) []*kgo.Record {
	t.Helper()
	records, err := topics.ReadAll(patientContext(t), topic, b.options()...)
	require.NoError(t, err, "reading topic %s", topic)
	return records
}

// LatestByKey returns what compaction would leave: each key's last value, without the keys that end in a tombstone.
func LatestByKey(records []*kgo.Record) map[string]string {
	latest := map[string]string{}
	for _, r := range records {
		if r.Value == nil {
			delete(latest, string(r.Key))
		} else {
			latest[string(r.Key)] = string(r.Value)
		}
	}
	return latest
}

func patientContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}
