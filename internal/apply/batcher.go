package apply

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	// minShare is the fewest requests worth a call of their own.
	minShare = 5
	// linger lets lanes that start together share a call.
	linger = 2 * time.Millisecond
)

// batcher gathers the requests of many lanes into a Carrier's calls. A lane has one request out at a time, so a call never
// holds two for one key.
type batcher struct {
	carrier         Carrier
	slots, maxItems int
	// ctx is that of shared calls, which outlive any one of their senders.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu    sync.Mutex
	queue []*queued
	calls int         // under way; at most slots
	timer *time.Timer // set while a dispatch is due
}

type queued struct {
	ctx    context.Context
	req    servicenow.Request
	turn   *turn
	answer chan Answer
}

func newBatcher(carrier Carrier, slots int) *batcher {
	b := &batcher{carrier: carrier, slots: slots, maxItems: carrier.Capacity().MaxItems}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	return b
}

// lanesToFill is how many lanes it takes to keep every slot busy.
func (b *batcher) lanesToFill() int {
	if b.maxItems == 1 {
		return b.slots
	}
	return 2 * b.slots * b.maxItems // a full call in every slot, and another ready for it
}

func (b *batcher) close() {
	b.mu.Lock()
	b.cancel()
	b.mu.Unlock()
	b.running.Wait()
}

func (b *batcher) send(ctx context.Context, req servicenow.Request, turn *turn, alone bool) Answer {
	turn.enter(sending)
	if !turn.mayWrite() {
		return Answer{Err: ErrNotSent}
	}
	item := &queued{ctx, req, turn, make(chan Answer, 1)}
	if alone || b.maxItems == 1 {
		_ = b.carry(ctx, []*queued{item}) // The answer has the error too.
		return <-item.answer
	}
	b.mu.Lock()
	b.queue = append(b.queue, item)
	b.schedule()
	b.mu.Unlock()
	defer context.AfterFunc(turn.lastCall(), func() { b.withdraw(item) })()
	select {
	case answer := <-item.answer:
		return answer
	case <-ctx.Done():
		return Answer{Err: &Unserviced{MayHaveRun: true}}
	}
}

// withdraw hands an item back unless a call has taken it.
func (b *batcher) withdraw(item *queued) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if at := slices.Index(b.queue, item); at >= 0 {
		b.queue = slices.Delete(b.queue, at, at+1)
		item.answer <- Answer{Err: ErrNotSent}
	}
}

func (b *batcher) schedule() {
	if b.timer == nil && len(b.queue) > 0 && b.calls < b.slots {
		b.timer = time.AfterFunc(linger, b.dispatch)
	}
}

// dispatch spreads the queue over the slots, since the instance runs the items of a call one after another.
func (b *batcher) dispatch() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.timer = nil
	b.queue = slices.DeleteFunc(b.queue, func(item *queued) bool { return item.ctx.Err() != nil })
	capacity := b.carrier.Capacity()
	share := min(capacity.Items, max(minShare, (len(b.queue)+b.slots-1)/b.slots))
	for len(b.queue) > 0 && b.calls < b.slots && b.ctx.Err() == nil {
		n, size := 1, len(b.queue[0].req.Body)
		for ; n < min(share, len(b.queue)) && size+len(b.queue[n].req.Body) <= capacity.Bytes; n++ {
			size += len(b.queue[n].req.Body)
		}
		items := slices.Clone(b.queue[:n])
		b.queue = slices.Delete(b.queue, 0, n)
		b.calls++
		b.running.Go(func() { b.call(items) })
	}
}

func (b *batcher) call(items []*queued) {
	ctx := b.ctx
	if len(items) == 1 {
		ctx = items[0].ctx
	}
	err := b.carry(ctx, items)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls--
	// In an outage the queued requests would only follow this call and end up unconfirmed too.
	if servicenow.IsTransient(err) {
		for _, item := range b.queue {
			item.answer <- Answer{Err: ErrNotSent}
		}
		b.queue = nil
	}
	b.schedule()
}

// carry answers every item, and returns the failure of the call as a whole.
func (b *batcher) carry(ctx context.Context, items []*queued) error {
	requests := make([]servicenow.Request, len(items))
	for i, item := range items {
		requests[i] = item.req
	}
	ctx, done := withdrawable(ctx, items)
	defer done()
	answers, err := b.carrier.Carry(ctx, requests)
	if errors.Is(err, servicenow.ErrWithdrawn) {
		err = ErrNotSent
	}
	for i, item := range items {
		if err != nil {
			item.answer <- Answer{Err: err}
		} else {
			item.answer <- answers[i]
		}
	}
	return err
}
