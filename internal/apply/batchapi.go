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
	// maxBatchBytes stays under the instance's 5 MB for input, after base64.
	maxBatchBytes = 3 << 20
	// batchDuration is a third of the instance's 30 s cap.
	batchDuration     = 10 * time.Second
	batchRefusalPause = 10 * time.Minute
)

// BatchAPI returns the Carrier that wraps requests to any JSON API in calls to the Batch API, sized to the instance's speed.
func BatchAPI(client *servicenow.Client, log Logger) Carrier {
	return &batchAPI{client: client, log: log, size: firstBatchItems}
}

type batchAPI struct {
	client *servicenow.Client
	log    Logger

	mu           sync.Mutex
	size         int
	refusedUntil time.Time
}

func (b *batchAPI) Capacity() Capacity {
	b.mu.Lock()
	defer b.mu.Unlock()
	capacity := Capacity{Items: min(b.size, b.client.AffordableItems()), MaxItems: maxBatchItems, Bytes: maxBatchBytes}
	if time.Now().Before(b.refusedUntil) {
		capacity.Items = 1
	}
	return capacity
}

func (b *batchAPI) Carry(ctx context.Context, requests []servicenow.Request) ([]Answer, error) {
	if len(requests) == 1 {
		return Direct(b.client).Carry(ctx, requests)
	}
	began := time.Now()
	items, err := b.client.SendBatch(ctx, requests)
	if err != nil {
		return nil, b.failed(len(requests), err)
	}

	// The item that was running at the time limit is listed as unserviced too. Items are taken to run in list order,
	// unless the answer shows otherwise; then it may be any of the rest.
	cut := slices.IndexFunc(items, servicenow.BatchAnswer.Unserviced)
	inOrder := cut > 0 && !slices.ContainsFunc(items[cut:], func(a servicenow.BatchAnswer) bool { return !a.Unserviced() })
	answers, serviced := make([]Answer, len(items)), len(items)
	for i, item := range items {
		switch {
		case item.Unserviced():
			answers[i].Err = &Unserviced{MayHaveRun: i == cut || !inOrder}
			serviced--
		case item.Failure != nil:
			answers[i].Err = item.Failure
		default:
			answers[i].Response = item.Response
		}
	}
	fits := int(time.Duration(serviced) * min(batchDuration, b.client.Timeout()/3) / max(time.Since(began), time.Millisecond))
	if cut >= 0 {
		fits = min(fits, serviced)
	}
	b.resize(fits)
	return answers, nil
}

func (b *batchAPI) resize(fits int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.size = max(2, min(fits, 2*b.size, maxBatchItems))
}

// failed returns the error for the items of a call that failed as a whole. A refusal of the call is no verdict on any of them.
func (b *batchAPI) failed(items int, err error) error {
	if failure := asFailure(err); failure == nil || !failure.Sent || (failure.Transient() && !NotOffered(err)) {
		if errors.Is(err, servicenow.ErrTimeout) || servicenow.KindOf(err) == servicenow.KindTooBig {
			b.resize(items / 2)
		}
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if time.Now().After(b.refusedUntil) {
		b.log.Warnf("The Batch API was refused, so writes go one to a request for %v; allow the user %s, or turn batch_api off: %v",
			batchRefusalPause, servicenow.BatchPath, err)
	}
	b.refusedUntil = time.Now().Add(batchRefusalPause)
	return ErrNotSent
}
