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

	"github.com/snconnect/snconnect/internal/kafka"
)

const (
	// brokerPatience is how long the brokers may give nothing before the topic counts as unreadable.
	brokerPatience = 30 * time.Second
	// fetchBytes is small because a fetch is held whole, and many times larger once it is decompressed.
	fetchBytes = 2 << 20
)

// catchUp reads a topic on to its present end. It joins no group, and creates nothing.
func (v *verifier) catchUp(ctx context.Context, t *topic) error {
	if t.cluster == nil {
		return nil
	}
	if err := v.readToEnd(ctx, t); err != nil {
		return fmt.Errorf("cannot read the topic %s at %s: %w", t.name, t.cluster.Seeds, kafka.Explain(err))
	}
	return nil
}

func (v *verifier) readToEnd(ctx context.Context, t *topic) error {
	if t.next == nil {
		t.next = map[int32]int64{}
	}
	ends, err := t.unread(ctx)
	if err != nil || len(ends) == 0 {
		return err
	}
	from, total := map[int32]kgo.Offset{}, 0
	for partition, end := range ends {
		from[partition] = kgo.NewOffset().At(t.next[partition])
		total += int(end - t.next[partition])
	}
	client, err := kgo.NewClient(append(t.cluster.Options,
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.name: from}),
		// A transaction's marker may be the last offset.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(fetchBytes), kgo.MaxConcurrentFetches(2), kgo.FetchMaxWait(200*time.Millisecond),
	)...)
	if err != nil {
		return err
	}
	defer client.Close()

	bar := v.Progress.Start("Reading "+t.name, func() int { return total })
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
			if t.next[raw.Partition] = raw.Offset + 1; raw.Offset+1 >= ends[raw.Partition] {
				delete(ends, raw.Partition)
			}
			if !raw.Attrs.IsControl() {
				if err := v.addRecord(ctx, t, raw); err != nil {
					return err
				}
			}
		}
		bar.Add(fetches.NumRecords())
	}
	return nil
}

// unread returns the end of each partition that has more to read.
func (t *topic) unread(ctx context.Context) (map[int32]int64, error) {
	client, err := kgo.NewClient(t.cluster.Options...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, brokerPatience)
	defer cancel()
	admin := kadm.NewClient(client)
	details, err := admin.ListTopics(ctx, t.name)
	if err = cmp.Or(err, details[t.name].Err); err != nil {
		if t.absent = errors.Is(err, kerr.UnknownTopicOrPartition); t.absent {
			return nil, nil
		}
		return nil, err
	}
	t.absent = false
	starts, err := admin.ListStartOffsets(ctx, t.name)
	if err = cmp.Or(err, starts.Error()); err != nil {
		return nil, err
	}
	committed, err := admin.ListCommittedOffsets(ctx, t.name)
	if err = cmp.Or(err, committed.Error()); err != nil {
		return nil, err
	}
	ends := map[int32]int64{}
	for partition := range details[t.name].Partitions {
		start, hasStart := starts.Lookup(t.name, partition)
		end, hasEnd := committed.Lookup(t.name, partition)
		if !hasStart || !hasEnd {
			return nil, fmt.Errorf("the brokers gave no offsets for partition %d", partition)
		}
		t.trimmed = t.trimmed || start.Offset > t.next[partition]
		if t.next[partition] = max(t.next[partition], start.Offset); t.next[partition] < end.Offset {
			ends[partition] = end.Offset
		}
	}
	return ends, nil
}
