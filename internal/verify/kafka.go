package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/pipeline"
)

const (
	// brokerPatience is how long the brokers may give nothing before the topic counts as unreadable.
	brokerPatience = 30 * time.Second
	// fetchBytes is small because a fetch is held whole, and many times larger once it is decompressed.
	fetchBytes = 2 << 20
)

// kafkaReader reads one topic, each time on from where it stopped. It joins no group, and creates nothing.
type kafkaReader struct {
	name    string
	cluster *pipeline.Cluster
	// next is, by partition, the offset to read on from; nil until the first read.
	next map[int32]int64
	// trimmed means that records were removed before they could be read.
	absent, trimmed bool
}

func (k *kafkaReader) readToEnd(ctx context.Context, progress Progress, each func(context.Context, *kgo.Record) error) error {
	if k.next == nil {
		k.next = map[int32]int64{}
	}
	ends, err := k.unread(ctx)
	if err != nil || len(ends) == 0 {
		return err
	}
	from, total := map[int32]kgo.Offset{}, 0
	for partition, end := range ends {
		from[partition] = kgo.NewOffset().At(k.next[partition])
		total += int(end - k.next[partition])
	}
	client, err := kgo.NewClient(append(k.cluster.Options,
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{k.name: from}),
		// A transaction's marker may be the last offset.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(fetchBytes), kgo.MaxConcurrentFetches(2), kgo.FetchMaxWait(200*time.Millisecond),
	)...)
	if err != nil {
		return err
	}
	defer client.Close()

	bar := progress.Start("Reading "+k.name, func() int { return total })
	defer bar.Finish()
	for len(ends) > 0 {
		patient, cancel := context.WithTimeout(ctx, brokerPatience)
		fetches := client.PollFetches(patient)
		cancel()
		if err := fetches.Err(); errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("no record came for %v although %d partitions were not read to their end", brokerPatience, len(ends))
		} else if err != nil {
			return err
		}
		for raw := range fetches.RecordsAll() {
			if k.next[raw.Partition] = raw.Offset + 1; raw.Offset+1 >= ends[raw.Partition] {
				delete(ends, raw.Partition)
			}
			if !raw.Attrs.IsControl() {
				if err := each(ctx, raw); err != nil {
					return err
				}
			}
		}
		bar.Add(fetches.NumRecords())
	}
	return nil
}

// unread returns the end of each partition that has more to read.
func (k *kafkaReader) unread(ctx context.Context) (map[int32]int64, error) {
	client, err := kgo.NewClient(k.cluster.Options...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, brokerPatience)
	defer cancel()
	admin := kadm.NewClient(client)
	details, err := admin.ListTopics(ctx, k.name)
	err = cmp.Or(err, details[k.name].Err)
	if k.absent = errors.Is(err, kerr.UnknownTopicOrPartition); k.absent {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	starts, err := admin.ListStartOffsets(ctx, k.name)
	if err = cmp.Or(err, starts.Error()); err != nil {
		return nil, err
	}
	committed, err := admin.ListCommittedOffsets(ctx, k.name)
	if err = cmp.Or(err, committed.Error()); err != nil {
		return nil, err
	}
	ends := map[int32]int64{}
	for partition := range details[k.name].Partitions {
		start, hasStart := starts.Lookup(k.name, partition)
		end, hasEnd := committed.Lookup(k.name, partition)
		if !hasStart || !hasEnd {
			return nil, fmt.Errorf("the brokers gave no offsets for partition %d", partition)
		}
		k.trimmed = k.trimmed || start.Offset > k.next[partition]
		if k.next[partition] = max(k.next[partition], start.Offset); k.next[partition] < end.Offset {
			ends[partition] = end.Offset
		}
	}
	return ends, nil
}
