package applytest

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
)

// Grace is how long a recalled Loan waits for writes that are on the wire.
const Grace = 12 * time.Second

// Loan is a source's side of the claims on one batch.
type Loan struct {
	Recall context.CancelFunc
	// Evicted is a loss of membership that nobody has been told of, and Acknowledged a buffer's acknowledgement.
	Evicted, Acknowledged atomic.Bool

	recalled, overdue context.Context
	began             time.Time
}

// NewLoan begins one now.
func NewLoan() *Loan {
	l := &Loan{began: time.Now()}
	var abandon context.CancelFunc
	l.recalled, l.Recall = context.WithCancel(context.Background())
	l.overdue, abandon = context.WithCancel(context.Background())
	context.AfterFunc(l.recalled, func() { time.AfterFunc(Grace, abandon) })
	return l
}

// Claim keeps the message's note where the next loan finds it.
func (l *Loan) Claim(note *string) apply.Claim { return claim{l, note} }

type claim struct {
	*Loan
	note *string
}

func (c claim) Recalled() context.Context { return c.recalled }
func (c claim) Overdue() context.Context  { return c.overdue }
func (c claim) Note() string              { return *c.note }
func (c claim) TakenOver() time.Time      { return c.began }
func (c claim) Finish()                   {}

func (c claim) Owned() bool {
	if c.Evicted.Load() {
		c.Recall()
	}
	return !c.Evicted.Load()
}

func (c claim) GiveBack(note string) bool {
	if note != "" {
		*c.note = note
	}
	return !c.Acknowledged.Load()
}
