package wait

import (
	"context"
	"sync"
	"time"
)

// Broadcast wakes everyone who waits for something to change. The zero value is ready to use.
type Broadcast struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next is closed at the next Notify. Take it before looking at the state, or a change in between is missed.
func (b *Broadcast) Next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next == nil {
		b.next = make(chan struct{})
	}
	return b.next
}

// Notify wakes all who wait now.
func (b *Broadcast) Notify() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.next != nil {
		close(b.next)
		b.next = nil
	}
}

// Until asks ready now and after each Notify, until it says yes. It returns ctx's error if that has ended by then.
func (b *Broadcast) Until(ctx context.Context, ready func() bool) error {
	for {
		changed := b.Next()
		if ready() {
			return ctx.Err()
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Wakeup tells one goroutine, which receives from it, that there is work. Unlike a Broadcast it is kept until then.
type Wakeup chan struct{}

// NewWakeup returns one that has not been raised.
func NewWakeup() Wakeup { return make(Wakeup, 1) }

// Raise never blocks. Several that are not received in between count as one.
func (w Wakeup) Raise() {
	select {
	case w <- struct{}{}:
	default:
	}
}

// Await returns when it is raised, after d, or when ctx ends.
func (w Wakeup) Await(ctx context.Context, d time.Duration) {
	select {
	case <-w:
	case <-time.After(d):
	case <-ctx.Done():
	}
}
