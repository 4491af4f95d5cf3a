package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// maxBufferedBytes bounds what waits in all of a consumer's partitions together, give or take one fetch.
	maxBufferedBytes = 64 << 20
	// pauseAfter is how long a full partition may hold up the fetches of the others.
	pauseAfter = time.Second
)

// poll fetches records into the partitions' queues until ctx ends.
func (c *Consumer) poll(ctx context.Context, client *kgo.Client) {
	for c.waitForRoom(ctx, client) {
		fetches := client.PollFetches(ctx)
		outOfRange := c.accept(fetches)
		if len(outOfRange) > 0 {
			c.recoverPositions(ctx, client, outOfRange)
		}
		c.shed(client)
		client.AllowRebalance()
		if fetches.Empty() && fetches.Err() != nil {
			_ = wait.Sleep(ctx, 200*time.Millisecond)
		}
	}
}

// accept queues fetched records and notes errors. It returns the partitions whose position is not in the log.
func (c *Consumer) accept(fetches kgo.Fetches) (outOfRange []*partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fetches.EachPartition(func(f kgo.FetchTopicPartition) {
		p := c.owned(f.Topic, f.Partition)
		if p != nil && len(f.Records) > 0 {
			end := f.HighWatermark
			if c.cfg.ReadCommitted {
				end = f.LastStableOffset
			}
			c.enqueue(p, f.Records, end)
		}
		var (
			truncated *kgo.ErrDataLoss
			session   *kgo.ErrGroupSession
		)
		switch {
		case f.Err == nil:
		case errors.As(f.Err, &session):
			c.health.groupAnswered(fmt.Errorf("cannot read as consumer group %s: %w", c.cfg.Group, Explain(session.Err)))
		case errors.As(f.Err, &truncated):
			c.cfg.Log.Warnf("%s dropped records that had already been read: %v", c.cfg.Name, f.Err)
		case p == nil:
		case errors.Is(f.Err, kerr.OffsetOutOfRange):
			outOfRange = append(outOfRange, p)
		default:
			c.news.note(&p.fetchErr, fmt.Errorf("cannot read topic %s: %w", f.Topic, Explain(f.Err)))
			p.fetchErrAt = time.Now()
		}
	})
	return outOfRange
}

// waitForRoom is the back pressure. It prefers not polling to pausing, because a resumed partition has to wait out the
// long poll that idle partitions began without it.
func (c *Consumer) waitForRoom(ctx context.Context, client *kgo.Client) bool {
	patience := time.NewTicker(pauseAfter)
	defer patience.Stop()
	for pause := false; ctx.Err() == nil; {
		c.mu.Lock()
		blocked := c.isCrowded() || c.Failure() != nil
		for p := range c.partitions {
			switch {
			case p.paused || !c.full(p):
			case pause, p.holdup() != nil:
				p.paused = true
				client.PauseFetchPartitions(p.asSet())
			default:
				blocked = true
			}
		}
		c.mu.Unlock()
		if !blocked {
			return true
		}
		select {
		case <-c.room:
		case <-patience.C:
			pause = true
		case <-ctx.Done():
		}
	}
	return false
}
