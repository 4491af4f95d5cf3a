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

// rowTag says which row a message came from. It travels in a message's context, which outlasts
// any change to its body and its metadata.
type rowTag struct {
	index int
	into  *recording
}

type rowTagKey struct{}

// recording collects, by row, what reaches the sinks in one Run.
type recording struct {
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
		tag, known := msg.Context().Value(rowTagKey{}).(rowTag)
		if !known {
			return errors.New("a processor made a message that belongs to no row")
		}
		if deliveries == nil {
			deliveries = tag.into.sinks[r.sink].deliveries(batch)
		}
		tag.into.mu.Lock()
		tag.into.deliveries[tag.index] = append(tag.into.deliveries[tag.index], deliveries[i])
		tag.into.mu.Unlock()
	}
	return nil
}
