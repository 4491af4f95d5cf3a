package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// makeWayAfter is how long a recalled batch may take before others are recalled too. It may be queued behind one that is
// held, or have been merged with it.
const makeWayAfter = 3 * time.Second

func (c *Consumer) joined(_ context.Context, client *kgo.Client, added map[string][]int32) {
	c.health.joined()
	if len(added) == 0 {
		c.health.groupAnswered(nil)
	}
	c.purpose.membersChanged()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noticeEviction(client)
	if c.lease == nil {
		member, _ := client.GroupMetadata()
		c.lease = &lease{member: member, term: c.leaseTerm(client)}
	}
	c.renew(c.lease, time.Now())
}

// noticeEviction gives everything up if the client has rejoined under a new id. franz-go does that without calling lost, and
// reads on from where it was, though others may have gone further. Only a new client asks the group. The caller holds mu.
func (c *Consumer) noticeEviction(client *kgo.Client) {
	if member, _ := client.GroupMetadata(); c.lease == nil || c.lease.member == member {
		return
	}
	c.endMembership()
	c.endSession()
}

// endMembership gives up the lease and every partition. The caller holds mu.
func (c *Consumer) endMembership() {
	c.endLease()
	for p := range c.partitions {
		c.release(p)
	}
}

// revoked takes batches in flight back and commits them, so that the next owner neither repeats nor overtakes them.
func (c *Consumer) revoked(ctx context.Context, client *kgo.Client, set map[string][]int32) {
	c.mu.Lock()
	c.noticeEviction(client)
	leaving, going := c.leaving, c.partitionsOf(set)
	c.mu.Unlock()
	if len(going) > 0 && !leaving {
		c.takeBack(ctx, going)
		commitCtx, cancel := context.WithTimeout(ctx, c.cfg.RebalanceTimeout/4)
		if err := c.commitPatiently(commitCtx, throughGroup(client)); err != nil {
			c.cfg.Log.Warnf("%s: handing over partitions without a commit, so their next owner repeats records: %v", c.cfg.Name, err)
		}
		cancel()
	}
	c.releaseAll(going)
}

// takeAllBack does not wait if ctx has ended, since Close comes after the last acknowledgement that there will be.
func (c *Consumer) takeAllBack(ctx context.Context) {
	c.mu.Lock()
	going := slices.Collect(c.partitions)
	c.mu.Unlock()
	c.takeBack(ctx, going)
}

// takeBack stops partitions, and waits for their batches in flight.
func (c *Consumer) takeBack(ctx context.Context, going []*partition) {
	c.mu.Lock()
	for _, p := range going {
		c.drain(p)
	}
	c.mu.Unlock()
	// The group evicts a member that takes the whole rebalance timeout.
	patience, cancel := context.WithTimeout(ctx, c.cfg.RebalanceTimeout*2/3)
	defer cancel()
	defer time.AfterFunc(makeWayAfter, c.makeWay).Stop()
	_ = c.batchEnded.Until(patience, func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.leaving || !slices.ContainsFunc(going, (*partition).inFlight)
	})

	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.leaving:
	case ctx.Err() == nil && slices.ContainsFunc(going, (*partition).inFlight):
		c.cfg.Log.Warnf("%s: handing over partitions whose last batch is still being delivered, so their next owner repeats it; "+
			"raise rebalance_timeout or lower checkpoint_limit to avoid that", c.cfg.Name)
	case slices.ContainsFunc(going, func(p *partition) bool { return p.inFlight() && p.loan.isClaimed() }):
		c.cfg.Log.Warnf("%s: stopping before the output has given its batches back, so the next start repeats what was written "+
			"of them; allow a shutdown_timeout of 20s or more, and do not stop through read_until", c.cfg.Name)
	}
}

func (c *Consumer) lost(_ context.Context, _ *kgo.Client, set map[string][]int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endLease()
	for _, p := range c.partitionsOf(set) {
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

func (c *Consumer) partitionsOf(set map[string][]int32) (known []*partition) {
	for topic, ids := range set {
		for _, id := range ids {
			if t := c.topics[topic]; t != nil && t.partitions[id] != nil {
				known = append(known, t.partitions[id])
			}
		}
	}
	return known
}

func put[V any](set map[string]map[int32]V, topic string, id int32, value V) {
	if set[topic] == nil {
		set[topic] = map[int32]V{}
	}
	set[topic][id] = value
}
