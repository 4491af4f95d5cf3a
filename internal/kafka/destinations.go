package kafka

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// inspectDestinationsEvery is how soon an idle producer notices that a topic has been replaced.
	inspectDestinationsEvery = 10 * time.Second
	// confirmMissingAfter gives a broker time to learn of a new topic.
	confirmMissingAfter = time.Second

	refillAdvice = "what was written to it is gone. Writing carries on with new messages only; to send a ServiceNow table's rows " +
		"again, run `snconnect resend PIPELINE --table TABLE`"
)

// destinations notices that a topic which was written to has been deleted. Writes do not show that, since a topic of the same
// name takes them as readily.
type destinations struct {
	doubt wait.Wakeup

	mu     sync.Mutex
	topics map[string]*destination
}

// destination is what was last seen of a topic. Only watchDestinations uses its fields.
type destination struct {
	exists  bool
	cluster string
	id      [16]byte // zero from brokers before Kafka 2.8
	missed  bool     // at the last look, although it exists
}

// wroteTo has new topics looked at at once, so that their ids are known before they can be replaced.
func (d *destinations) wroteTo(topics map[string]int32) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for name := range topics {
		if d.topics[name] == nil {
			d.topics[name] = &destination{}
			d.doubt.Raise()
		}
	}
}

func (d *destinations) all() map[string]*destination {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.topics)
}

func (p *Producer) watchDestinations() {
	for pause := inspectDestinationsEvery; p.ctx.Err() == nil; {
		p.destinations.doubt.Await(p.ctx, pause)
		pause = inspectDestinationsEvery
		if unsure := p.inspectDestinations(); unsure {
			_ = wait.Sleep(p.ctx, confirmMissingAfter) // The loop ends with the context.
			pause = 0
		}
	}
}

func (p *Producer) inspectDestinations() (unsure bool) {
	c, topics := p.current(), p.destinations.all()
	if len(topics) == 0 {
		return false
	}
	info, err := describe(p.ctx, c.shared, slices.Collect(maps.Keys(topics)))
	if err != nil {
		return false // An outage is for the writes to report.
	}
	for name, known := range topics {
		found, listed := info.topics[name]
		// Another cluster, as after a failover, is expected to have other topics.
		existed := known.exists && known.cluster == info.id
		missing := errors.Is(found.err, kerr.UnknownTopicOrPartition)
		switch {
		case listed && found.err == nil:
			if existed && found.id != known.id && known.id != [16]byte{} {
				p.cfg.Log.Warnf("Topic %s was deleted and made again, so %s", name, refillAdvice)
			}
			*known = destination{exists: true, cluster: info.id, id: found.id}
		case missing && existed && known.missed:
			p.cfg.Log.Warnf("Topic %s was deleted, so %s", name, refillAdvice)
			c.existing.Delete(name)
			*known = destination{}
		case missing && existed:
			known.missed, unsure = true, true
		}
	}
	return unsure
}
