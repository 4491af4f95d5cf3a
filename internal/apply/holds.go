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
func (w *Writer[M]) Held() (held []Held) {
	for _, h := range w.holds.all() {
		held = append(held, Held{Table: h.table, Reason: withoutWords(*h.reason.Load()), Since: h.since})
	}
	return held
}

// RejectHeld fails the messages that have failed and are waiting to be tried again, and returns how many. Those that only
// wait behind them get their own try. A try that is under way is left to end, and may succeed; its message counts as
// rejected if ctx ends before that is known.
func (w *Writer[M]) RejectHeld(ctx context.Context) (rejected int) {
	held := w.holds.all()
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

// hold is one message's time in holds.
type hold struct {
	table  string
	since  time.Time
	reason atomic.Pointer[error]
	// reject ends the message's waiting.
	reject context.CancelFunc
	// failed tells one caller of RejectHeld how the hold ended.
	failed chan bool
}

type holds struct {
	mu  sync.Mutex
	set map[*hold]struct{}
}

func (hs *holds) add(table string, reason error, reject context.CancelFunc) *hold {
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

func (hs *holds) end(h *hold, failed bool) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	delete(hs.set, h)
	h.reject() // It has nothing left to end but its context.
	h.failed <- failed
	close(h.failed)
}

func (hs *holds) all() []*hold {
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
