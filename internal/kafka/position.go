package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// logBounds is where each partition of some topics starts and ends.
type logBounds struct {
	starts, ends kadm.ListedOffsets
	err          error // why some are missing
}

func (c *Consumer) listBounds(ctx context.Context, client *kgo.Client, topics []string) logBounds {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	starts, startErr := kadm.NewClient(client).ListStartOffsets(ctx, topics...)
	ends, endErr := c.listEnds(ctx, client, topics)
	return logBounds{starts, ends, errors.Join(startErr, endErr)}
}

func (c *Consumer) listEnds(ctx context.Context, client *kgo.Client, topics []string) (kadm.ListedOffsets, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if c.cfg.ReadCommitted {
		return kadm.NewClient(client).ListCommittedOffsets(ctx, topics...)
	}
	return kadm.NewClient(client).ListEndOffsets(ctx, topics...)
}

func (b logBounds) of(topic string, id int32) (start, end int64, err error) {
	first, hasFirst := b.starts.Lookup(topic, id)
	last, hasLast := b.ends.Lookup(topic, id)
	if err = errors.Join(first.Err, last.Err); err == nil && (!hasFirst || !hasLast) {
		err = errors.Join(errors.New("no broker reported it"), b.err)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("cannot find the offsets of topic %s partition %d: %w", topic, id, err)
	}
	return first.Offset, last.Offset, nil
}

// assign takes on partitions at their committed offsets, and turns a missing one into a number that is committed in
// its turn. Without that commit an idle partition would start afresh each time, and skip what arrived meanwhile
// (under latest) or hide what expired meanwhile (under earliest).
func (c *Consumer) assign(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	if len(offsets) == 0 {
		c.health.groupAnswered(nil)
		return offsets, nil
	}
	c.mu.Lock()
	client := c.client
	c.mu.Unlock()
	bounds := c.listBounds(ctx, client, slices.Collect(maps.Keys(offsets)))
	positions := map[string]map[int32]kgo.Offset{}
	for topic, partitions := range offsets {
		for id, offset := range partitions {
			position := offset.EpochOffset().Offset
			if position < 0 {
				var err error
				if position, err = c.firstPosition(ctx, client, bounds, topic, id); err != nil {
					return nil, errors.Join(ctx.Err(), err)
				}
			}
			put(positions, topic, id, kgo.NewOffset().At(position))
		}
	}

	c.health.groupAnswered(nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	for topic, partitions := range positions {
		t := c.topic(topic)
		t.count = max(t.count, int32(len(bounds.ends[topic])))
		for id, position := range partitions {
			p := t.partition(id)
			c.release(p)
			p.owned, p.movedAt = true, time.Now()
			p.fetched, p.committed = position.EpochOffset().Offset, offsets[topic][id].EpochOffset().Offset
			p.acked, p.end = p.fetched, p.fetched
			p.committedInto = ""
			p.rest = parseRemainder(c.metadata[topic][id], p.committed)
			p.committedRest, p.lease, p.gaveBack, p.takenOver = p.rest, c.lease, false, time.Time{}
			if p.committed >= 0 {
				p.takenOver = time.Now()
			}
			if start, end, err := bounds.of(topic, id); err == nil {
				if p.end = end; p.fetched < start && c.reportLoss(p, start, end) {
					partitions[id] = kgo.NewOffset().At(start)
				}
			}
		}
	}
	return positions, nil
}

// recoverPositions handles partitions whose position the broker says is not in the log. Rebalances are blocked.
func (c *Consumer) recoverPositions(ctx context.Context, client *kgo.Client, partitions []*partition) {
	var topics []string
	for _, p := range partitions {
		if !slices.Contains(topics, p.topic.Name) {
			topics = append(topics, p.topic.Name)
		}
	}
	bounds := c.listBounds(ctx, client, topics)
	resume := map[string]map[int32]kgo.EpochOffset{}
	c.mu.Lock()
	for _, p := range partitions {
		start, end, err := bounds.of(p.topic.Name, p.id)
		if err == nil && (p.fetched < start || p.fetched > end) && !c.reportLoss(p, start, end) {
			continue
		}
		put(resume, p.topic.Name, p.id, kgo.EpochOffset{Epoch: -1, Offset: p.fetched})
	}
	c.mu.Unlock()
	client.SetOffsets(resume)
}

// reportLoss says that p's position is outside the log, and either moves p to the log's start and returns true, or
// fails the consumer. The caller holds mu.
func (c *Consumer) reportLoss(p *partition, start, end int64) bool {
	loss := fmt.Sprintf("topic %s partition %d ends at offset %d, before the position %d: "+
		"the log was truncated or replaced, and an unknown number of records is lost", p.topic.Name, p.id, end, p.fetched)
	if p.fetched < start {
		p.topic.lost += start - p.fetched
		loss = fmt.Sprintf("topic %s partition %d lost %d records: offsets %d to %d left retention before they were read",
			p.topic.Name, p.id, start-p.fetched, p.fetched, start-1)
	}
	if c.cfg.FailOnDataLoss {
		c.cfg.Log.Warnf("%s: %s", c.cfg.Name, loss)
		c.health.fail(fmt.Errorf("%s; set on_data_loss to continue to accept that and go on from offset %d", loss, start))
		return false
	}
	c.cfg.Log.Warnf("%s: %s; going on from offset %d", c.cfg.Name, loss, start)
	if p.fetched > end {
		p.generation++ // what is still in the pipeline belongs to the old log
		p.replay, p.rest, p.acked = nil, nil, start
		c.dequeue(p, len(p.queue), p.bytes)
	}
	p.fetched, p.end = start, end
	c.schedule(p)
	return true
}
