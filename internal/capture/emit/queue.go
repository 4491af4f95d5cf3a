package emit

// Queue is where all tables of a reader send. Changes and snapshots have a room each, so that no change waits for a
// snapshot's.
type Queue struct {
	batches                  chan *Batch
	forChanges, forSnapshots room
}

// NewQueue returns an empty one.
func NewQueue() *Queue {
	return &Queue{batches: make(chan *Batch), forChanges: newRoom(), forSnapshots: newRoom()}
}

// Batches is never closed.
func (q *Queue) Batches() <-chan *Batch { return q.batches }
