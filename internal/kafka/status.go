package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
)

var (
	// ErrConnecting is a consumer's problem until its first probe has an answer.
	ErrConnecting = errors.New("still connecting")
	// ErrUnreachable marks a cluster in which no broker answers or lets the client in.
	ErrUnreachable = errors.New("cannot reach the brokers")
	// ErrMissingTopic marks a topic that the cluster does not have.
	ErrMissingTopic = errors.New("does not exist")
	// ErrStalled marks a partition that has records waiting and does not advance.
	ErrStalled = errors.New("is stalled")
)

// Topic is one topic on one consumer's cluster.
type Topic struct {
	Name string

	consumer   *Consumer
	named      bool // by the config, rather than found by a pattern
	id         [16]byte
	clusterID  string
	count      int32
	subscribed int32 // partitions that the current client knows of
	partitions map[int32]*partition
	lent       int // batches in flight
	err        error

	messages, bytes, lost int64
}

// TopicStatus is how the reading of a topic stands. Counts run from the start of the process.
type TopicStatus struct {
	Topic      string
	Partitions int32
	Err        error
	Messages   int64 // acknowledged
	Bytes      int64
	Lost       int64 // left retention unread
	Lag        int64 // unacknowledged, in the partitions that this process holds
}

func (c *Consumer) topic(name string) *Topic {
	if c.topics[name] == nil {
		c.topics[name] = &Topic{Name: name, consumer: c, partitions: map[int32]*partition{}}
	}
	return c.topics[name]
}

func (t *Topic) partition(id int32) *partition {
	if t.partitions[id] == nil {
		t.partitions[id] = &partition{topic: t, id: id}
	}
	return t.partitions[id]
}

// Shape returns the id of the topic's cluster and the topic's partition count.
func (t *Topic) Shape() (clusterID string, partitions int32) {
	t.consumer.mu.Lock()
	defer t.consumer.mu.Unlock()
	return t.clusterID, t.count
}

// ClusterID is empty until the cluster has answered.
func (c *Consumer) ClusterID() (id string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, t := range c.topics {
		id = max(id, t.clusterID)
	}
	return id
}

// Status reports on this topic.
func (t *Topic) Status() TopicStatus {
	t.consumer.mu.Lock()
	defer t.consumer.mu.Unlock()
	return t.status()
}

func (t *Topic) status() TopicStatus {
	c := t.consumer
	s := TopicStatus{Topic: t.Name, Partitions: t.count, Messages: t.messages, Bytes: t.bytes, Lost: t.lost}
	var fetchErr, stall error
	holdup := t.holdup()
	for _, p := range t.partitions {
		if p.owned {
			s.Lag += max(p.end-p.acked, 0)
			fetchErr = cmp.Or(fetchErr, p.fetchErr)
			if holdup == nil || p.holdup() != nil { // The others only wait behind it, and do not know why.
				stall = cmp.Or(stall, c.stall(p))
			}
		}
	}
	s.Err = cmp.Or(c.health.failed(), c.clusterProblem(), t.err, c.health.joining(), fetchErr, stall, holdup, c.health.commitProblem())
	return s
}

// clusterProblem does not wait for a probe to time out, as readiness does.
func (c *Consumer) clusterProblem() error {
	problem := c.health.problem()
	if problem == nil || errors.Is(problem, ErrConnecting) {
		return cmp.Or(c.lookout.silence(), problem)
	}
	return problem
}

// stillSince does not count the time that a partition spends waiting its turn behind others that do advance.
func (c *Consumer) stillSince(p *partition) time.Time {
	queueing := !p.inFlight() && p.replay == nil && (len(p.queue) > 0 || c.buffered > maxBufferedBytes/2)
	if queueing && c.ackedAt.After(p.movedAt) {
		return c.ackedAt
	}
	return p.movedAt
}

func (c *Consumer) stall(p *partition) error {
	still := time.Since(c.stillSince(p))
	if !p.owned || p.acked >= p.end || still < c.cfg.StallAfter {
		return nil
	}
	cause := errors.New("the broker does not serve them")
	switch holdup := p.holdup(); {
	case p.refusal != nil:
		cause = outputFault{p.refusal}
	case p.awaitsLease():
		cause = errors.New("the group does not confirm that this process is still a member")
	case holdup != nil:
		cause = outputFault{fmt.Errorf("the output has not acknowledged them: %w", holdup)}
	case p.inFlight() || len(p.queue) > 0 || p.shed:
		cause = outputFault{errors.New("the output has not acknowledged them")}
	}
	return fmt.Errorf("topic %s partition %d %w: %d records have waited for %s and %w",
		p.topic.Name, p.id, ErrStalled, p.end-p.acked, still.Round(time.Second), cause)
}

// Status reports on each topic, in order of name. A topic that a pattern found is left out once it is gone.
// Trouble with a cluster on which no topic is known yet is reported under an empty name.
func (c *Consumer) Status() []TopicStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	var all []TopicStatus
	for _, t := range c.topics {
		if t.named || !errors.Is(t.err, ErrMissingTopic) {
			all = append(all, t.status())
		}
	}
	if problem := c.clusterProblem(); len(all) == 0 && problem != nil {
		return []TopicStatus{{Err: problem}}
	}
	slices.SortFunc(all, func(a, b TopicStatus) int { return cmp.Compare(a.Topic, b.Topic) })
	return all
}

// Problem says why nothing can be read from this cluster, or returns nil.
func (c *Consumer) Problem() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	problem := c.health.problem()
	if problem == nil {
		problem = fmt.Errorf("a topic that matches the patterns %w; waiting for one to be created", ErrMissingTopic)
		for _, t := range c.topics {
			if problem = t.unreadable(); problem == nil {
				return nil
			}
		}
	}
	return fmt.Errorf("%s: %w", c.cfg.Name, problem)
}

func (t *Topic) unreadable() (err error) {
	for _, p := range t.partitions {
		if p.owned {
			if err = p.fetchErr; err == nil {
				break
			}
		}
	}
	return cmp.Or(t.err, err)
}

// Stalled names a partition that has had records waiting for StallAfter without advancing, or a group that has
// taken as long to join, or returns nil. With allowSlow, records that the output is still working on do not count.
func (c *Consumer) Stalled(allowSlow bool) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.health.joining(); c.health.problem() == nil && errors.Is(err, ErrStalled) {
		return fmt.Errorf("%s: %w", c.cfg.Name, err)
	}
	for p := range c.partitions {
		if allowSlow && p.refusal == nil && !p.awaitsLease() && (p.inFlight() || c.buffered > 0) {
			continue
		}
		if err := c.stall(p); err != nil {
			return fmt.Errorf("%s: %w", c.cfg.Name, err)
		}
	}
	return nil
}

// Refused reports whether the cluster has never let this consumer in, for a reason that no retry mends.
func (c *Consumer) Refused() bool { return c.health.refused() }

// Failure returns what has stopped the consumer for good, or nil.
func (c *Consumer) Failure() error { return c.health.failed() }
