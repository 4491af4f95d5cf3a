package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// firstLook is the cluster as the consumer's very first probe found it. It stays empty if that probe failed.
// It is replaced and never changed, so it needs no lock.
type firstLook struct {
	topics map[string]topicInfo
	ends   kadm.ListedOffsets // under StartLatest only
}

// without is for a topic that has been deleted and created again.
func (l *firstLook) without(topic string) *firstLook {
	topics := maps.Clone(l.topics)
	delete(topics, topic)
	return &firstLook{topics, l.ends}
}

// latestOffsets finds where the logs end before the consumer first shows as ready. Joining a group takes seconds, and
// what is written meanwhile must not be skipped.
func (c *Consumer) latestOffsets(ctx context.Context, client *kgo.Client, info clusterInfo) kadm.ListedOffsets {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(info.topics)), func(name string) bool { return info.topics[name].err != nil })
	if c.cfg.Start != StartLatest || len(names) == 0 {
		return nil
	}
	ends, _ := c.listEnds(ctx, client, names) // a partition that is left out starts at its end as of its assignment
	return ends
}

// firstPosition says where to read a partition for which the group has no offset.
func (c *Consumer) firstPosition(ctx context.Context, client *kgo.Client, bounds logBounds, topic string, id int32) (int64, error) {
	if c.cfg.Start == StartCommitted {
		err := fmt.Errorf("group %s has no offset for topic %s partition %d and start_offset is committed: commit one, or use earliest or latest",
			c.cfg.Group, topic, id)
		c.health.fail(err)
		return 0, err
	}
	start, end, err := bounds.of(topic, id)
	if err != nil || c.cfg.Start == StartEarliest {
		return start, err
	}
	// Latest means as of this process's start, not as of whenever a partition or a cluster turned up.
	look := c.atStart.Load()
	probedAtStart, existed := look.topics != nil, id < look.topics[topic].partitions
	first, marked := look.ends.Lookup(topic, id)
	switch {
	case existed && marked && first.Err == nil:
		return min(max(first.Offset, start), end), nil
	case existed:
		return end, nil
	case probedAtStart:
		return start, nil
	}
	since, err := kadm.NewClient(client).ListOffsetsAfterMilli(ctx, c.started.UnixMilli(), topic)
	start, _, err = logBounds{since, bounds.ends, err}.of(topic, id)
	return start, err
}
