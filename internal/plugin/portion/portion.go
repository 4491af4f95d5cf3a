// Package portion bounds the memory of a stream in which a processor makes messages much larger, as when rows become files.
//
// Benthos runs a processor over a whole batch before any of it goes on, so only the input can hold messages back. The
// processor therefore [Announce]s what a message will weigh, and an [Input] hands its batches on in portions.
package portion

import (
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/engine"
)

// Bytes is the most that a portion weighs, unless it has only one message. Twice as much may be unacknowledged.
const Bytes = 32 << 20

// Scale returns how many bytes a message will have.
type Scale func(*service.Message) int64

// scalesKey leads to the *sync.Map whose keys are a stream's *Scale. Resources belong to the stream "".
type scalesKey struct{ stream string }

func scalesOf(res *service.Resources, stream string) *sync.Map {
	scales, _ := res.GetOrSetGeneric(scalesKey{stream}, new(sync.Map))
	return scales.(*sync.Map)
}

// Announce makes the inputs of the component's stream weigh their messages, until withdraw is called.
func Announce(res *service.Resources, scale Scale) (withdraw func()) {
	scales := scalesOf(res, engine.Stream(res))
	scales.Store(&scale, nil)
	return func() { scales.Delete(&scale) }
}

// Portion is a stretch of a batch.
type Portion struct {
	Messages service.MessageBatch
	// Weight is at most twice Bytes, so that any message can go on by itself.
	Weight int64
}

// Splitter cuts batches by what has been announced in one stream.
type Splitter struct{ own, shared *sync.Map }

// NewSplitter takes the resources of a component of that stream.
func NewSplitter(res *service.Resources) Splitter {
	return Splitter{scalesOf(res, engine.Stream(res)), scalesOf(res, "")}
}

// Split keeps the messages' order. Where nothing was announced, the one portion weighs nothing.
func (s Splitter) Split(batch service.MessageBatch) (portions []Portion) {
	var scales []Scale
	collect := func(scale, _ any) bool {
		scales = append(scales, *scale.(*Scale))
		return true
	}
	if s.own.Range(collect); s.shared != s.own {
		s.shared.Range(collect)
	}
	start, total := 0, int64(0)
	for i, msg := range batch {
		var weight int64
		for _, scale := range scales {
			weight = max(weight, min(scale(msg), 2*Bytes))
		}
		if total > 0 && weight > 0 && total+weight > Bytes {
			portions, start, total = append(portions, Portion{batch[start:i:i], total}), i, 0
		}
		total += weight
	}
	return append(portions, Portion{batch[start:], total})
}
