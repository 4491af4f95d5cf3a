package apply

import (
	"context"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
)

// failuresToTrip is more than one, so that a stray failure stalls no other key.
const failuresToTrip = 3

// breaker is a circuit breaker. Once tripped it lets one trial through at a time, at growing intervals. Without it every
// waiting message would try on its own, and each would end up unconfirmed.
type breaker struct {
	waits  wait.Backoff
	queue  wait.Lock // held by the message whose trial is next
	resets wait.Broadcast

	mu               sync.Mutex
	failures, trials int // since the last reset
	nextTrial        time.Time
}

func (b *breaker) fail() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failures++
	if b.failures == failuresToTrip {
		b.trials, b.nextTrial = 1, time.Now().Add(b.waits.After(1))
	}
}

func (b *breaker) reset() (wasTripped bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	wasTripped, b.failures = b.failures >= failuresToTrip, 0
	b.resets.Notify()
	return wasTripped
}

func (b *breaker) state() (tripped bool, nextTrial time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failures >= failuresToTrip, b.nextTrial
}

func (b *breaker) isTripped() bool {
	tripped, _ := b.state()
	return tripped
}

// await returns when the breaker is reset, or with trial set when it is the caller's turn to try while it is tripped.
func (b *breaker) await(ctx context.Context) (trial bool, err error) {
	if err := b.queue.Lock(ctx); err != nil {
		return false, err
	}
	defer b.queue.Unlock()
	reset := b.resets.Next()
	tripped, nextTrial := b.state()
	if !tripped {
		return false, nil
	}
	select {
	case <-time.After(time.Until(nextTrial)):
	case <-reset:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.trials++
	b.nextTrial = time.Now().Add(b.waits.After(b.trials))
	return true, nil
}
