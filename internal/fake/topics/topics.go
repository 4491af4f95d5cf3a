// Package topics reads back what a Kafka topic holds, for the demo and tests.
package topics

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Range is the first offset of a partition and the one after its last.
type Range struct{ Start, End int64 }

// Ranges lists the partitions that hold anything. It uses a new client each time, because a client remembers for a
// while that a topic was missing.
func Ranges(ctx context.Context, topic string, opts ...kgo.Opt) (map[int32]Range, error) {
	admin, err := kadm.NewOptClient(opts...)
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	starts, errStarts := admin.ListStartOffsets(ctx, topic)
	ends, errEnds := admin.ListEndOffsets(ctx, topic)
	if err := cmp.Or(errStarts, errEnds, starts.Error(), ends.Error()); err != nil {
		return nil, fmt.Errorf("topic %s: %w", topic, err)
	}
	if len(starts[topic]) == 0 || len(ends[topic]) == 0 {
		return nil, fmt.Errorf("topic %s has no partitions", topic)
	}
	ranges := map[int32]Range{}
	for partition, end := range ends[topic] {
		if start := starts[topic][partition]; start.Offset != end.Offset {
			ranges[partition] = Range{start.Offset, end.Offset}
		}
	}
	return ranges, nil
}

// ReadAll returns every record that a topic holds now, in order within each partition. The topic must exist.
func ReadAll(ctx context.Context, topic string, opts ...kgo.Opt) ([]*kgo.Record, error) {
	unread, err := Ranges(ctx, topic, opts...)
	if len(unread) == 0 {
		return nil, err
	}
	// A transaction marker can hold a partition's last offset.
	client, err := kgo.NewClient(append([]kgo.Opt{kgo.ConsumeTopics(topic), kgo.KeepControlRecords()}, opts...)...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	var records []*kgo.Record
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return nil, err
		}
		for record := range fetches.RecordsAll() {
			r, wanted := unread[record.Partition]
			if wanted && !record.Attrs.IsControl() {
				records = append(records, record)
			}
			if record.Offset+1 >= r.End {
				delete(unread, record.Partition)
			}
		}
	}
	return records, nil
}
