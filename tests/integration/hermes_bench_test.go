//go:build integration

package integration

import (
	"context"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/tests/harness"
)

// BenchmarkHermesCopy runs config/hermes-to-kafka.yaml and a bare franz-go loop by turns over the same topic.
func BenchmarkHermesCopy(b *testing.B) {
	h, kafka := startHermesPair(b), harness.RealKafka(b)
	keystore, truststore, err := h.ca.WriteStores(b.TempDir(), h.ca.Client("acme"), hermesPassword)
	require.NoError(b, err)
	for _, load := range []struct{ bytes, records int }{{300, 1_000_000}, {1000, 500_000}, {3000, 200_000}} {
		b.Run(fmt.Sprint(load.bytes, "B"), func(b *testing.B) {
			source := harness.UniqueName(b)
			h.clusters[0].CreateTopic(b, fakehermes.Prefix+source, hermesPartitions)
			for from := 0; from < load.records; from += 50_000 {
				require.NoError(b, fakehermes.Write(b.Context(), h.clusters[0].Addrs, fakehermes.Prefix+source, hermesBenchRecords(from, 50_000, load.bytes)))
			}
			bare := func(target string) func() { return hermesBareCopy(b, h, kafka, fakehermes.Prefix+source, target) }
			product := func(target string) func() {
				env := h.env(kafka, keystore, truststore)
				env["HERMES_TOPICS"], env["HERMES_GROUP"], env["TOPIC_MAP"], env["LOOP_GUARD"] = source, target, source+": "+target, "true"
				return harness.StartPipelineFile(b, harness.RepoPath(b, "config", "hermes-to-kafka.yaml"), env).Kill
			}
			hermesTimeCopy(b, kafka, load.records, bare) // warms the brokers up
			var bareRate, productRate float64
			for b.Loop() {
				bareRate += hermesTimeCopy(b, kafka, load.records, bare)
				productRate += hermesTimeCopy(b, kafka, load.records, product)
			}
			b.ReportMetric(bareRate/float64(b.N), "bare-records/s")
			b.ReportMetric(productRate/float64(b.N), "records/s")
			b.ReportMetric(100*productRate/bareRate, "%-of-bare")
		})
	}
}

func hermesBenchRecords(from, count, size int) (records []*kgo.Record) {
	random := rand.New(rand.NewPCG(1, uint64(from)))
	for n := from; n < from+count; n++ {
		var value []byte
		for field := 0; len(value) < size; field++ {
			value = fmt.Appendf(value, `"field_number_%d":"%x",`, field, random.Uint32())
		}
		records = append(records, &kgo.Record{
			Partition: int32(n % hermesPartitions), Key: fmt.Appendf(nil, "%032x", n), Value: value[:size],
			Headers: []kgo.RecordHeader{{Key: "table", Value: []byte("incident")}},
		})
	}
	return records
}

// hermesTimeCopy returns records per second from the first record's arrival, which leaves out joining the group.
func hermesTimeCopy(b *testing.B, kafka harness.Broker, records int, start func(target string) (stop func())) float64 {
	target, admin := kafka.NewTopic(b, hermesPartitions), kafka.Admin(b)
	defer func() { _, _ = admin.DeleteTopic(b.Context(), target) }()
	defer start(target)()
	waitFor := func(least int64) (count int64) {
		for deadline := time.Now().Add(harness.Patience); count < least; time.Sleep(10 * time.Millisecond) {
			require.True(b, time.Now().Before(deadline), "the copy stopped at %d records", count)
			ends, _ := admin.ListEndOffsets(b.Context(), target)
			count = 0
			ends.Each(func(end kadm.ListedOffset) { count += max(end.Offset, 0) })
		}
		return count
	}
	first, began := waitFor(1), time.Now()
	return float64(waitFor(int64(records))-first) / time.Since(began).Seconds()
}

// hermesBareCopy is the least that copies a topic: it waits for no acknowledgement before it commits or polls again.
func hermesBareCopy(b *testing.B, h *hermesPair, kafka harness.Broker, source, target string) (stop func()) {
	consumer, err := kgo.NewClient(kgo.SeedBrokers(h.clusters[0].Addr("CONSUME")), kgo.DialTLSConfig(h.ca.ClientTLS("acme")),
		kgo.ConsumeTopics(source), kgo.ConsumerGroup(target))
	require.NoError(b, err)
	producer := kafka.Client(b, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	ctx, cancel := context.WithCancel(b.Context())
	go func() {
		defer consumer.Close()
		for ctx.Err() == nil {
			consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) {
				r.Topic = target
				producer.Produce(ctx, r, nil)
			})
		}
	}()
	return cancel
}
