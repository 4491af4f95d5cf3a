package kafka

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// recordOverhead stands for a record's own memory, so that a run of empty records fills a buffer too.
const recordOverhead = 200

// partition outlives an assignment, so that a batch still in the pipeline holds back the next assignment's first one.
// Consumer.mu guards it.
type partition struct {
	topic      *Topic
	id         int32
	owned      bool
	lease      *lease    // the membership under which it was assigned; nil without a group
	takenOver  time.Time // when that was, if the group had an offset for it
	generation int       // changes with ownership; an acknowledgement from another generation moves no offset

	queue    []*kgo.Record
	bytes    int
	queuedAt time.Time
	replay   *Batch // was refused, and goes out again before the queue
	loan     *Loan  // of the batch in flight, if there is one
	gaveBack bool   // since it was assigned; so its output needs the lease, and a batch would only come back without it
	listed   bool   // is in Consumer.ready
	paused   bool   // is not being fetched, because its queue is full or was shed
	shed     bool   // its queue was dropped, and is not fetched again until it can go out
	timer    *time.Timer

	fetched, acked, committed, end int64
	rest, committedRest            *remainder // go with acked and committed
	committedInto                  string     // see purpose

	movedAt    time.Time // when it last advanced or had nothing to do
	fetchErr   error
	fetchErrAt time.Time
	refusal    *refusal // why the pipeline last refused its batch
}

func (p *partition) asSet() map[string][]int32 { return map[string][]int32{p.topic.Name: {p.id}} }

func (p *partition) inFlight() bool { return p.loan != nil }

func (p *partition) awaitsLease() bool { return p.gaveBack && !p.lease.holds() }

// advance notes that all records before next are done, but for open.
func (p *partition) advance(next int64, open []openRecord) {
	p.rest, p.acked = p.rest.after(next, open)
}

// Next returns a batch, or nil when none is ready.
func (c *Consumer) Next() *Batch {
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.stopping && c.Failure() == nil {
		at := slices.IndexFunc(c.ready, c.mayLend)
		if at < 0 {
			break
		}
		p := c.ready[at]
		c.ready, p.listed = slices.Delete(c.ready, at, at+1), false
		if p.replay == nil && len(p.queue) == 0 {
			c.schedule(p)
			continue
		}
		batch := p.replay
		if batch == nil {
			p.movedAt = c.stillSince(p)
			batch = c.cut(p)
		}
		batch.Loan = &Loan{lease: p.lease, rest: p.rest, grace: c.cfg.RebalanceTimeout / 2, takenOver: p.takenOver}
		p.replay, p.loan = nil, batch.Loan
		c.countLent(batch, 1)
		return batch
	}
	return nil
}

// Ready reports whether Next may have a batch.
func (c *Consumer) Ready() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.ready, c.mayLend)
}

func (c *Consumer) enqueue(p *partition, records []*kgo.Record, end int64) {
	if len(p.queue) == 0 {
		p.queuedAt = time.Now()
	}
	if p.acked >= p.end {
		p.movedAt = time.Now()
	}
	p.fetched, p.fetchErr = records[len(records)-1].Offset+1, nil
	p.end = max(p.end, end, p.fetched)
	if p.rest != nil {
		records = slices.DeleteFunc(records, func(r *kgo.Record) bool { return p.rest.isDone(r.Offset) })
	}
	p.queue = append(p.queue, records...)
	c.charge(p, records)
	c.schedule(p)
}

// requeue puts records that were given back at the front of p's queue.
func (c *Consumer) requeue(p *partition, records []*kgo.Record) {
	p.queue, p.gaveBack = slices.Concat(records, p.queue), true
	c.charge(p, records)
	if p.awaitsLease() && !c.stopping {
		c.cfg.Log.Warnf("%s: group %s has not confirmed for %s that this process is a member, so topic %s partition %d waits until it does",
			c.cfg.Name, c.cfg.Group, p.lease.term, p.topic.Name, p.id)
	}
}

func (c *Consumer) charge(p *partition, records []*kgo.Record) {
	size := 0
	for _, r := range records {
		size += RecordSize(r) + recordOverhead
	}
	p.bytes += size
	c.buffered += size
}

func (c *Consumer) full(p *partition) bool { return p.bytes >= c.cfg.BufferBytes }

// schedule lists p as ready, now or when its replay or its unfilled batch falls due.
func (c *Consumer) schedule(p *partition) {
	if !p.owned || p.inFlight() || p.listed || p.awaitsLease() {
		return
	}
	var due time.Duration
	switch {
	case p.replay != nil:
		due = time.Until(p.replay.retryAt)
	case len(p.queue) == 0:
		if p.fetched > p.acked { // after a gap, or records that an earlier owner has done
			p.advance(p.fetched, nil)
		}
		p.shed = false
		c.resume(p)
		return
	case len(p.queue) < c.cfg.BatchRecords && p.bytes-len(p.queue)*recordOverhead < c.cfg.BatchBytes && !c.full(p):
		due = c.cfg.BatchPeriod - time.Since(p.queuedAt)
	}
	if due <= 0 {
		c.ready, p.listed = append(c.ready, p), true
		c.news.wake.Raise()
		return
	}
	if p.timer != nil {
		p.timer.Reset(due)
		return
	}
	p.timer = time.AfterFunc(due, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.schedule(p)
	})
}

// cut takes the next batch off the front of p's queue.
func (c *Consumer) cut(p *partition) *Batch {
	b := &Batch{Topic: p.topic, Partition: p.id, End: p.end, p: p, generation: p.generation}
	count, bytes := 0, 0
	for _, r := range p.queue {
		size := RecordSize(r)
		if count > 0 && (count == c.cfg.BatchRecords || bytes+size > c.cfg.BatchBytes) {
			break
		}
		count, bytes = count+1, bytes+size
		if !r.Attrs.IsControl() {
			b.messages, b.bytes = b.messages+1, b.bytes+int64(size)
		}
	}
	b.Records, b.next = p.queue[:count:count], p.queue[count-1].Offset+1
	b.all = b.Records
	c.dequeue(p, count, bytes+count*recordOverhead)
	return b
}

func (c *Consumer) dequeue(p *partition, count, bytes int) {
	if p.queue = p.queue[count:]; len(p.queue) == 0 {
		p.queue = nil
	}
	p.bytes -= bytes
	c.buffered -= bytes
	c.resume(p)
	c.room.Raise()
}

func (c *Consumer) resume(p *partition) {
	if p.paused && !p.shed && !c.full(p) {
		p.paused = false
		c.client.ResumeFetchPartitions(p.asSet())
	}
}

// drain stops p from yielding batches. One that is in flight is recalled, and may still be acknowledged.
func (c *Consumer) drain(p *partition) {
	p.leave(c.cfg.RebalanceTimeout)
	p.owned, p.shed, p.replay, p.refusal, p.fetchErr = false, false, nil, nil, nil
	c.dequeue(p, len(p.queue), p.bytes)
}

// release gives p up: nothing more is committed for it.
func (c *Consumer) release(p *partition) {
	c.drain(p)
	p.generation++
	p.committed, p.committedRest = p.acked, p.rest
}

// leave recalls the batch in flight for the next owner.
func (p *partition) leave(grace time.Duration) {
	if p.inFlight() {
		p.loan.leave()
		p.loan.recall(grace)
	}
}

// partitions iterates over every partition that was ever assigned. The caller holds mu.
func (c *Consumer) partitions(yield func(*partition) bool) {
	for _, t := range c.topics {
		for _, p := range t.partitions {
			if !yield(p) {
				return
			}
		}
	}
}

func (c *Consumer) owned(topic string, id int32) *partition {
	if t := c.topics[topic]; t != nil && t.partitions[id] != nil && t.partitions[id].owned {
		return t.partitions[id]
	}
	return nil
}
