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
	// linger lets lanes that start together share a call.
	linger = 2 * time.Millisecond
	// mostLingers bounds the wait for a large batch, whose lanes take several lingers to start.
	mostLingers = 15
)

// batcher gathers the requests of many lanes into a Carrier's calls. A lane has one request out at a time, so a call never
// holds two for one key.
type batcher struct {
	carrier         Carrier
	slots, maxItems int
	regroups        bool
	settleTime      time.Duration
	// ctx is that of shared calls, which outlive any one of their senders.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	queue  []*queued
	calls  int // under way; at most slots
	weight int // of those calls
	round  round
	timer  *time.Timer // set while a dispatch is due
	// locked holds the Locks of the calls that are under way, or may be.
	locked map[string]bool
}

type queued struct {
	ctx  context.Context
	req  Request
	turn *turn
	// company is how many requests its call may hold, and shared, once it is answered, how many it did.
	company, shared int
	answer          chan Answer
}

func newBatcher(carrier Carrier, slots int, settleTime time.Duration) *batcher {
	capacity := carrier.Capacity()
	b := &batcher{
		carrier: carrier, slots: slots, maxItems: capacity.MaxItems, regroups: capacity.Regroups, settleTime: settleTime,
		round: round{slots: slots}, locked: map[string]bool{},
	}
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

// newCompany is that of a message which has been in no call.
func (b *batcher) newCompany() company { return company{most: b.maxItems, regroups: b.regroups} }

// send also returns how many requests shared the call.
func (b *batcher) send(ctx context.Context, req Request, turn *turn, company int) (_ Answer, shared int) {
	turn.enter(sending)
	if !turn.mayWrite() {
		return Answer{Err: ErrNotSent}, 0
	}
	item := &queued{ctx: ctx, req: req, turn: turn, company: company, answer: make(chan Answer, 1)}
	if company == 1 && len(req.Locks) == 0 {
		_ = b.carry(ctx, []*queued{item}) // The answer has the error too.
		return <-item.answer, 1
	}
	b.mu.Lock()
	b.queue = append(b.queue, item)
	b.schedule()
	b.mu.Unlock()
	defer context.AfterFunc(turn.lastCall(), func() { b.withdraw(item) })()
	select {
	case answer := <-item.answer:
		return answer, item.shared
	case <-ctx.Done():
		return Answer{Err: &Unserviced{MayHaveRun: true}}, 0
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
		b.gather(mostLingers)
	}
}

// gather lingers again while requests keep coming to idle slots. The first few would otherwise take every slot, and the rest
// need a second round of calls.
func (b *batcher) gather(lingers int) {
	queued := len(b.queue)
	b.timer = time.AfterFunc(linger, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if lingers > 1 && b.calls == 0 && len(b.queue) > queued {
			b.gather(lingers - 1)
			return
		}
		b.timer = nil
		b.dispatch()
	})
}

func (b *batcher) dispatch() {
	b.queue = slices.DeleteFunc(b.queue, func(item *queued) bool { return item.ctx.Err() != nil })
	capacity, waiting := b.carrier.Capacity(), weightOf(b.queue)
	packer := newPacker(b.queue, capacity, b.locked)
	for waiting > 0 && b.calls < b.slots && b.ctx.Err() == nil {
		items := packer.next(b.round.next(capacity, waiting, b.weight))
		if len(items) == 0 {
			break
		}
		b.calls, b.weight, waiting = b.calls+1, b.weight+weightOf(items), waiting-weightOf(items)
		b.running.Go(func() { b.call(items) })
	}
	b.queue = packer.left()
}

func weightOf(items []*queued) (weight int) {
	for _, item := range items {
		weight += item.req.weight()
	}
	return weight
}

func (b *batcher) call(items []*queued) {
	ctx := b.ctx
	if len(items) == 1 {
		ctx = items[0].ctx
	}
	err := b.carry(ctx, items)
	if mayBeRunning := isServerFailure(err) && !(Answer{Err: err}).showsEnd(); mayBeRunning {
		time.AfterFunc(b.settleTime, func() { b.unlock(items) })
	} else {
		defer b.unlock(items)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls, b.weight = b.calls-1, b.weight-weightOf(items)
	// In an outage the queued requests would only follow this call and end up unconfirmed too.
	if servicenow.IsTransient(err) {
		for _, item := range b.queue {
			item.answer <- Answer{Err: ErrNotSent}
		}
		b.queue = nil
	}
	b.schedule()
}

func (b *batcher) unlock(items []*queued) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, item := range items {
		for _, lock := range item.req.Locks {
			delete(b.locked, lock)
		}
	}
	b.schedule()
}

// carry answers every item, and returns the failure of the call as a whole.
func (b *batcher) carry(ctx context.Context, items []*queued) error {
	requests := make([]servicenow.Request, len(items))
	for i, item := range items {
		requests[i], item.shared = item.req.Request, len(items)
	}
	ctx, done := withdrawable(ctx, items)
	defer done()
	answers, err := b.carrier.Carry(ctx, requests)
	if errors.Is(err, servicenow.ErrWithdrawn) {
		err = ErrNotSent
	}
	for i, item := range items {
		if err != nil {
			item.answer <- Answer{Err: err, echo: i > 0}
		} else {
			item.answer <- answers[i]
		}
	}
	return err
}
