package apply

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

const maxReplays = 40_000

// replays remembers nacked messages, which inputs offer again at once and for ever. It slows them down, and gives them
// back their unconfirmed requests, so that a replay is no blind repeat.
type replays struct {
	retry  servicenow.RetryPolicy
	nacked *lru.Cache[string, history] // by fingerprint
}

// history is what a message's earlier passes have left. It is zero on the first.
type history struct {
	nacks               int
	nackedAt, notBefore time.Time
	unconfirmed         [verbs]*Unconfirmed
}

func newReplays(retry servicenow.RetryPolicy) *replays {
	nacked, _ := lru.New[string, history](maxReplays) // It fails only for a size below 1.
	return &replays{retry, nacked}
}

// expect notes a message that is about to be nacked.
func (r *replays) expect(plan Plan, past history) {
	waits := wait.Backoff{First: r.retry.InitialInterval, Longest: r.retry.MaxInterval}
	past.nacks, past.nackedAt = past.nacks+1, time.Now()
	delay := min(waits.After(past.nacks), waits.Longest)
	if !plan.Unique {
		delay = min(delay, time.Second) // What comes next may be another message with the same content.
	}
	past.notBefore = past.nackedAt.Add(delay)
	r.nacked.Add(plan.Fingerprint, past)
}

// keep notes the unconfirmed requests of a message that is given back, since it may come back to this process.
func (r *replays) keep(plan Plan, past history) {
	if past.unconfirmed != [verbs]*Unconfirmed{} {
		past.nackedAt = time.Now()
		r.nacked.Add(plan.Fingerprint, past)
	}
}

// recall hands over a message's history, and forgets it.
func (r *replays) recall(plan Plan) history {
	past, _ := r.nacked.Peek(plan.Fingerprint)
	if !r.nacked.Remove(plan.Fingerprint) || (!plan.Unique && time.Since(past.nackedAt) > time.Minute) {
		return history{}
	}
	return past
}
