package hermes

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// LargeRecord is the number of the sample that is 1.9 MB long, counted within each million.
const LargeRecord = 777

// sampleEpoch is when sample 0 is stamped. A sample's number is its distance from this in milliseconds, which
// identifies even a tombstone without a key. It is recent, because brokers expire records by their stamps.
var sampleEpoch = time.Now().Add(-2 * time.Hour).UnixMilli()

// Samples returns records from to to-1 of an endless series that holds everything a copy can get wrong.
func Samples(from, to int, partitions int32) []*kgo.Record {
	var records []*kgo.Record
	for n := from; n < to; n++ {
		r := &kgo.Record{
			Partition: int32(n) % partitions,
			Timestamp: time.UnixMilli(sampleEpoch + int64(n)),
			Key:       fmt.Appendf(nil, "INC%07d", n%1000*int(partitions)+n%int(partitions)),
			Value:     fmt.Appendf(nil, `{"event":%d,"short_description":"Disk nearly full on server %d"}`, n, n%97),
		}
		switch n % 23 {
		case 1:
			r.Key = nil
		case 2:
			r.Key = []byte{}
		case 3:
			r.Key = []byte{0xff, 0, byte(n)}
		case 4:
			r.Value = nil
		case 5:
			r.Value = []byte{}
		case 6:
			r.Headers = []kgo.RecordHeader{
				{Key: "trace", Value: []byte{0xfe, byte(n), 0}}, {Key: "empty", Value: []byte{}}, {Key: "trace", Value: []byte("again")}, {Key: "null"},
			}
		case 7:
			r.Key, r.Headers = []byte("null"), []kgo.RecordHeader{{Key: "kafka_key", Value: []byte("not the key")}}
		}
		if n%1_000_000 == LargeRecord {
			r.Value = make([]byte, 1_900_000)
			_, _ = rand.NewChaCha8([32]byte{}).Read(r.Value) // it never fails
		}
		records = append(records, r)
	}
	return records
}

// Write stores records in a topic, each in its own Partition, through a listener without TLS.
func Write(ctx context.Context, addrs []string, topic string, records []*kgo.Record) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(addrs...), kgo.DefaultProduceTopic(topic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(maxBatchBytes))
	if err != nil {
		return err
	}
	defer client.Close()
	return client.ProduceSync(ctx, records...).FirstErr()
}

// Compare checks that copies holds every sample of each source log unchanged, in the same partition, and that none
// first appears before one that preceded it there. It passes over records that are in none of the logs. A last header
// called addedHeader is allowed. It returns how many records were repeated.
func Compare(logs [][]*kgo.Record, copies []*kgo.Record, addedHeader string) (repeats int, err error) {
	type run struct{ length, arrived int }
	type place struct {
		record *kgo.Record
		run    *run
		index  int
	}
	places := map[int64]place{}
	for _, log := range logs {
		runs := map[int32]*run{}
		for _, r := range log {
			if runs[r.Partition] == nil {
				runs[r.Partition] = &run{}
			}
			places[r.Timestamp.UnixMilli()] = place{r, runs[r.Partition], runs[r.Partition].length}
			runs[r.Partition].length++
		}
	}
	missing := len(places)
	for _, got := range copies {
		source, known := places[got.Timestamp.UnixMilli()]
		number := got.Timestamp.UnixMilli() - sampleEpoch
		switch {
		case !known:
		case !sameRecord(source.record, got, addedHeader):
			return 0, fmt.Errorf("sample %d was changed: partition %d, key %q, value %.60q, headers %q", number, got.Partition, got.Key, got.Value, got.Headers)
		case source.index > source.run.arrived:
			return 0, fmt.Errorf("sample %d overtook %d records in partition %d", number, source.index-source.run.arrived, got.Partition)
		case source.index < source.run.arrived:
			repeats++
		default:
			source.run.arrived++
			missing--
		}
	}
	if missing > 0 {
		return 0, fmt.Errorf("%d of %d records are missing", missing, len(places))
	}
	return repeats, nil
}

func sameRecord(want, got *kgo.Record, addedHeader string) bool {
	same := func(a, b []byte) bool { return bytes.Equal(a, b) && (a == nil) == (b == nil) }
	headers := got.Headers
	if last := len(headers) - 1; addedHeader != "" && last >= 0 && headers[last].Key == addedHeader {
		headers = headers[:last]
	}
	return want.Partition == got.Partition && same(want.Key, got.Key) && same(want.Value, got.Value) &&
		slices.EqualFunc(want.Headers, headers, func(a, b kgo.RecordHeader) bool { return a.Key == b.Key && same(a.Value, b.Value) })
}
