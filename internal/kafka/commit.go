package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/snconnect/snconnect/internal/wait"
)

// commitWaits spaces out the tries of a commit that a rebalance has got in the way of.
var commitWaits = wait.Backoff{First: 20 * time.Millisecond, Longest: 250 * time.Millisecond}

// place is what a commit stores for one partition.
type place struct {
	offset     int64
	rest       *remainder
	generation int
	lease      *lease
	topicID    [16]byte
	into       string // see purpose
	metadata   string // rest as text, or else into
}

// sender makes a commit request for some places.
type sender func(context.Context, map[*partition]place) error

// noteMetadata keeps the metadata of the commits that assign is about to be given.
func (c *Consumer) noteMetadata(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	names := map[[16]byte]string{} // Newer brokers give only a topic's id.
	for _, t := range c.topics {
		names[t.id] = t.Name
	}
	c.metadata = map[string]map[int32]string{}
	for _, group := range response.Groups {
		for _, t := range group.Topics {
			for _, p := range t.Partitions {
				if p.Metadata != nil {
					put(c.metadata, cmp.Or(t.Topic, names[t.TopicID]), p.Partition, *p.Metadata)
					c.purpose.saw(*p.Metadata)
				}
			}
		}
	}
	return nil
}

// commitLast is the commit before leaving. franz-go makes none while it waits for other members to join, which can take
// longer than a stop may, so the second try goes around it.
func (c *Consumer) commitLast(ctx context.Context, client *kgo.Client) {
	try := func(timeout time.Duration, send sender) error {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		return c.commitPatiently(ctx, send)
	}
	err := try(time.Second, throughGroup(client))
	if errors.Is(err, context.DeadlineExceeded) {
		err = try(leaveTimeout, c.directly(client))
	}
	if err != nil {
		c.cfg.Log.Warnf("%s: stopping without a last commit, so the next owner repeats records: %v", c.cfg.Name, Explain(err))
	}
}

// commitPatiently is for a commit that no later one will make up for.
func (c *Consumer) commitPatiently(ctx context.Context, send sender) error {
	return wait.Retry(ctx, commitWaits, func() error { return c.commit(ctx, send) }, func(failure wait.Failure) bool {
		return errors.Is(failure.Err, kerr.RebalanceInProgress) || errors.Is(failure.Err, kerr.IllegalGeneration)
	})
}

// commit stores what is acknowledged and the group does not have yet. A failure also shows in the consumer's health.
func (c *Consumer) commit(ctx context.Context, send sender) (err error) {
	c.commitMu.Lock()
	defer c.commitMu.Unlock()
	places := c.uncommitted()
	if len(places) > 0 {
		err = c.store(ctx, places, send)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case err == nil:
		c.health.commitEnded(nil)
		for p, at := range places {
			if p.generation == at.generation {
				p.committed, p.committedRest, p.committedInto = at.offset, at.rest, at.into
			}
		}
	case !errors.Is(err, kerr.RebalanceInProgress) && ctx.Err() == nil:
		c.health.commitEnded(fmt.Errorf("cannot commit offsets for group %s, so a restart would repeat records: %w",
			c.cfg.Group, Explain(err)))
	}
	return err
}

func (c *Consumer) uncommitted() map[*partition]place {
	into := c.purpose.metadata()
	c.mu.Lock()
	defer c.mu.Unlock()
	places := map[*partition]place{}
	for p := range c.partitions {
		if p.acked != p.committed || p.rest != p.committedRest || p.owned && p.committedInto != into {
			places[p] = place{offset: p.acked, rest: p.rest, generation: p.generation, lease: p.lease, topicID: p.topic.id, into: into}
		}
	}
	return places
}

func (c *Consumer) store(ctx context.Context, places map[*partition]place, send sender) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	described := map[*partition]place{}
	for p, at := range places {
		at.metadata = at.into
		if at.rest != nil {
			var whole bool
			if at.metadata, whole = at.rest.metadata(at.offset); !whole {
				c.cfg.Log.Warnf("%s: a commit has no room for all that is done of a batch of topic %s, so its next owner would "+
					"repeat the rest; lower checkpoint_limit to avoid that", c.cfg.Name, p.topic.Name)
			}
		}
		described[p] = at
	}
	err := send(ctx, described)
	if errors.Is(err, kerr.OffsetMetadataTooLarge) {
		c.cfg.Log.Warnf("%s: the brokers refuse the list of what is done of a batch, so its next owner would repeat that; "+
			"raise their offset.metadata.max.bytes to %d, or lower checkpoint_limit", c.cfg.Name, maxMetadataBytes)
		return send(ctx, places)
	}
	return err
}

// throughGroup commits as franz-go does, which keeps a deleted topic's offsets from a new one of its name.
func throughGroup(client *kgo.Client) sender {
	return func(ctx context.Context, places map[*partition]place) (err error) {
		offsets, metadata := map[string]map[int32]kgo.EpochOffset{}, map[string]map[int32]*string{}
		for p, at := range places {
			put(offsets, p.topic.Name, p.id, kgo.EpochOffset{Epoch: -1, Offset: at.offset})
			if at.metadata != "" {
				put(metadata, p.topic.Name, p.id, &at.metadata)
			}
		}
		ctx = kgo.PreCommitFnContext(ctx, func(req *kmsg.OffsetCommitRequest) error {
			for _, t := range req.Topics {
				for i, p := range t.Partitions {
					t.Partitions[i].Metadata = cmp.Or(metadata[t.Topic][p.Partition], p.Metadata)
				}
			}
			return checkMember(places, req.MemberID)
		})
		client.CommitOffsetsSync(ctx, offsets, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, r *kmsg.OffsetCommitResponse, e error) {
			err = commitError(r, e)
		})
		return err
	}
}

func (c *Consumer) directly(client *kgo.Client) sender {
	return func(ctx context.Context, places map[*partition]place) error {
		req := kmsg.NewPtrOffsetCommitRequest()
		req.Group, req.InstanceID = c.cfg.Group, instanceID(client)
		req.MemberID, req.Generation = client.GroupMetadata()
		if err := checkMember(places, req.MemberID); err != nil {
			return err
		}
		partitions := map[*Topic][]kmsg.OffsetCommitRequestTopicPartition{}
		ids := map[*Topic][16]byte{}
		for p, at := range places {
			entry := kmsg.NewOffsetCommitRequestTopicPartition()
			entry.Partition, entry.Offset, entry.Metadata = p.id, at.offset, &at.metadata
			partitions[p.topic], ids[p.topic] = append(partitions[p.topic], entry), at.topicID
		}
		for t, entries := range partitions {
			req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: t.Name, TopicID: ids[t], Partitions: entries})
		}
		return commitError(req.RequestWith(ctx, client))
	}
}

// checkMember refuses places from before an eviction. Under the new id the group would take them, and undo a successor's commits.
func checkMember(places map[*partition]place, member string) error {
	for _, at := range places {
		if at.lease != nil && at.lease.member != member {
			return kerr.UnknownMemberID
		}
	}
	return nil
}

func commitError(response *kmsg.OffsetCommitResponse, err error) error {
	if err != nil {
		return err
	}
	for _, t := range response.Topics {
		for _, p := range t.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return err
			}
		}
	}
	return nil
}
