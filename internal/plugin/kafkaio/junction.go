package kafkaio

import (
	"slices"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/engine"
	"github.com/snconnect/snconnect/internal/status/live"
)

// Junction is where the Kafka and Hermes components of one stream find each other. Each joins when it is built, which
// Benthos does to inputs first.
type Junction struct {
	mu          sync.Mutex
	replication *live.Replication
	inputs      []*Input
	outputs     []*Output
}

type junctionKey struct{ stream string }

// JunctionOf returns that of a component's stream.
func JunctionOf(res *service.Resources) *Junction {
	j, _ := res.GetOrSetGeneric(junctionKey{engine.Stream(res)}, &Junction{})
	return j.(*Junction)
}

// ReportTo has the Kafka and Hermes components that share res, and have yet to be built, report into one replication. For a
// stream from a service.StreamBuilder, call it with the stream's Resources before Run.
func ReportTo(res *service.Resources, replication *live.Replication) {
	j := JunctionOf(res)
	j.change(func() { j.replication = replication })
}

// Replication is what ReportTo was given, and nil in a plain pipeline.
func (j *Junction) Replication() *live.Replication {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.replication
}

// Inputs are those that have not been closed.
func (j *Junction) Inputs() []*Input {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.inputs)
}

// MainOutput returns the one that is offered every message, or nil.
func (j *Junction) MainOutput() *Output {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, out := range slices.Backward(j.outputs) {
		if out.main {
			return out
		}
	}
	return nil
}

// Into names the cluster of the MainOutput. It is empty until that is known.
func (j *Junction) Into() string {
	out := j.MainOutput()
	switch {
	case out == nil:
		return ""
	case out.IsHermes():
		return out.cfg.Instance // Its cluster changes at each failover.
	}
	return out.cfg.Producer.ClusterID()
}

// LocalClusterID is the id of the end of a copy that is not Hermes. It is empty until that is known.
func (j *Junction) LocalClusterID() string {
	if out := j.MainOutput(); out != nil && !out.IsHermes() {
		return out.cfg.Producer.ClusterID()
	}
	for _, in := range j.Inputs() {
		if !in.IsHermes() {
			return in.cfg.Sources[0].Consumer.ClusterID()
		}
	}
	return ""
}

// IntoHermes is Into if that is a Hermes, and else empty.
func (j *Junction) IntoHermes() string {
	if out := j.MainOutput(); out != nil {
		return out.cfg.Instance
	}
	return ""
}

func (j *Junction) change(do func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	do()
}

func (j *Junction) joinInput(in *Input) (leave func()) { return join(j, &j.inputs, in) }

func (j *Junction) joinOutput(out *Output) (leave func()) { return join(j, &j.outputs, out) }

func join[T comparable](j *Junction, list *[]T, member T) (leave func()) {
	j.change(func() { *list = append(*list, member) })
	return func() {
		j.change(func() { *list = slices.DeleteFunc(*list, func(other T) bool { return other == member }) })
	}
}

// isMainOutput reports whether the way to an output leads through no choice, but for being the first of a fallback.
func isMainOutput(res *service.Resources) bool {
	path := engine.Path(res)
	for i, step := range path {
		wraps := slices.Contains([]string{"output", "fallback", "reject_errored", "retry", "drop_on"}, step)
		if !wraps && (step != "0" || i == 0 || path[i-1] != "fallback") {
			return false
		}
	}
	return true
}
