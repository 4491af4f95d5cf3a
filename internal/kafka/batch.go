package kafka

import (
	"cmp"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Batch is a run of one partition's records. The partition yields no other until Ack.
type Batch struct {
	Topic     *Topic
	Partition int32
	Records   []*kgo.Record // may hold control records, which are not data
	End       int64         // the end of the log when the batch was cut
	Loan      *Loan         // a new one each time that Next yields the batch

	p               *partition
	all             []*kgo.Record // Records before any retry
	generation      int
	next            int64
	messages, bytes int64
	failures        int
	retryAt         time.Time
}

// Ack says that every record was delivered or given back, which lets the batch's offsets be committed. After a retry, Next
// may first yield the batch once more, with the records that the retried ones have overtaken.
func (b *Batch) Ack() { b.Retry(nil, nil) }

// Retry has Next yield the batch again after a pause, holding the given records and not those that were delivered in
// order. If the partition has gone to another member, that member reads them instead.
func (b *Batch) Retry(failed []*kgo.Record, cause error) {
	marks := b.Loan.end()
	var open, owed []*kgo.Record
	if len(failed) > 0 || b.failures > 0 || marks != nil {
		open, owed = b.open(failed, marks), b.owed(failed)
	}
	p, c := b.p, b.Topic.consumer
	c.mu.Lock()
	defer c.mu.Unlock()
	p.loan = nil
	c.countLent(b, -1)
	if len(c.ready) > 0 {
		c.news.wake.Raise() // One may have waited for its ration.
	}
	c.batchEnded.Notify()
	current := b.generation == p.generation
	if current {
		p.advance(b.next, withNotes(open, marks, p.rest))
	}
	switch {
	case marks != nil:
		b.count(open)
		if current && p.owned {
			c.requeue(p, open)
		}
	case len(owed) == 0:
		b.count(nil)
		c.ackedAt = time.Now()
		if current {
			p.movedAt, p.refusal = time.Now(), nil
		}
	case current && p.owned:
		b.failures++
		b.Records, b.retryAt = owed, time.Now().Add(replayWait(b.failures, len(owed), cause))
		p.replay, p.refusal = b, nil
		if cause != nil {
			p.refusal = &refusal{owed[0].Offset, cause}
		}
	}
	c.schedule(p)
}

// replayWait grows further for many records on which a processor fails, since each replay logs a line for every one.
func replayWait(failures, records int, cause error) time.Duration {
	waits := retryWaits
	if errors.Is(cause, ErrProcessing) {
		waits.Longest = min(max(waits.Longest, time.Duration(records)*100*time.Millisecond), time.Minute)
	}
	return waits.After(failures)
}

// count adds the batch, but for its open records, to what the topic has delivered.
func (b *Batch) count(open []*kgo.Record) {
	b.Topic.messages += b.messages - int64(len(open))
	b.Topic.bytes += b.bytes
	for _, r := range open {
		b.Topic.bytes -= int64(RecordSize(r))
	}
}

// open returns the records that someone who knows nothing of this batch must be given, to leave each key on its last
// record. marks is nil unless records were given back.
func (b *Batch) open(failed []*kgo.Record, marks map[*kgo.Record]mark) (records []*kgo.Record) {
	tried, refused := setOf(b.Records), setOf(failed)
	// A key is pending once a record of it has to land out of turn, and overtaken once one has.
	pending, overtaken := map[string]bool{}, map[string]bool{}
	torn := false // a record is partly written, and repeating that part could undo any later one
	for _, r := range b.all {
		if r.Attrs.IsControl() {
			continue
		}
		m, key, keyed := marks[r], string(r.Key), r.Key != nil
		// A record that no output has finished may have been merged into one that was given back.
		left := tried[r] && marks != nil && (m.givenBack || !m.finished)
		if torn || left || refused[r] || pending[key] && keyed || overtaken[key] && keyed && !tried[r] {
			records = append(records, r)
		}
		torn = torn || m.finished && m.givenBack
		switch {
		case !keyed:
		case refused[r], left && b.failures > 0:
			pending[key] = true
		case tried[r]:
			overtaken[key] = true
		}
	}
	return records
}

func setOf(records []*kgo.Record) map[*kgo.Record]bool {
	set := make(map[*kgo.Record]bool, len(records))
	for _, r := range records {
		set[r] = true
	}
	return set
}

func withNotes(records []*kgo.Record, marks map[*kgo.Record]mark, earlier *remainder) (open []openRecord) {
	for _, r := range records {
		open = append(open, openRecord{r.Offset, cmp.Or(marks[r].note, earlier.note(r.Offset))})
	}
	return open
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
