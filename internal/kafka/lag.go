package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"
)

// latestTimestamp asks for the end of a log.
const latestTimestamp = -1

var errNoLeader = errors.New("a partition has no known leader")

// measureLag finds where the owned partitions end. info is fresh from a probe.
func (c *Consumer) measureLag(ctx context.Context, client *kgo.Client, info clusterInfo) {
	names := c.subscribedTopics()
	if len(names) == 0 {
		return
	}
	asked := c.ownedOf(names)
	ends, err := c.askLeaders(ctx, client, info, asked)
	if err != nil {
		ends, err = c.listEnds(ctx, client, names) // It follows leaders that move, and says which partition is at fault.
	}
	if ctx.Err() != nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range asked {
		if !p.owned {
			continue
		}
		if time.Since(p.fetchErrAt) > 3*c.cfg.ProbePeriod {
			p.fetchErr = nil // a lasting one comes back with every fetch
		}
		if p.acked >= p.end {
			p.movedAt = time.Now()
		}
		// A partition whose leader is out of reach fails no fetch: franz-go retries in silence.
		if _, end, err := (logBounds{ends, ends, err}).of(p.topic.Name, p.id); err != nil {
			p.fetchErr, p.fetchErrAt = err, time.Time{}
		} else {
			p.end = max(end, p.fetched)
		}
	}
	c.news.wake.Raise()
}

func (c *Consumer) ownedOf(topics []string) (owned []*partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range topics {
		for _, p := range c.topics[name].partitions {
			if p.owned {
				owned = append(owned, p)
			}
		}
	}
	return owned
}

// askLeaders is listEnds for leaders that are known. kadm would look them up again, on each broker in turn, and so keep an
// idle client connecting to them all.
func (c *Consumer) askLeaders(ctx context.Context, client *kgo.Client, info clusterInfo, asked []*partition) (kadm.ListedOffsets, error) {
	byLeader := map[int32][]*partition{}
	for _, p := range asked {
		leader, known := info.topics[p.topic.Name].leaders[p.id]
		if !known {
			return nil, errNoLeader
		}
		byLeader[leader] = append(byLeader[leader], p)
	}
	ctx, cancel := context.WithTimeout(ctx, turnAwayAfter)
	defer cancel()
	var asking errgroup.Group
	answers := make(chan *kmsg.ListOffsetsResponse, len(byLeader))
	for leader, partitions := range byLeader {
		asking.Go(func() error {
			answer, err := c.endsRequest(partitions).RequestWith(ctx, client.Broker(int(leader)))
			answers <- answer
			return err
		})
	}
	if err := asking.Wait(); err != nil {
		return nil, err
	}
	ends := kadm.ListedOffsets{}
	for range byLeader {
		for _, t := range (<-answers).Topics {
			for _, p := range t.Partitions {
				put(ends, t.Topic, p.Partition, kadm.ListedOffset{Offset: p.Offset, Err: kerr.ErrorForCode(p.ErrorCode)})
			}
		}
	}
	return ends, ends.Error()
}

// endsRequest takes partitions that are grouped by topic.
func (c *Consumer) endsRequest(partitions []*partition) *kmsg.ListOffsetsRequest {
	request := kmsg.NewPtrListOffsetsRequest()
	if c.cfg.ReadCommitted {
		request.IsolationLevel = 1
	}
	for _, p := range partitions {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.topic.Name {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.topic.Name})
		}
		entry, topic := kmsg.NewListOffsetsRequestTopicPartition(), &request.Topics[len(request.Topics)-1]
		entry.Partition, entry.Timestamp = p.id, latestTimestamp
		topic.Partitions = append(topic.Partitions, entry)
	}
	return request
}
