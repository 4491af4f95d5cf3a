package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/snconnect/snconnect/internal/wait"
)

const endCheckPeriod, commitCheckPeriod = 100 * time.Millisecond, 500 * time.Millisecond

// AwaitEnd returns nil once all that the topics held when it found them is acknowledged here or committed by the group. A
// topic that does not exist has no end, and stops the consumer.
func (c *Consumer) AwaitEnd(ctx context.Context) error {
	var ends kadm.ListedOffsets
	for ends == nil || !c.reached(ctx, ends) {
		if err := wait.Sleep(ctx, endCheckPeriod); err != nil {
			return err
		}
		if ends == nil {
			ends = c.presentEnds(ctx)
		}
	}
	return nil
}

// presentEnds returns nil until every topic has been found and measured.
func (c *Consumer) presentEnds(ctx context.Context) kadm.ListedOffsets {
	statuses, names := c.Status(), c.subscribedTopics()
	for _, status := range statuses {
		if errors.Is(status.Err, ErrMissingTopic) {
			c.health.fail(fmt.Errorf("topic %s %w, so there is nothing to read to its end", status.Topic, ErrMissingTopic))
		}
	}
	if len(names) == 0 || len(names) < len(statuses) {
		return nil
	}
	c.mu.Lock()
	client := c.client
	c.mu.Unlock()
	ends, err := c.listEnds(ctx, client, names)
	if err != nil || ends.Error() != nil {
		return nil
	}
	return ends
}

// reached goes by the group's commits for others' partitions. Ending without them would leave unread those of a member that dies.
func (c *Consumer) reached(ctx context.Context, ends kadm.ListedOffsets) bool {
	others, ownReached := c.ownReached(ends)
	switch {
	case !ownReached || len(others) == 0:
		return ownReached
	case c.cfg.Group == "":
		return false
	case c.committedTo(ctx, others):
		return true
	}
	_ = wait.Sleep(ctx, commitCheckPeriod) // AwaitEnd notices that ctx has ended.
	return false
}

// ownReached also returns the ends of the partitions that this consumer does not own.
func (c *Consumer) ownReached(ends kadm.ListedOffsets) (others []kadm.ListedOffset, reached bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	reached = true
	ends.Each(func(end kadm.ListedOffset) {
		if _, wanted := c.directOffset(c.topic(end.Topic), end.Partition); !wanted {
			return
		}
		if p := c.owned(end.Topic, end.Partition); p != nil {
			reached = reached && p.acked >= end.Offset
		} else {
			others = append(others, end)
		}
	})
	return others, reached
}

func (c *Consumer) committedTo(ctx context.Context, ends []kadm.ListedOffset) bool {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	c.mu.Lock()
	client := c.client
	c.mu.Unlock()
	commits, err := kadm.NewClient(client).FetchOffsets(ctx, c.cfg.Group)
	if err != nil {
		return false
	}
	// A commit beyond the log's present end is of a log that was replaced, which is yet to be read.
	present, err := kadm.NewClient(client).ListEndOffsets(ctx, c.subscribedTopics()...)
	return err == nil && !slices.ContainsFunc(ends, func(end kadm.ListedOffset) bool {
		commit, found := commits.Lookup(end.Topic, end.Partition)
		now, _ := present.Lookup(end.Topic, end.Partition)
		return !found || commit.Err != nil || commit.At < end.Offset || commit.At > now.Offset
	})
}
