package emit

import "golang.org/x/sync/semaphore"

const (
	// maxUnackedBytes bounds what a reader has handed out and not had acknowledged, over all its tables.
	maxUnackedBytes = 16 << 20
	// eventOverhead is roughly what a message costs besides its body.
	eventOverhead = 1024
)

// Queue is where all tables of a reader send.
type Queue struct {
	batches chan *Batch
	room    *semaphore.Weighted
}

// NewQueue returns an empty one.
func NewQueue() *Queue {
	return &Queue{batches: make(chan *Batch), room: semaphore.NewWeighted(maxUnackedBytes)}
}

// Batches is never closed.
func (q *Queue) Batches() <-chan *Batch { return q.batches }

// weigh returns the room that a batch takes. One that is larger than all the room goes alone.
func weigh(batch *Batch) (bytes int64) {
	for i := range batch.Events {
		bytes += int64(len(batch.Events[i].Body) + eventOverhead)
	}
	return min(bytes, maxUnackedBytes)
}
