// Package hold makes /ready answer 503 while an output's write is held up, without starting the write again.
//
// Benthos turns unready only when WriteBatch returns ErrNotConnected. It then calls Connect and offers the same batch
// again, and sending that afresh would repeat what has been stored. So the write carries on, parked, and the second call
// resumes waiting for it.
package hold

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"
)

// Writes is the held writes of one output. The zero value is ready, and safe for concurrent use.
type Writes[W comparable] struct {
	mu   sync.Mutex
	held map[W]bool
}

// bookmark ties a write to its batch. Benthos wraps the messages anew for each call, so it rides in the first one's error
// slot: the only place that is the message's own and shared with no copy.
type bookmark[W comparable] struct {
	write     W
	displaced error
}

func (*bookmark[W]) Error() string { return "the write is held" }

// Park notes a batch's write as held until Release, and returns the error for WriteBatch to return.
func (h *Writes[W]) Park(batch service.MessageBatch, write W) error {
	batch[0].SetError(&bookmark[W]{write, batch[0].GetError()})
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.held == nil {
		h.held = map[W]bool{}
	}
	h.held[write] = true
	return service.ErrNotConnected
}

// Resume returns the write that was parked for a batch, if any, and leaves the batch as it was. That must not be empty.
func (h *Writes[W]) Resume(batch service.MessageBatch) (write W, held bool) {
	mark, ok := errors.AsType[*bookmark[W]](batch[0].GetError())
	if !ok {
		return write, false
	}
	batch[0].SetError(mark.displaced)
	h.mu.Lock()
	defer h.mu.Unlock()
	return mark.write, h.held[mark.write]
}

// Release forgets a write that has ended. It need not have been parked.
func (h *Writes[W]) Release(write W) {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.held, write)
}

// All returns the held writes, in no order.
func (h *Writes[W]) All() []W {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Keys(h.held))
}
