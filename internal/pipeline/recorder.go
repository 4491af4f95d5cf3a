package pipeline

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"
)

const recorderName = "snconnect_recorder"

// registerRecorder waits until it is needed, so that no other command lists the output or accepts it in a pipeline.
var registerRecorder = sync.OnceValue(func() error {
	return service.RegisterBatchOutput(recorderName, service.NewConfigSpec().Field(service.NewStringField("sink")),
		func(conf *service.ParsedConfig, _ *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error) {
			text, _ := conf.FieldString("sink")
			sink, err := strconv.Atoi(text)
			return recorder{sink}, service.BatchPolicy{}, 1, err
		})
})

// origin travels in a message's context, which outlasts any change to its body and its metadata.
type origin struct {
	index int
	run   *run
}

type originKey struct{}

type run struct {
	sinks      []*Sink
	mu         sync.Mutex
	deliveries [][]Delivery
}

// recorder stands in for the rehearsal's sink with this index.
type recorder struct{ sink int }

func (recorder) Connect(context.Context) error { return nil }

func (recorder) Close(context.Context) error { return nil }

func (r recorder) WriteBatch(_ context.Context, batch service.MessageBatch) error {
	var deliveries []Delivery
	for i, msg := range batch {
		from, known := msg.Context().Value(originKey{}).(origin)
		if !known {
			return errors.New("a processor made a message that belongs to no row")
		}
		if deliveries == nil {
			deliveries = from.run.sinks[r.sink].deliveries(batch)
		}
		from.run.mu.Lock()
		from.run.deliveries[from.index] = append(from.run.deliveries[from.index], deliveries[i])
		from.run.mu.Unlock()
	}
	return nil
}
