package apply

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// lookTime is what a recalled message gets, beyond SettleTime, to find out what became of a request.
const lookTime = 2 * time.Second

// Claim ties a message to a source that may want it back, as a consumer does when its partition goes to another.
type Claim interface {
	// Recalled ends when no write may begin any more, and Overdue when one that has begun must be abandoned.
	Recalled() context.Context
	Overdue() context.Context
	// Owned is asked just before each write. If it says no, Recalled has ended.
	Owned() bool
	// Note is what the message was last given back with.
	Note() string
	// TakenOver is when the source followed another owner, whose last writes may be slow to show. It may be zero.
	TakenOver() time.Time
	// Finish says that the message has its result.
	Finish()
	// GiveBack returns false if the source no longer takes the message, which must then be written after all.
	GiveBack(note string) bool
}

// kept is the Claim of a message that nobody will want back.
type kept struct{}

func (kept) Recalled() context.Context { return context.Background() }
func (kept) Overdue() context.Context  { return context.Background() }
func (kept) Owned() bool               { return true }
func (kept) Note() string              { return "" }
func (kept) TakenOver() time.Time      { return time.Time{} }
func (kept) Finish()                   {}
func (kept) GiveBack(string) bool      { return false }

// stage says what a recall does to a turn.
type stage int

const (
	// untouched has left nothing on the instance, and ends at once.
	untouched stage = iota
	// sending has a request under way, or has written part of the message. It goes on until it is overdue.
	sending
	// unsure has a request whose outcome is unknown. It may wait for that and look, but not send again.
	unsure
)

// turn is the time for which one message is worked on. It ends that work when the message is recalled.
type turn struct {
	claim      Claim
	settleTime time.Duration
	cancel     context.CancelFunc

	mu    sync.Mutex
	stage stage
	// halfDone is set once a request is proven. The next owner would repeat that, so any further ones are let out.
	halfDone bool
}

// beginTurn returns the context to work under, and the function that ends the turn.
func beginTurn(ctx context.Context, claim Claim, settleTime time.Duration) (context.Context, *turn, func()) {
	ctx, cancel := context.WithCancel(ctx)
	t := &turn{claim: claim, settleTime: settleTime, cancel: cancel}
	t.review()
	ignoreRecall, ignoreOverdue := context.AfterFunc(claim.Recalled(), t.review), context.AfterFunc(claim.Overdue(), cancel)
	return ctx, t, func() {
		ignoreRecall()
		ignoreOverdue()
		cancel()
	}
}

func (t *turn) review() {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.claim.Recalled().Err() == nil, t.halfDone:
	case t.stage == untouched:
		t.cancel()
	case t.stage == unsure:
		time.AfterFunc(t.settleTime+lookTime, t.cancel)
	}
}

func (t *turn) enter(s stage) {
	t.mu.Lock()
	t.stage = s
	t.mu.Unlock()
	t.review()
}

func (t *turn) noteProven() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.halfDone = true
}

// lastCall ends when a write that has not left no longer may.
func (t *turn) lastCall() context.Context {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.halfDone {
		return t.claim.Overdue()
	}
	return t.claim.Recalled()
}

func (t *turn) mayWrite() bool { return t.claim.Owned() && t.lastCall().Err() == nil }

// withdrawable returns the context for a call that may leave only while each of its messages may be written.
func withdrawable(ctx context.Context, items []*queued) (_ context.Context, done func()) {
	when, withdraw := context.WithCancel(context.Background())
	var watches []func() bool
	for _, item := range items {
		watches = append(watches, context.AfterFunc(item.turn.lastCall(), withdraw))
	}
	wanted := func() bool {
		return !slices.ContainsFunc(items, func(item *queued) bool { return !item.turn.mayWrite() })
	}
	return servicenow.Withdrawal{When: when, Wanted: wanted}.Attach(ctx), func() {
		for _, stop := range watches {
			stop()
		}
		withdraw()
	}
}
