package kafkaio

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/kafka"
)

// spareWorkers is above what rationed consumers have in flight: 256 batches each, and one for each further topic.
const spareWorkers = 1536

const askToAbandonEvery = 500 * time.Millisecond

// MaxInFlightDocs describes an output's max_in_flight.
const MaxInFlightDocs = "How many batches are written at once. The ServiceNow and Kafka inputs keep order at any value; other inputs need 1. " +
	"Above 1 it counts for each topic that a Kafka or Hermes input reads, so that one that cannot be written holds up no other."

// Workers is the max_in_flight to give Benthos. A held write keeps its worker, so a topic that cannot be written would take
// them all. Where the stream reads several topics there are therefore workers to spare, each topic gets MaxInFlight turns of
// its own, and the consumers bound the memory. A MaxInFlight of 1 asks for order across batches, which needs one worker.
func (out *Output) Workers() int {
	if out.turns == nil {
		return out.cfg.MaxInFlight
	}
	return out.cfg.MaxInFlight + spareWorkers
}

// turns limits the writes of each source topic.
type turns struct {
	each    int
	byTopic sync.Map // of *kafka.Topic, which is nil for other inputs, to chan struct{}
}

// newTurns rations the consumers of inputs, or returns nil if no topic could be in another's way.
func newTurns(each int, inputs []*Input) *turns {
	several := len(inputs) > 1 || slices.ContainsFunc(inputs, func(in *Input) bool { return !in.cfg.Sources[0].Consumer.ReadsOneTopic() })
	if each == 1 || !several {
		return nil
	}
	for _, in := range inputs {
		in.each((*kafka.Consumer).Ration)
	}
	return &turns{each: each}
}

// take may be called on nil. It asks abandon while it waits, since the turns of a topic that is held up never end.
func (t *turns) take(ctx context.Context, batch service.MessageBatch, abandon func() bool) (end func(), err error) {
	if t == nil {
		return func() {}, nil
	}
	var source *kafka.Topic
	if o := originOf(batch[0]); o != nil {
		source = o.batch.Topic
	}
	found, _ := t.byTopic.LoadOrStore(source, make(chan struct{}, t.each))
	taken := found.(chan struct{})
	for ask := time.Tick(askToAbandonEvery); ; {
		select {
		case taken <- struct{}{}:
			return func() { <-taken }, nil
		case <-ask:
			if abandon() {
				return nil, kafka.ErrAbandoned
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
