package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (c *Consumer) joined(context.Context, *kgo.Client, map[string][]int32) { c.health.joined() }

// revoked lets batches in flight finish and commits them, so that the next owner neither repeats nor overtakes them.
func (c *Consumer) revoked(ctx context.Context, client *kgo.Client, set map[string][]int32) {
	c.mu.Lock()
	leaving, going := c.leaving, c.ownedOf(set)
	for _, p := range going {
		c.drain(p)
	}
	c.mu.Unlock()
	if len(going) == 0 {
		return
	}
	if !leaving {
		c.awaitBatches(ctx, going)
		commitCtx, cancel := context.WithTimeout(ctx, c.cfg.RebalanceTimeout/4)
		c.commit(commitCtx, client)
		cancel()
	}
	c.releaseAll(going)
}

func (c *Consumer) awaitBatches(ctx context.Context, going []*partition) {
	// The group evicts a member that takes the whole rebalance timeout.
	ctx, cancel := context.WithTimeout(ctx, c.cfg.RebalanceTimeout*2/3)
	defer cancel()
	done := func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.leaving || !slices.ContainsFunc(going, func(p *partition) bool { return p.inFlight })
	}
	if c.batchEnded.Until(ctx, done) != nil && !done() {
		c.cfg.Log.Warnf("%s: handing over partitions whose last batch is still being delivered, so their next owner repeats it; "+
			"raise rebalance_timeout or lower checkpoint_limit to avoid that", c.cfg.Name)
	}
}

func (c *Consumer) lost(_ context.Context, _ *kgo.Client, set map[string][]int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.ownedOf(set) {
		c.release(p)
	}
}

func (c *Consumer) releaseAll(going []*partition) {
	c.commitMu.Lock()
	defer c.commitMu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range going {
		c.release(p)
	}
}

func (c *Consumer) ownedOf(set map[string][]int32) (owned []*partition) {
	for topic, ids := range set {
		for _, id := range ids {
			if p := c.owned(topic, id); p != nil {
				owned = append(owned, p)
			}
		}
	}
	return owned
}

// commit stores the acknowledged offsets that the group does not have yet.
func (c *Consumer) commit(ctx context.Context, client *kgo.Client) {
	c.commitMu.Lock()
	defer c.commitMu.Unlock()
	type mark struct {
		offset     int64
		generation int
	}
	marks := map[*partition]mark{}
	offsets := map[string]map[int32]kgo.EpochOffset{}
	c.mu.Lock()
	for p := range c.partitions {
		if p.acked != p.committed {
			marks[p] = mark{p.acked, p.generation}
			put(offsets, p.topic.Name, p.id, kgo.EpochOffset{Epoch: -1, Offset: p.acked})
		}
	}
	c.mu.Unlock()

	var err error
	if len(marks) > 0 {
		timed, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		client.CommitOffsetsSync(timed, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
			if err = failure; err == nil {
				err = commitError(response)
			}
		})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		c.health.commitEnded(nil)
		for p, m := range marks {
			if p.generation == m.generation {
				p.committed = m.offset
			}
		}
	case !errors.Is(err, kerr.RebalanceInProgress) && !errors.Is(err, context.Canceled):
		c.health.commitEnded(fmt.Errorf("cannot commit offsets for group %s, so a restart would repeat records: %w",
			c.cfg.Group, Explain(err)))
	}
}

func commitError(response *kmsg.OffsetCommitResponse) error {
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return err
			}
		}
	}
	return nil
}

func put[V any](set map[string]map[int32]V, topic string, id int32, value V) {
	if set[topic] == nil {
		set[topic] = map[int32]V{}
	}
	set[topic][id] = value
}
