package emit

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/snconnect/snconnect/internal/wait"
)

const (
	roomBytes = 12 << 20
	// eventOverhead is roughly what a message costs besides its body.
	eventOverhead = 1024
)

// room bounds the bytes that all tables have handed out and not had acknowledged. When the shared part is full, each table
// may still have one batch in the spare part, so that one whose rows the output never accepts holds up no other.
type room struct{ shared, spare *semaphore.Weighted }

func newRoom() room { return room{semaphore.NewWeighted(roomBytes), semaphore.NewWeighted(roomBytes)} }

// tenant is one table's use of a room.
type tenant struct {
	room
	holdsSpare atomic.Bool
	released   wait.Broadcast
}

// reserve waits for room for n events, and returns the function that gives it back. More than all the room goes alone.
func (t *tenant) reserve(ctx context.Context, n int, body func(i int) []byte) (release func(), err error) {
	bytes := int64(0)
	for i := range n {
		bytes += int64(len(body(i)) + eventOverhead)
	}
	bytes = min(bytes, roomBytes)
	var part *semaphore.Weighted
	_ = t.released.Until(ctx, func() bool {
		if t.shared.TryAcquire(bytes) {
			part = t.shared
		} else if t.holdsSpare.CompareAndSwap(false, true) {
			part = t.spare
		}
		return part != nil
	})
	leave := func() {
		if part == t.spare {
			t.holdsSpare.Store(false)
		}
		t.released.Notify()
	}
	if part == nil || (part == t.spare && part.Acquire(ctx, bytes) != nil) {
		leave()
		return nil, ctx.Err()
	}
	return func() {
		part.Release(bytes)
		leave()
	}, nil
}
