package kafka

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Batch is a run of one partition's records. The partition yields no other until Ack.
type Batch struct {
	Topic     *Topic
	Partition int32
	Records   []*kgo.Record // may hold control records, which are not data
	End       int64         // the end of the log when the batch was cut

	p               *partition
	all             []*kgo.Record // Records before any retry
	generation      int
	next            int64
	messages, bytes int64
	failures        int
	retryAt         time.Time
}

// Ack says that every record was delivered, which lets the batch's offsets be committed. After a retry, Next may first
// yield the batch once more, with the records that the retried ones have overtaken.
func (b *Batch) Ack() {
	if b.failures > 0 && len(b.owed(nil)) > 0 {
		b.Retry(nil, nil)
		return
	}
	p, c := b.p, b.Topic.consumer
	c.mu.Lock()
	defer c.mu.Unlock()
	p.inFlight = false
	c.batchEnded.Notify()
	c.ackedAt = time.Now()
	p.topic.messages += b.messages
	p.topic.bytes += b.bytes
	if b.generation == p.generation {
		p.acked, p.movedAt, p.refusal = b.next, time.Now(), nil
	}
	c.schedule(p)
}

// Retry has Next yield the batch again after a pause, holding the given records and not those that were delivered in
// order. If the partition has gone to another member, that member reads them instead.
func (b *Batch) Retry(records []*kgo.Record, cause error) {
	p, c, records := b.p, b.Topic.consumer, b.owed(records)
	c.mu.Lock()
	defer c.mu.Unlock()
	p.inFlight = false
	c.batchEnded.Notify()
	if p.owned && b.generation == p.generation {
		b.failures++
		b.Records, b.retryAt = records, time.Now().Add(retryWaits.After(b.failures))
		p.replay, p.refusal = b, cause
	}
	c.schedule(p)
}

// owed returns the failed records, and those delivered in an earlier attempt that an older record with the same key has
// now landed after. Repeating them keeps each key's last record last.
func (b *Batch) owed(failed []*kgo.Record) (records []*kgo.Record) {
	delivered := make(map[*kgo.Record]bool, len(b.Records)) // has the records of this attempt only
	for _, r := range b.Records {
		delivered[r] = true
	}
	for _, r := range failed {
		delivered[r] = false
	}
	overtaken := map[string]bool{}
	for _, r := range b.all {
		keyed := r.Key != nil && !r.Attrs.IsControl()
		switch landed, tried := delivered[r]; {
		case landed && keyed:
			overtaken[string(r.Key)] = true
		case tried && !landed, !tried && keyed && overtaken[string(r.Key)]:
			records = append(records, r)
		}
	}
	return records
}
