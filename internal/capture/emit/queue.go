package emit

import (
	"context"

	"golang.org/x/sync/semaphore"
)

const (
	// maxUnackedBytes bounds what a reader has handed out and not had acknowledged, over all its tables: once for changes
	// and once for snapshots, so that a snapshot never makes a change wait for room.
	maxUnackedBytes = 16 << 20
	// eventOverhead is roughly what a message costs besides its body.
	eventOverhead = 1024
)

// Queue is where all tables of a reader send.
type Queue struct {
	batches                chan *Batch
	forChanges, forCopying *semaphore.Weighted
}

// NewQueue returns an empty one.
func NewQueue() *Queue {
	return &Queue{
		batches: make(chan *Batch), forChanges: semaphore.NewWeighted(maxUnackedBytes), forCopying: semaphore.NewWeighted(maxUnackedBytes),
	}
}

// Batches is never closed.
func (q *Queue) Batches() <-chan *Batch { return q.batches }

// reserve waits for room for n events, and returns the function that gives it back. More than all the room goes alone.
func reserve(ctx context.Context, room *semaphore.Weighted, n int, body func(i int) []byte) (release func(), err error) {
	bytes := int64(0)
	for i := range n {
		bytes += int64(len(body(i)) + eventOverhead)
	}
	if n == 0 {
		return func() {}, nil // Even no room has to queue.
	}
	bytes = min(bytes, maxUnackedBytes)
	if err := room.Acquire(ctx, bytes); err != nil {
		return nil, err
	}
	return func() { room.Release(bytes) }, nil
}
