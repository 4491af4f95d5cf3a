//go:build bench

package bench

import (
	"context"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/tests/harness"
)

const (
	hermesListener = "CONSUME"
	hermesLimit    = 2e6 // bytes a second
)

// hermes is two Apache Kafka brokers that demand a client certificate. The records are on the first.
type hermes struct {
	ca       *pki.CA
	clusters [2]*harness.Apache
}

// backlog is a topic on Hermes.
type backlog struct {
	name    string
	records int
	digests digests
}

// digests cover the keys and values of each partition, in order.
type digests [partitions]uint32

func (d *digests) add(r *kgo.Record) {
	d[r.Partition] = crc32.Update(crc32.Update(d[r.Partition], crc32.IEEETable, r.Key), crc32.IEEETable, r.Value)
}

// copier starts copying a topic of Hermes.
type copier func(t *testing.T, source string, target topic)

func hermesCopy(t *testing.T, r *report) {
	harness.RealKafka(t) // It starts as for every other scenario.
	// Without the optimising compiler, which the harness turns off, the brokers' TLS holds both copiers to one speed.
	t.Setenv("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4")
	h := hermes{ca: pki.NewCA("Hermes Root CA")}
	for i := range h.clusters {
		h.clusters[i] = harness.StartApacheKafka(t, harness.ApacheConfig{CA: h.ca, Listeners: []harness.Listener{{Name: hermesListener, Protocol: "SSL"}}})
	}
	for _, load := range []struct{ bytes, records int }{{3000, 150_000}, {300, 1_000_000}} {
		source := h.fill(t, load.records, load.bytes)
		measure := func(name string, start copier, total *pace) {
			run := step(t, fmt.Sprint(name, "-", load.bytes), func(t *testing.T) pace { return timeCopy(t, source, start) })
			total.rows, total.took = total.rows+run.rows, total.took+run.took
		}
		var warmUp, bare, ours pace
		measure("warm-up", h.copyBare, &warmUp)
		for range 2 {
			measure("ours", h.copyShipped, &ours)
			measure("bare", h.copyBare, &bare)
		}
		r.atLeast(fmt.Sprintf("%d-byte records: against Hermes' limit of 2 MB/s", load.bytes), 1, ours.rate()*float64(load.bytes)/hermesLimit,
			times, fmt.Sprintf("%s of a bare franz-go loop: %s", percent(ours.rate()/bare.rate()), against(ours, bare)))
	}
}

func (h hermes) fill(t *testing.T, records, size int) backlog {
	const chunk = 50_000
	b := backlog{name: harness.UniqueName(t), records: records}
	h.clusters[0].CreateTopic(t, fakehermes.Prefix+b.name, partitions)
	random := rand.New(rand.NewPCG(1, 2))
	var pending []*kgo.Record
	for n := range records {
		value := make([]byte, 0, size+32)
		for field := 0; len(value) < size; field++ {
			value = fmt.Appendf(value, `"field_number_%d":"%x",`, field, random.Uint32())
		}
		record := &kgo.Record{
			Partition: int32(n % partitions), Key: fmt.Appendf(nil, "%032x", n), Value: value[:size],
			Headers: []kgo.RecordHeader{{Key: "table", Value: []byte("incident")}},
		}
		b.digests.add(record)
		if pending = append(pending, record); len(pending) == chunk || n == records-1 {
			require.NoError(t, fakehermes.Write(t.Context(), h.clusters[0].Addrs, fakehermes.Prefix+b.name, pending))
			pending = nil
		}
	}
	return b
}

// timeCopy counts from the first record's arrival, which leaves out joining the group.
func timeCopy(t *testing.T, source backlog, start copier) pace {
	target := newTopic(t, ".copy", partitions)
	start(t, source.name, target)
	awaitCount := func(least int) (count int) {
		for deadline := time.Now().Add(patience); count < least; count = target.count(t) {
			require.True(t, time.Now().Before(deadline), "the copy stopped at %d records", count)
			time.Sleep(10 * time.Millisecond)
		}
		return count
	}
	first, began := awaitCount(1), time.Now()
	result := pace{awaitCount(source.records) - first, time.Since(began)}

	var copied digests
	target.consume(t, copied.add).drain(t)
	require.Equal(t, source.digests, copied, "the digests of each partition")
	return result
}

func (h hermes) copyShipped(t *testing.T, source string, target topic) {
	keystore, truststore, err := h.ca.WriteStores(t.TempDir(), h.ca.Client(fakehermes.Instance), fakehermes.Password)
	require.NoError(t, err)
	env := harness.Env{
		"HERMES_INSTANCE": fakehermes.Instance, "HERMES_HOST": fakehermes.Host, "HERMES_TOPICS": source, "HERMES_GROUP": target.name,
		"HERMES_KEYSTORE": keystore, "HERMES_TRUSTSTORE": truststore, "HERMES_PASSWORD": fakehermes.Password,
		"KAFKA_BROKERS": target.broker.Seeds(), "TOPIC_MAP": source + ": " + target.name,
	}
	for i, cluster := range h.clusters {
		_, env[fmt.Sprint("HERMES_PORTS_", i+1)], err = net.SplitHostPort(cluster.Addr(hermesListener))
		require.NoError(t, err)
	}
	harness.StartPipelineFile(t, harness.RepoPath(t, "config", "hermes-to-kafka.yaml"), env)
}

// copyBare is the least that copies a topic: it waits for no acknowledgement before it commits or polls again.
func (h hermes) copyBare(t *testing.T, source string, target topic) {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(h.clusters[0].Addr(hermesListener)), kgo.DialTLSConfig(h.ca.ClientTLS(fakehermes.Instance)),
		kgo.ConsumeTopics(fakehermes.Prefix+source), kgo.ConsumerGroup(target.name))
	require.NoError(t, err)
	producer := target.broker.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(1_000_000))
	go func(ctx context.Context) {
		defer consumer.Close()
		for ctx.Err() == nil {
			consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
				r.Topic = target.name
				producer.Produce(ctx, r, nil)
			})
		}
	}(t.Context())
}
