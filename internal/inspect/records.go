package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
)

const (
	// fetchPatience is how long the brokers may give nothing before a topic counts as unreadable.
	fetchPatience = 30 * time.Second
	// fetchBytes is small because a fetch is held whole, and many times larger once it is decompressed.
	fetchBytes = 2 << 20
)

// Offsets has one for each partition of a topic.
type Offsets map[int32]int64

// Starts returns the offsets of the oldest records.
func (c *Cluster) Starts(ctx context.Context, topic string) (Offsets, error) {
	return c.offsets(ctx, topic, c.admin.ListStartOffsets)
}

// Ends returns where reading has to stop: after the last record, or at the first of an open transaction.
func (c *Cluster) Ends(ctx context.Context, topic string) (Offsets, error) {
	return c.offsets(ctx, topic, c.admin.ListCommittedOffsets)
}

// WrittenEnds returns the offsets after the last records, whether or not they can be read yet.
func (c *Cluster) WrittenEnds(ctx context.Context, topic string) (Offsets, error) {
	return c.offsets(ctx, topic, c.admin.ListEndOffsets)
}

// FirstSince returns the offsets before which every record is stamped earlier than since. Some after them may be too.
func (c *Cluster) FirstSince(ctx context.Context, topic string, since time.Time) (Offsets, error) {
	return c.offsets(ctx, topic, func(ctx context.Context, topics ...string) (kadm.ListedOffsets, error) {
		return c.admin.ListOffsetsAfterMilli(ctx, max(0, since.UnixMilli()), topics...)
	})
}

func (c *Cluster) offsets(
	ctx context.Context, topic string, list func(context.Context, ...string) (kadm.ListedOffsets, error),
) (Offsets, error) {
	offsets := Offsets{}
	err := c.ask(ctx, func(ctx context.Context) error {
		details, err := c.admin.ListTopics(ctx, topic)
		if err != nil {
			return err
		}
		listed, err := list(ctx, topic)
		if err = cmp.Or(err, listed.Error()); err != nil {
			return err
		}
		for partition := range details[topic].Partitions {
			found, given := listed.Lookup(topic, partition)
			if !given {
				return fmt.Errorf("the brokers gave no offset for partition %d", partition)
			}
			offsets[partition] = found.Offset
		}
		return nil
	})
	return offsets, err
}

// Read passes each committed record from next up to ends to each, and moves next on. It tells done how many offsets each fetch
// covered.
func (c *Cluster) Read(ctx context.Context, topic string, next, ends Offsets, each func(*kgo.Record) error, done func(int)) error {
	unread := map[int32]kgo.Offset{}
	for partition, end := range ends {
		if next[partition] < end {
			unread[partition] = kgo.NewOffset().At(next[partition])
		}
	}
	if len(unread) == 0 {
		return nil
	}
	left := len(unread)
	client, err := kgo.NewClient(append(c.options,
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: unread}),
		// Where retention overtakes the reading, the default would skip records that are still there.
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		// A transaction's marker may be the last offset.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(fetchBytes), kgo.MaxConcurrentFetches(2), kgo.FetchMaxWait(200*time.Millisecond),
	)...)
	if err != nil {
		return err
	}
	defer client.Close()

	for left > 0 {
		patient, cancel := context.WithTimeout(ctx, fetchPatience)
		fetches := client.PollFetches(patient)
		cancel()
		if err := fetches.Err(); errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("no record came for %v although %d partitions were not read to their end", fetchPatience, left)
		} else if err != nil {
			return kafka.Explain(err)
		}
		covered := 0
		for record := range fetches.RecordsAll() {
			from, end := next[record.Partition], ends[record.Partition]
			if record.Offset < from || from >= end {
				continue
			}
			next[record.Partition] = min(record.Offset+1, end)
			covered += int(next[record.Partition] - from)
			if record.Offset+1 >= end {
				left--
				client.PauseFetchPartitions(map[string][]int32{topic: {record.Partition}})
			}
			if record.Offset < end && !record.Attrs.IsControl() {
				if err := each(record); err != nil {
					return err
				}
			}
		}
		done(covered)
	}
	return nil
}
