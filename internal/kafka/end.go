package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/snconnect/snconnect/internal/wait"
)

const endCheckPeriod = 100 * time.Millisecond

// AwaitEnd returns nil once this consumer has had everything acknowledged that its topics held when it found them. A topic
// that does not exist has no end, and stops the consumer.
func (c *Consumer) AwaitEnd(ctx context.Context) error {
	var ends kadm.ListedOffsets
	for ends == nil || !c.reached(ends) {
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

func (c *Consumer) reached(ends kadm.ListedOffsets) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	reached := true
	ends.Each(func(end kadm.ListedOffset) {
		if _, wanted := c.directOffset(c.topic(end.Topic), end.Partition); wanted {
			p := c.owned(end.Topic, end.Partition)
			reached = reached && p != nil && p.acked >= end.Offset
		}
	})
	return reached
}
