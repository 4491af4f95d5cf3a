package tableoutput

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
)

const holdCheckInterval = 5 * time.Second

// written is how the write of a batch ended.
type written struct {
	results []apply.Result
	err     error
}

// hold makes /ready answer 503 while writes are held. Benthos does that only after ErrNotConnected, and then hands the
// batch over again, and stays unready until that call returns. Starting afresh would repeat writes, so the first write
// goes on, parked, and the second call waits for it.
type hold struct {
	mu sync.Mutex
	// showing is set from parking until the write ends. Benthos reconnects for one batch at a time, so no other may park.
	showing bool
	batch   service.MessageBatch
	done    <-chan written
}

func (o *tableOutput) writeOrPark(ctx context.Context, batch service.MessageBatch) written {
	if done := o.hold.claim(batch); done != nil {
		defer o.hold.end()
		return <-done
	}
	messages, done := o.messages(batch), make(chan written, 1)
	go func() { done <- o.write(ctx, batch, messages) }()
	for checks := time.Tick(holdCheckInterval); ; {
		select {
		case outcome := <-done:
			return outcome
		case <-checks:
			if o.writer.Holding() && o.hold.park(batch, done) {
				return written{err: service.ErrNotConnected}
			}
		}
	}
}

func (h *hold) park(batch service.MessageBatch, done <-chan written) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.showing {
		return false
	}
	h.showing, h.batch, h.done = true, batch, done
	return true
}

func (h *hold) isParked() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.done != nil
}

// claim returns the parked write if it is of this batch. It goes by content, since Benthos wraps the messages anew.
func (h *hold) claim(batch service.MessageBatch) (done <-chan written) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.done != nil && slices.EqualFunc(h.batch, batch, sameMessage) {
		done, h.batch, h.done = h.done, nil, nil
	}
	return done
}

func (h *hold) end() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.showing = false
}

func sameMessage(a, b *service.Message) bool {
	bodyA, _ := a.AsBytes()
	bodyB, _ := b.AsBytes()
	return bytes.Equal(bodyA, bodyB) && (a.GetError() == nil) == (b.GetError() == nil) && maps.Equal(metadataOf(a), metadataOf(b))
}

func metadataOf(msg *service.Message) map[string]string {
	metadata := map[string]string{}
	_ = msg.MetaWalk(func(key, value string) error {
		metadata[key] = value
		return nil
	})
	return metadata
}
