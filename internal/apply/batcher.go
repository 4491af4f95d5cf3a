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
	maxBatchItems   = 50
	firstBatchItems = 10 // until the instance's speed is known
	// minBatchShare is the fewest items worth a slot of their own.
	minBatchShare = 5
	// maxBatchBytes stays under the instance's 5 MB for input, after base64.
	maxBatchBytes = 3 << 20
	// batchDuration is a third of the instance's 30 s cap.
	batchDuration = 10 * time.Second
	// linger lets lanes that start together share a batch.
	linger            = 2 * time.Millisecond
	batchRefusalPause = 10 * time.Minute
)

// errNotSent hands a write back unsent, to wait its turn again.
var errNotSent = errors.New("not sent")

// unservicedError is an item that the instance says it did not run. One that was running at the time limit is listed so too.
type unservicedError struct{ mayHaveRun bool }

func (*unservicedError) Error() string {
	return "the instance ended the batch before it had answered this item"
}

// batcher gathers the writes of many lanes into Batch API calls. A lane has one write out at a time, so a batch never
// holds two for one key.
type batcher struct {
	client  *servicenow.Client
	log     Logger
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu           sync.Mutex
	queue        []*batchItem
	calls        int
	size         int
	timer        *time.Timer
	refusedUntil time.Time
}

type batchItem struct {
	ctx    context.Context
	req    servicenow.Request
	answer chan itemAnswer
}

type itemAnswer struct {
	resp *servicenow.Response
	err  error
}

func newBatcher(client *servicenow.Client, log Logger) *batcher {
	b := &batcher{client: client, log: log, size: firstBatchItems}
	b.ctx, b.cancel = context.WithCancel(context.Background())
	return b
}

func (b *batcher) close() {
	b.mu.Lock()
	b.cancel()
	b.mu.Unlock()
	b.running.Wait()
}

// send is Client.Send by way of a batch.
func (b *batcher) send(ctx context.Context, req servicenow.Request) (*servicenow.Response, error) {
	item := &batchItem{ctx, req, make(chan itemAnswer, 1)}
	b.mu.Lock()
	b.queue = append(b.queue, item)
	b.schedule()
	b.mu.Unlock()
	select {
	case answer := <-item.answer:
		return answer.resp, answer.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (b *batcher) schedule() {
	if b.timer == nil && len(b.queue) > 0 && b.calls < b.client.MaxConcurrent() {
		b.timer = time.AfterFunc(linger, b.dispatch)
	}
}

// dispatch spreads the queue over the slots, since the instance runs the items of a batch one after another.
func (b *batcher) dispatch() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.timer = nil
	b.queue = slices.DeleteFunc(b.queue, func(item *batchItem) bool { return item.ctx.Err() != nil })
	slots := b.client.MaxConcurrent()
	share := min(b.size, max(minBatchShare, (len(b.queue)+slots-1)/slots))
	if time.Now().Before(b.refusedUntil) {
		share = 1
	}
	for len(b.queue) > 0 && b.calls < slots && b.ctx.Err() == nil {
		n, size := 1, len(b.queue[0].req.Body)
		for ; n < min(share, len(b.queue)) && size+len(b.queue[n].req.Body) <= maxBatchBytes; n++ {
			size += len(b.queue[n].req.Body)
		}
		items := slices.Clone(b.queue[:n])
		b.queue = slices.Delete(b.queue, 0, n)
		b.calls++
		b.running.Go(func() { b.call(items) })
	}
}

func (b *batcher) call(items []*batchItem) {
	var err error
	if len(items) == 1 {
		var resp *servicenow.Response
		resp, err = b.client.Send(items[0].ctx, items[0].req)
		items[0].answer <- itemAnswer{resp, err}
	} else {
		err = b.callBatch(items)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.calls--
	// In an outage the queue would follow this call into doubt.
	if servicenow.IsTransient(err) {
		handBack(b.queue)
		b.queue = nil
	}
	b.schedule()
}

func handBack(items []*batchItem) {
	for _, item := range items {
		item.answer <- itemAnswer{err: errNotSent}
	}
}

func (b *batcher) callBatch(items []*batchItem) error {
	requests := make([]servicenow.Request, len(items))
	for i, item := range items {
		requests[i] = item.req
	}
	began := time.Now()
	answers, err := b.client.SendBatch(b.ctx, requests)
	if err != nil {
		b.fail(items, err)
		return err
	}

	// Items are taken to run in list order, unless the answer shows otherwise; then any of the rest may have been cut off.
	cut := slices.IndexFunc(answers, servicenow.BatchAnswer.Unserviced)
	inOrder := cut > 0 && !slices.ContainsFunc(answers[cut:], func(a servicenow.BatchAnswer) bool { return !a.Unserviced() })
	serviced := 0
	for i, answer := range answers {
		switch {
		case answer.Unserviced():
			items[i].answer <- itemAnswer{err: &unservicedError{mayHaveRun: i == cut || !inOrder}}
			continue
		case answer.Failure != nil:
			items[i].answer <- itemAnswer{err: answer.Failure}
		default:
			items[i].answer <- itemAnswer{resp: answer.Response}
		}
		serviced++
	}
	fits := int(time.Duration(serviced) * min(batchDuration, b.client.Timeout()/3) / max(time.Since(began), time.Millisecond))
	if cut >= 0 {
		fits = min(fits, serviced)
	}
	b.resize(fits)
	return nil
}

func (b *batcher) resize(fits int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size = max(2, min(fits, 2*b.size, maxBatchItems))
}

// fail answers the items of a call that failed as a whole. A refusal of the call is no verdict on any of them.
func (b *batcher) fail(items []*batchItem, err error) {
	failure := asFailure(err)
	if failure != nil && failure.Sent && (!failure.Transient() || isAbsent(err)) {
		b.mu.Lock()
		if time.Now().After(b.refusedUntil) {
			b.log.Warnf("The Batch API was refused, so writes go one to a request for %v; allow the user %s, or turn batch_api off: %v",
				batchRefusalPause, servicenow.BatchPath, err)
		}
		b.refusedUntil = time.Now().Add(batchRefusalPause)
		b.mu.Unlock()
		handBack(items)
		return
	}
	if errors.Is(err, servicenow.ErrTimeout) || servicenow.KindOf(err) == servicenow.KindTooBig {
		b.resize(len(items) / 2)
	}
	for _, item := range items {
		item.answer <- itemAnswer{err: err}
	}
}
