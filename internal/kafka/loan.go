package kafka

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Loan is one passage of a batch through the pipeline, during which the consumer may want it back. An output that is slow
// or must not repeat itself takes a Claim on each record. Any other just finishes the batch, and pays nothing.
type Loan struct {
	lease     *lease
	rest      *remainder // as it was when the batch went out
	grace     time.Duration
	takenOver time.Time

	mu                sync.Mutex
	recalled, overdue signal
	marks             map[*kgo.Record]mark
	givenBack, ended  bool
	leaving           bool // its partition is, so that what is given back goes to the next owner
	writes            []*Write
}

// mark is what outputs have said of a record. It has both flags if the record became several messages.
type mark struct {
	finished, givenBack bool
	note                string
}

// signal is a context that is made only when someone asks for it.
type signal struct {
	raised bool
	ctx    context.Context
	cancel context.CancelFunc
}

func (s *signal) context() context.Context {
	if s.ctx == nil {
		s.ctx, s.cancel = context.WithCancel(context.Background())
		if s.raised {
			s.cancel()
		}
	}
	return s.ctx
}

func (s *signal) raise() {
	s.raised = true
	if s.cancel != nil {
		s.cancel()
	}
}

// Claim returns nil when the record cannot be given back: there is no group, or a buffer has acknowledged it already.
func (l *Loan) Claim(record *kgo.Record) *Claim {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lease == nil || l.ended {
		return nil
	}
	return &Claim{l, record, l.recalled.context(), l.overdue.context()}
}

// recall asks for the batch back. What has begun gets at most the given time to end, which a second recall may shorten.
func (l *Loan) recall(grace time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return
	}
	l.recalled.raise()
	time.AfterFunc(min(grace, l.grace), func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.overdue.raise()
	})
}

// end returns the marks if any record was given back, and else nil.
func (l *Loan) end() map[*kgo.Record]mark {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	if !l.givenBack {
		return nil
	}
	return l.marks
}

// Awaits notes a write of the batch's records, so that the consumer can say what holds them up.
func (l *Loan) Awaits(w *Write) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.writes = append(l.writes, w)
}

func (l *Loan) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.leaving = true
}

// Abandon gives the whole batch back if its partition is going to another owner, and reports whether it has. The output then
// acknowledges the batch, as after Claim.GiveBack.
func (l *Loan) Abandon() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lease == nil || l.ended || !l.leaving {
		return false
	}
	if l.marks == nil {
		l.marks = map[*kgo.Record]mark{}
	}
	l.givenBack = true
	return true
}

func (l *Loan) holdup() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, w := range l.writes {
		if err := w.Holdup(); err != nil {
			return err
		}
	}
	return nil
}

func (l *Loan) isClaimed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.recalled.ctx != nil
}

func (l *Loan) mark(record *kgo.Record, m mark) (inTime bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended {
		return false
	}
	if l.marks == nil {
		l.marks = map[*kgo.Record]mark{}
	}
	old := l.marks[record]
	l.marks[record] = mark{old.finished || m.finished, old.givenBack || m.givenBack, old.note + m.note}
	l.givenBack = l.givenBack || m.givenBack
	return true
}

// Claim is an output's hold on one record. The output calls Finish or GiveBack, and then acknowledges the message either
// way, since a nack would have `fallback` dead-letter it.
type Claim struct {
	loan              *Loan
	record            *kgo.Record
	recalled, overdue context.Context
}

// Recalled ends when no work on the record may begin any more.
func (c *Claim) Recalled() context.Context { return c.recalled }

// Overdue ends some time after Recalled, when work that has begun must be abandoned.
func (c *Claim) Overdue() context.Context { return c.overdue }

// Owned reports whether the partition certainly has no other owner. If not, the record is recalled.
func (c *Claim) Owned() bool {
	if c.loan.lease.holds() {
		return true
	}
	c.loan.recall(c.loan.grace)
	return false
}

// Note returns what the record was last given back with, by this process or another.
func (c *Claim) Note() string { return c.loan.rest.note(c.record.Offset) }

// TakenOver is when the partition came from an earlier owner, and zero if it has had none.
func (c *Claim) TakenOver() time.Time { return c.loan.takenOver }

// Finish says that the output has dealt with the record. A nack still has it delivered again.
func (c *Claim) Finish() { c.loan.mark(c.record, mark{finished: true}) }

// GiveBack has the record delivered again, with a note of a few bytes; an empty one keeps the last. The notes of a record's
// messages are joined. It returns false if the record has been acknowledged meanwhile, and so is the output's to finish.
func (c *Claim) GiveBack(note string) bool {
	return c.loan.mark(c.record, mark{givenBack: true, note: note})
}
