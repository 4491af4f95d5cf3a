package kafka

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// intoPrefix begins the metadata of a commit that names where the records were copied to.
const intoPrefix = "snconnect-into/1:"

// looksAfterRebalance gives a new member three probes' time to make its first commit.
const looksAfterRebalance = 3

// purpose notices that a group is shared with a copy into another cluster. Kafka would give each a part of the records, and
// neither would fail. Commits name the destination, so each copy can see the other's.
type purpose struct {
	into   func() string // see ConsumerConfig.Into
	warned bool          // only checkGroup uses it

	mu    sync.Mutex
	looks int // that are due
	seen  map[string]bool
}

// metadata is empty while the destination is unknown.
func (p *purpose) metadata() string {
	if p.into == nil {
		return ""
	}
	if into := p.into(); into != "" {
		return intoPrefix + into
	}
	return ""
}

func (p *purpose) membersChanged() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.looks = looksAfterRebalance
}

func (p *purpose) isDue() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.looks--
	return p.into != nil && p.looks >= 0
}

func (p *purpose) saw(metadata string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if strings.HasPrefix(metadata, intoPrefix) {
		p.seen[metadata] = true
	}
}

// other returns another destination than this copy's, or "". What went there is missing here for good, so it is never forgotten.
func (p *purpose) other() string {
	own := p.metadata()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, metadata := range slices.Sorted(maps.Keys(p.seen)) {
		if own != "" && metadata != own {
			return strings.TrimPrefix(metadata, intoPrefix)
		}
	}
	return ""
}

// SharedGroup warns of a copy into another cluster that uses this consumer's group, or returns "".
func (c *Consumer) SharedGroup() string {
	other := c.purpose.other()
	if other == "" {
		return ""
	}
	return fmt.Sprintf("consumer group %s is shared with a copy into another cluster (%.80q), so each gets only part of the records: "+
		"give each destination a consumer_group of its own, which is HERMES_GROUP or KAFKA_GROUP in the ready-made pipelines",
		c.cfg.Group, other)
}

// checkGroup reads the group's commits for this consumer's topics when its members have changed.
func (c *Consumer) checkGroup(ctx context.Context, client *kgo.Client) {
	if c.cfg.Group != "" && c.purpose.isDue() {
		ctx, cancel := context.WithTimeout(ctx, diagnoseAfter)
		defer cancel()
		commits, _ := kadm.NewClient(client).FetchOffsets(ctx, c.cfg.Group) // Trouble with the group shows in its health.
		for _, topic := range c.subscribedTopics() {
			for _, commit := range commits[topic] {
				c.purpose.saw(commit.Metadata)
			}
		}
	}
	if warning := c.SharedGroup(); warning != "" && !c.purpose.warned {
		c.purpose.warned = true
		c.cfg.Log.Warnf("%s: %s", c.cfg.Name, warning)
	}
}
