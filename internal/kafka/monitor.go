package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/wait"
)

// monitor finds the topics, subscribes to them, and measures health and lag. It returns when ctx ends or a topic has
// been replaced. first is true for the consumer's first client.
func (c *Consumer) monitor(ctx context.Context, client *kgo.Client, first bool) {
	var listedAt time.Time
	for failures := 0; ; first = false {
		listAll := c.cfg.Match != nil && (time.Since(listedAt) >= c.cfg.DiscoveryPeriod || len(c.subscribedTopics()) == 0)
		info, err := c.probe(ctx, client, listAll)
		if first && err == nil {
			c.atStart.Store(&firstLook{info.topics, c.latestOffsets(ctx, client, info)})
		}
		if ctx.Err() != nil || c.observe(info, err) {
			return
		}
		pause := c.cfg.ProbePeriod
		if err == nil {
			failures = 0
			if listAll {
				listedAt = time.Now()
			}
			c.subscribe(ctx, client)
			c.measureLag(ctx, client, info)
			c.checkGroup(ctx, client)
		}
		if err != nil || len(c.subscribedTopics()) == 0 {
			failures++
			pause = min(pause, max(retryWaits.After(failures), time.Second))
		}
		if wait.Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (c *Consumer) probe(ctx context.Context, client *kgo.Client, listAll bool) (clusterInfo, error) {
	c.mu.Lock()
	names := slices.AppendSeq([]string{}, maps.Keys(c.topics))
	c.mu.Unlock()
	// Known topics are asked for by name even when all are listed: only then does a broker say why one is absent.
	info, err := c.lookout.look(ctx, client, metadataRequest(names))
	if err != nil || !listAll {
		return info, err
	}
	all, err := describe(ctx, client, nil)
	for name, topic := range all.topics {
		if c.cfg.Match(name) {
			info.topics[name] = topic
		}
	}
	return info, err
}

// observe records a probe's result and reports whether a topic that is being read has been replaced.
func (c *Consumer) observe(info clusterInfo, err error) (replaced bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.health.probeEnded(err)
	if err != nil {
		return false
	}
	for name, found := range info.topics {
		t := c.topic(name)
		t.clusterID = info.id
		switch {
		case errors.Is(found.err, kerr.UnknownTopicOrPartition):
			c.news.note(&t.err, fmt.Errorf("topic %s %w; waiting for it to be created", name, ErrMissingTopic))
		case found.err != nil:
			c.news.note(&t.err, fmt.Errorf("cannot read topic %s: %w", name, Explain(found.err)))
		default:
			if t.subscribed > 0 && t.id != found.id {
				c.cfg.Log.Warnf("%s: topic %s was deleted and created again; reading the new one", c.cfg.Name, name)
				for _, p := range t.partitions {
					c.release(p)
					p.acked, p.committed, p.rest, p.committedRest = NoOffset, NoOffset, nil, nil
				}
				c.atStart.Store(c.atStart.Load().without(name))
				replaced = true
			}
			t.id, t.count, t.err = found.id, found.partitions, nil
		}
	}
	return replaced
}

func (c *Consumer) subscribedTopics() (names []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, t := range c.topics {
		if t.subscribed > 0 && t.err == nil {
			names = append(names, name)
		}
	}
	return names
}

// subscribe starts reading the topics and partitions that have appeared.
func (c *Consumer) subscribe(ctx context.Context, client *kgo.Client) {
	grown, direct := map[*Topic]int32{}, map[string]map[int32]kgo.Offset{}
	var names []string
	c.mu.Lock()
	for _, t := range c.topics {
		if t.err != nil || t.count <= t.subscribed {
			continue
		}
		grown[t], names = t.count, append(names, t.Name)
		for id := t.subscribed; id < t.count && c.cfg.Group == ""; id++ {
			if offset, wanted := c.directOffset(t, id); wanted {
				put(direct, t.Name, id, kgo.NewOffset().At(offset))
			}
		}
	}
	c.mu.Unlock()
	if len(grown) == 0 {
		return
	}
	var err error
	if c.cfg.Group != "" {
		client.AddConsumeTopics(names...)
		client.ForceMetadataRefresh()
	} else if direct, err = c.assign(ctx, direct); err == nil {
		client.AddConsumePartitions(direct)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for t, count := range grown {
		if err != nil {
			c.news.note(&t.err, err)
			continue
		}
		t.subscribed = count
		c.health.subscribed()
		for id := range c.cfg.Partitions[t.Name] {
			if id >= count {
				c.cfg.Log.Warnf("%s: topic %s has no partition %d; waiting for it to be added", c.cfg.Name, t.Name, id)
			}
		}
	}
}

// directOffset says whether and from where to read a partition without a group.
func (c *Consumer) directOffset(t *Topic, id int32) (offset int64, wanted bool) {
	if offset, wanted = c.cfg.Partitions[t.Name][id]; !wanted {
		offset, wanted = NoOffset, c.cfg.Partitions[t.Name] == nil || slices.Contains(c.cfg.Topics, t.Name)
	}
	if p := t.partitions[id]; p != nil {
		offset = p.acked
	}
	return offset, wanted
}
