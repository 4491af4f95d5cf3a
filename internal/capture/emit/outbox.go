package emit

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/wait"
)

// maxHandouts stops a table from running ever further ahead of one batch that is never acknowledged.
const maxHandouts = 1024

// Outbox hands out the batches of one run of a table, and works out how far they have all been acknowledged. Only an
// Emitter puts anything in; anyone may watch.
type Outbox struct {
	queue *Queue
	// mayHandOut fails once the table may no longer be sent.
	mayHandOut               func(context.Context) error
	changed                  wait.Broadcast
	forChanges, forSnapshots tenant

	mu sync.Mutex
	// handouts run from the oldest unacknowledged batch on.
	handouts []*handout
	// busy holds the ids of the batches that are outstanding.
	busy  map[string]struct{}
	acked *checkpoint.Checkpoint
}

type handoutState int

const (
	outstanding handoutState = iota
	acknowledged
	// withdrawn is a batch that nobody took. Nothing after it can count as acknowledged.
	withdrawn
)

type handout struct {
	at    time.Time
	state handoutState
	// then holds once this batch and all before it are acknowledged.
	then *checkpoint.Checkpoint
}

func (h *handout) isOutstanding() bool { return h.state == outstanding }

// NewOutbox calls mayHandOut before each batch, once that batch counts as outstanding.
func NewOutbox(queue *Queue, mayHandOut func(context.Context) error) *Outbox {
	return &Outbox{
		queue: queue, mayHandOut: mayHandOut, busy: map[string]struct{}{},
		forChanges: tenant{room: queue.forChanges}, forSnapshots: tenant{room: queue.forSnapshots},
	}
}

// send hands a batch out once no outstanding batch holds any of its keys, so that nothing downstream can swap two
// versions of a row. It calls release when the batch has ended, however that is.
func (o *Outbox) send(ctx context.Context, batch *Batch, release func()) error {
	ids := make([]string, len(batch.Events))
	for i := range batch.Events {
		ids[i] = batch.Events[i].ID
	}
	if err := o.changed.Until(ctx, func() bool { return o.admits(ids) }); err != nil {
		release()
		return err
	}
	h := o.begin(ids)
	end := func(state handoutState) {
		o.end(h, ids, state)
		release()
	}
	batch.Ack = sync.OnceFunc(func() { end(acknowledged) })
	err := o.mayHandOut(ctx)
	if err == nil {
		err = wait.Send(ctx, o.queue.batches, batch)
	}
	if err != nil {
		end(withdrawn)
	}
	return err
}

func (o *Outbox) admits(ids []string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.handouts) < maxHandouts && !slices.ContainsFunc(ids, func(id string) bool {
		_, busy := o.busy[id]
		return busy
	})
}

func (o *Outbox) begin(ids []string) *handout {
	o.mu.Lock()
	defer o.mu.Unlock()
	h := &handout{at: time.Now()}
	o.handouts = append(o.handouts, h)
	for _, id := range ids {
		o.busy[id] = struct{}{}
	}
	return h
}

func (o *Outbox) end(h *handout, ids []string, state handoutState) {
	o.mu.Lock()
	defer o.mu.Unlock()
	h.state = state
	for _, id := range ids {
		delete(o.busy, id)
	}
	o.advance()
}

// record takes a checkpoint that holds once everything sent so far is acknowledged.
func (o *Outbox) record(progress checkpoint.Checkpoint) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.handouts) == 0 {
		o.handouts = append(o.handouts, &handout{state: acknowledged})
	}
	o.handouts[len(o.handouts)-1].then = &progress
	o.advance()
}

func (o *Outbox) advance() {
	for len(o.handouts) > 0 && o.handouts[0].state == acknowledged {
		if then := o.handouts[0].then; then != nil {
			o.acked = then
		}
		o.handouts[0], o.handouts = nil, o.handouts[1:]
	}
	o.changed.Notify()
}

// Acknowledged is the latest progress whose batches have all been delivered, or nil. The result is never modified.
func (o *Outbox) Acknowledged() *checkpoint.Checkpoint {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.acked
}

// AwaitBeyond waits until Acknowledged has another result than the one given.
func (o *Outbox) AwaitBeyond(ctx context.Context, known *checkpoint.Checkpoint) error {
	return o.changed.Until(ctx, func() bool { return o.Acknowledged() != known })
}

// Oldest returns how long the oldest outstanding batch has been out, if there is one.
func (o *Outbox) Oldest() (age time.Duration, found bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if at := slices.IndexFunc(o.handouts, (*handout).isOutstanding); at >= 0 {
		return time.Since(o.handouts[at].at), true
	}
	return 0, false
}

// IsEmpty reports whether no batch is outstanding.
func (o *Outbox) IsEmpty() bool {
	_, found := o.Oldest()
	return !found
}

// Flush waits until the batches that are outstanding now have ended.
func (o *Outbox) Flush(ctx context.Context) error {
	o.mu.Lock()
	earlier := slices.Clone(o.handouts)
	o.mu.Unlock()
	return o.changed.Until(ctx, func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		return !slices.ContainsFunc(earlier, (*handout).isOutstanding)
	})
}

// Drain waits until IsEmpty.
func (o *Outbox) Drain(ctx context.Context) error { return o.changed.Until(ctx, o.IsEmpty) }
