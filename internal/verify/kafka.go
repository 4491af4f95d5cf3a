package verify

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/inspect"
	"github.com/snconnect/snconnect/internal/pipeline"
)

// brokerPatience is how long the brokers may take over a question before the topic counts as unreadable.
const brokerPatience = 30 * time.Second

// kafkaReader reads one topic, each time on from where it stopped.
type kafkaReader struct {
	name    string
	cluster *pipeline.Cluster
	// next is, by partition, the offset to read on from; nil until the first read.
	next inspect.Offsets
	// trimmed means that records were removed before they could be read.
	absent, trimmed bool
}

func (k *kafkaReader) readToEnd(ctx context.Context, progress Progress, each func(context.Context, *kgo.Record) error) error {
	if k.next == nil {
		k.next = inspect.Offsets{}
	}
	cluster, err := inspect.Open(ctx, k.cluster.Options, brokerPatience)
	if err != nil {
		return err
	}
	defer cluster.Close()
	ends, unread, err := k.measure(ctx, cluster)
	if err != nil || unread == 0 {
		return err
	}
	bar := progress.Start("Reading "+k.name, func() int { return unread })
	defer bar.Finish()
	return cluster.Read(ctx, k.name, k.next, ends, func(record *kgo.Record) error { return each(ctx, record) }, bar.Add)
}

// measure returns where the partitions end, and how many offsets are left to read.
func (k *kafkaReader) measure(ctx context.Context, cluster *inspect.Cluster) (ends inspect.Offsets, unread int, err error) {
	topics, err := cluster.Topics(ctx, k.name)
	if k.absent = topics[k.name].Absent; !topics[k.name].Exists() {
		return nil, 0, cmp.Or(err, topics[k.name].Err)
	}
	starts, err := cluster.Starts(ctx, k.name)
	if err != nil {
		return nil, 0, err
	}
	ends, err = cluster.Ends(ctx, k.name)
	for partition, end := range ends {
		k.trimmed = k.trimmed || starts[partition] > k.next[partition]
		k.next[partition] = max(k.next[partition], starts[partition])
		unread += int(max(0, end-k.next[partition]))
	}
	return ends, unread, err
}
