package hermesio

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
)

// reading is how one topic stands on one cluster.
type reading struct {
	kafka.TopicStatus
	cluster, warning string
}

// source is one topic, on each cluster that it is read from.
type source []reading

// sources is what some inputs read. The empty name has the clusters that are in trouble before any topic is known on them.
type sources struct{ byTopic map[string]source }

func readSources(inputs []*kafkaio.Input) sources {
	s := sources{map[string]source{}}
	for _, in := range inputs {
		for _, consumer := range in.Consumers() {
			warning := consumer.SharedGroup()
			for _, topic := range consumer.Status() {
				s.byTopic[topic.Topic] = append(s.byTopic[topic.Topic], reading{topic, consumer.Name(), warning})
			}
		}
	}
	return s
}

func (s sources) topics() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.byTopic)), func(topic string) bool { return topic == "" })
}

func (s sources) of(topic string) source {
	if topic == "" {
		return s.byTopic[""]
	}
	return slices.Concat(s.byTopic[topic], s.byTopic[""])
}

func (s source) partitions() (most int32) {
	for _, r := range s {
		most = max(most, r.Partitions)
	}
	return most
}

func (s source) acknowledged(topic string) kafkaio.Link {
	link := kafkaio.Link{Source: topic}
	for _, r := range s {
		link.Messages, link.Bytes = link.Messages+r.Messages, link.Bytes+r.Bytes
	}
	return link
}

// observe sums up the clusters, and the obstacle that the output sees. It leaves the counts to the caller.
func (s source) observe(obstacle error) (seen live.Observation) {
	var (
		unreadable, missing []string
		heldUp              error
	)
	connecting, stalled := errors.Is(obstacle, kafka.ErrConnecting), false
	if !connecting {
		heldUp = obstacle
	}
	for _, r := range s {
		seen.Lag += r.Lag
		seen.Warnings = append(seen.Warnings, r.warnings()...)
		stalled = stalled || errors.Is(r.Err, kafka.ErrStalled)
		switch {
		case r.Err == nil:
		case errors.Is(r.Err, kafka.ErrHeldUp):
			heldUp = cmp.Or(heldUp, r.Err)
		case errors.Is(r.Err, kafka.ErrConnecting):
			connecting = true
		case errors.Is(r.Err, kafka.ErrMissingTopic):
			missing = append(missing, r.words())
		default:
			unreadable = append(unreadable, r.words())
		}
	}
	// A new topic takes minutes to reach Hermes' second cluster.
	readable := len(s) == 0 || len(unreadable)+len(missing) < len(s)
	if readable {
		seen.Warnings = append(seen.Warnings, missing...)
	} else {
		unreadable = append(unreadable, missing...)
	}
	slices.Sort(seen.Warnings)
	seen.Warnings = slices.Compact(seen.Warnings)

	switch {
	case heldUp != nil:
		seen.State, seen.Side = status.StateFailed, sideOf(heldUp)
		seen.Error = strings.Join(slices.Insert(unreadable, 0, kafka.Public(heldUp)), "; ")
	case len(unreadable) > 0 && readable:
		seen.State, seen.Side, seen.Error = status.StateDegraded, status.SideSource, strings.Join(unreadable, "; ")
	case len(unreadable) > 0:
		seen.State, seen.Side, seen.Error = status.StateFailed, status.SideSource, strings.Join(unreadable, "; ")
	case connecting:
		seen.State = status.StateConnecting
	}
	if stalled {
		seen.State = status.StateStalled
	}
	return seen
}

func sideOf(holdup error) string {
	if errors.Is(holdup, kafka.ErrProcessing) {
		return status.SideProcessor
	}
	return status.SideDestination
}

func (r reading) words() string {
	text := kafka.Public(r.Err)
	if strings.HasPrefix(text, r.cluster) {
		return text
	}
	return r.cluster + ": " + text
}

func (r reading) warnings() (all []string) {
	if r.warning != "" {
		all = append(all, r.warning)
	}
	if r.Lost > 0 {
		all = append(all, fmt.Sprintf("%s: %d records left retention before they were read; the log has their offsets", r.cluster, r.Lost))
	}
	return all
}
