package kafka

import (
	"cmp"
	"errors"
	"fmt"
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
	// monitorEvery takes its place where a status report waits for the news.
	monitorEvery = 5 * time.Second
	// confirmMissingAfter gives a broker time to learn of a new topic.
	confirmMissingAfter = time.Second

	refillAdvice = "what was written to it is gone. Writing carries on with new messages only; to send a ServiceNow table's rows " +
		"again, run `snconnect resend PIPELINE --table TABLE`"
)

// destinations notices that a topic which was written to has been deleted. Writes do not show that, since a topic of the same
// name takes them as readily.
type destinations struct {
	doubt   wait.Wakeup
	lookout lookout

	mu        sync.Mutex
	topics    map[string]*destination
	monitored bool
	latest    clusterInfo
	reachErr  error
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

func (d *destinations) all() (_ map[string]*destination, monitored bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.topics), d.monitored
}

func (d *destinations) saw(info clusterInfo, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest, d.reachErr = info, err
}

// Monitor has the producer look at its cluster every few seconds, even while it is idle. It also looks at topic, unless that
// is empty, and at those that it has written to.
func (p *Producer) Monitor(topic string) {
	d := &p.destinations
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.monitored {
		d.monitored = true
		d.doubt.Raise()
	}
	if topic != "" && d.topics[topic] == nil {
		d.topics[topic] = &destination{}
		d.doubt.Raise()
	}
}

// Obstacle says what would hold up a write to a topic, as far as Monitor has seen. The write needs so many partitions.
func (p *Producer) Obstacle(topic string, partitions int32) error {
	d := &p.destinations
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := cmp.Or(d.reachErr, d.lookout.silence(), p.identifying.silence()); err != nil {
		return err
	}
	found, listed := d.latest.topics[topic]
	cause, created := found.err, p.cfg.CreateTopics || p.cfg.AutoCreation
	switch {
	case !listed, errors.Is(cause, kerr.LeaderNotAvailable), created && errors.Is(cause, kerr.UnknownTopicOrPartition):
		return nil
	case cause != nil:
	case found.readOnly:
		cause = kerr.TopicAuthorizationFailed
	case found.partitions < partitions:
		cause = fmt.Errorf("%w: it has %d, and the source has %d", errFewPartitions, found.partitions, partitions)
	default:
		return nil
	}
	return fmt.Errorf("cannot write to topic %s: %w", topic, Explain(cause))
}

func (p *Producer) watchDestinations() {
	for pause := inspectDestinationsEvery; p.ctx.Err() == nil; {
		p.destinations.doubt.Await(p.ctx, pause)
		pause = inspectDestinationsEvery
		if _, monitored := p.destinations.all(); monitored {
			pause = monitorEvery
		}
		if unsure := p.inspectDestinations(); unsure {
			_ = wait.Sleep(p.ctx, confirmMissingAfter) // The loop ends with the context.
			pause = 0
		}
	}
}

func (p *Producer) inspectDestinations() (unsure bool) {
	c := p.current()
	topics, monitored := p.destinations.all()
	if len(topics) == 0 && !monitored {
		return false
	}
	request := metadataRequest(slices.AppendSeq([]string{}, maps.Keys(topics)))
	request.IncludeTopicAuthorizedOperations = monitored
	info, err := p.destinations.lookout.look(p.ctx, c.shared, request)
	if c != p.current() {
		return true // The answer, or its absence, is that of a client that has been replaced.
	}
	p.destinations.saw(info, err)
	if err != nil {
		return false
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
