package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A topic that cannot be written could take up three things that the others need: the output's workers, the memory for batches
// in flight, and the buffer of fetched records. The output sees to the first, and this file to the other two.
const (
	// maxLentBytes is what a rationed consumer has in flight, before each topic is down to one batch at a time.
	maxLentBytes = 32 << 20
	// leastLentBytes is what the smallest batch counts for, which bounds their number.
	leastLentBytes = maxLentBytes / 256
)

// Ration is for an output that takes any number of batches, and so gives no back pressure.
func (c *Consumer) Ration() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rationed = true
}

// ReadsOneTopic is false where patterns might find more.
func (c *Consumer) ReadsOneTopic() bool {
	return c.cfg.Match == nil && len(c.cfg.Topics)+len(c.cfg.Partitions) == 1
}

func (c *Consumer) mayLend(p *partition) bool {
	return !c.rationed || c.lent < maxLentBytes || p.topic.lent == 0
}

// countLent counts a batch as in flight, or with a sign of -1 as back.
func (c *Consumer) countLent(b *Batch, sign int) {
	c.lent += sign * max(int(b.bytes)+len(b.all)*recordOverhead, leastLentBytes)
	b.Topic.lent += sign
}

// stuck iterates over the partitions that stand still in topics that are held up. The caller holds mu.
func (c *Consumer) stuck(yield func(*partition) bool) {
	for _, t := range c.topics {
		if t.holdup() == nil {
			continue
		}
		for _, p := range t.partitions {
			// Records that were given back have gaps between them, which a fetch would fill.
			if len(p.queue) > 0 && !p.gaveBack && time.Since(p.movedAt) >= diagnoseAfter && !yield(p) {
				return
			}
		}
	}
}

// isCrowded reports whether the buffer is full, leaving out what shed would drop. The caller holds mu.
func (c *Consumer) isCrowded() bool {
	over := c.buffered - max(maxBufferedBytes, c.cfg.BufferBytes)
	if over > 0 {
		for p := range c.stuck {
			over -= p.bytes
		}
	}
	return over > 0
}

// shed makes room by dropping the queues of stuck partitions, to be fetched again once they move. Rebalances are blocked.
func (c *Consumer) shed(client *kgo.Client) {
	rewind := map[string]map[int32]kgo.EpochOffset{}
	c.mu.Lock()
	if c.buffered > maxBufferedBytes/2 {
		for p := range c.stuck {
			p.fetched, p.shed, p.paused = p.queue[0].Offset, true, true
			client.PauseFetchPartitions(p.asSet())
			c.dequeue(p, len(p.queue), p.bytes)
			put(rewind, p.topic.Name, p.id, kgo.EpochOffset{Epoch: -1, Offset: p.fetched})
		}
	}
	c.mu.Unlock()
	client.SetOffsets(rewind)
}
