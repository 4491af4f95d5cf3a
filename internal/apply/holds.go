package apply

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// Held is a message that has failed and will be tried again.
type Held struct {
	Table string
	// Reason holds nothing of the message.
	Reason string
	Since  time.Time
}

// Held lists the messages that RejectHeld would fail, in no order.
func (hs *Holds) Held() (held []Held) {
	for _, h := range hs.all() {
		held = append(held, Held{Table: h.table, Reason: withoutWords(*h.reason.Load()), Since: h.since})
	}
	return held
}

// RejectHeld fails the messages that have failed and are waiting to be tried again, and returns how many. Those that only
// wait behind them get their own try. A try that is under way is left to end, and may succeed; its message counts as
// rejected if ctx ends before that is known.
func (hs *Holds) RejectHeld(ctx context.Context) (rejected int) {
	held := hs.all()
	for _, h := range held {
		h.reject()
	}
	for _, h := range held {
		select {
		case failed := <-h.failed:
			if failed {
				rejected++
			}
		case <-ctx.Done():
			rejected++
		}
	}
	return rejected
}

// Held is that of the writer's Holds.
func (w *Writer[M]) Held() []Held { return w.holds.Held() }

// RejectHeld is that of the writer's Holds.
func (w *Writer[M]) RejectHeld(ctx context.Context) int { return w.holds.RejectHeld(ctx) }

// During is for work that retries by itself, outside a Writer. The work counts as held from its first call of held. If it is
// rejected its context ends, and its failure becomes a *Rejection.
func (hs *Holds) During(ctx context.Context, table string, work func(ctx context.Context, held func(reason error)) error) error {
	working, reject := context.WithCancel(ctx)
	defer reject()
	var h *hold
	err := work(working, func(reason error) {
		if h == nil {
			h = hs.add(table, reason, reject)
		}
		h.reason.Store(&reason)
	})
	if h == nil {
		return err
	}
	if err != nil && working.Err() != nil && ctx.Err() == nil {
		err = Reject(ClassHeld, "it was held, and rejected on request: %w", *h.reason.Load())
	}
	hs.end(h, err != nil)
	return err
}

// hold is one message's time in Holds.
type hold struct {
	table  string
	since  time.Time
	reason atomic.Pointer[error]
	// reject ends the message's waiting.
	reject context.CancelFunc
	// failed tells one caller of RejectHeld how the hold ended.
	failed chan bool
}

// Holds are the messages that are being held. The zero value is ready, and safe for concurrent use.
type Holds struct {
	mu  sync.Mutex
	set map[*hold]struct{}
}

func (hs *Holds) add(table string, reason error, reject context.CancelFunc) *hold {
	h := &hold{table: table, since: time.Now(), reject: reject, failed: make(chan bool, 1)}
	h.reason.Store(&reason)
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.set == nil {
		hs.set = map[*hold]struct{}{}
	}
	hs.set[h] = struct{}{}
	return h
}

func (hs *Holds) end(h *hold, failed bool) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	delete(hs.set, h)
	h.reject() // It has nothing left to end but its context.
	h.failed <- failed
	close(h.failed)
}

func (hs *Holds) all() []*hold {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	return slices.Collect(maps.Keys(hs.set))
}

// quotedWords begins the instance's words in the text of a *servicenow.Error.
var quotedWords = regexp.MustCompile(`(?s)(\(HTTP \d+): .*`)

// withoutWords leaves the instance's own words out of a failure, since a business rule or a database may quote the record.
func withoutWords(err error) string {
	text := err.Error()
	if general, ok := errors.AsType[outage](err); ok {
		err = general.error
	}
	if failure := asFailure(err); failure != nil && failure.Message+failure.Detail != "" {
		bare := *failure
		bare.Message, bare.Detail = "", ""
		text = strings.ReplaceAll(text, failure.Error(), bare.Error()) + ". The log has the instance's own words"
		if Classify(failure) == ClassACL {
			text += ", which blame an ACL"
		}
	}
	// This is for a failure that was wrapped as mere text.
	return quotedWords.ReplaceAllString(text, "$1); the log has the rest")
}
