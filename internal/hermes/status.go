package hermes

import (
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/snconnect/snconnect/internal/kafka"
)

// State is how the copying of a topic stands.
type State string

// The values of State. Gone is a topic that a pattern once found and that has been deleted since.
const (
	Gone       State = ""
	Connecting State = "connecting"
	Running    State = "running"
	Idle       State = "idle"
	Missing    State = "missing"
	Stalled    State = "stalled"
	Failed     State = "failed"
)

// States lists all but Gone.
var States = []State{Connecting, Running, Idle, Missing, Stalled, Failed}

// Side is one cluster, or the producer's ports.
type Side struct {
	Cluster string
	Status  func() []kafka.TopicStatus
}

// Key names one topic on one side.
type Key struct{ Cluster, Topic string }

// Replication is what is known of one topic on one side.
type Replication struct {
	Key
	Status     kafka.TopicStatus
	State      State
	LastError  error     // kept after the trouble has passed
	ErrorSince time.Time // zero while there is no trouble

	movedAt time.Time
}

// Tracker remembers what a single look at the sides cannot tell: when a topic last moved, and when its trouble began.
// It is for one goroutine.
type Tracker struct {
	sides     []Side
	idleAfter time.Duration
	known     map[Key]Replication
}

// NewTracker counts a topic as idle once it has no lag and has not moved for idleAfter.
func NewTracker(idleAfter time.Duration, sides ...Side) *Tracker {
	return &Tracker{sides: sides, idleAfter: idleAfter, known: map[Key]Replication{}}
}

// Refresh returns the replications that exist now, in order of side and topic, and then those that are Gone.
func (t *Tracker) Refresh(now time.Time) (all []Replication) {
	seen := map[Key]bool{}
	for _, side := range t.sides {
		for _, status := range side.Status() {
			key := Key{side.Cluster, status.Topic}
			seen[key] = true
			all = append(all, t.update(key, status, now))
		}
	}
	for key, rep := range t.known {
		if !seen[key] {
			rep.State, rep.ErrorSince, rep.Status.Lag = Gone, time.Time{}, 0
			t.known[key] = rep
			all = append(all, rep)
		}
	}
	return all
}

func (t *Tracker) update(key Key, status kafka.TopicStatus, now time.Time) Replication {
	rep := t.known[key]
	if status.Messages > rep.Status.Messages {
		rep.movedAt = now
	}
	rep.Key, rep.Status, rep.State = key, status, stateOf(status, now.Sub(rep.movedAt) < t.idleAfter)
	if status.Err == nil || rep.State == Connecting {
		rep.ErrorSince = time.Time{}
	} else {
		rep.LastError = status.Err
		if rep.ErrorSince.IsZero() {
			rep.ErrorSince = now
		}
	}
	t.known[key] = rep
	return rep
}

func stateOf(status kafka.TopicStatus, movedLately bool) State {
	switch err := status.Err; {
	case errors.Is(err, kafka.ErrConnecting):
		return Connecting
	case errors.Is(err, kafka.ErrStalled):
		return Stalled
	case errors.Is(err, kafka.ErrHeldUp): // It may be the destination that is missing.
		return Failed
	case errors.Is(err, kafka.ErrMissingTopic), errors.Is(err, kerr.UnknownTopicOrPartition):
		return Missing
	case err != nil:
		return Failed
	case movedLately || status.Lag > 0:
		return Running
	}
	return Idle
}

// Reason names an error with one of few words, as a metric's label has to.
func Reason(err error) string {
	var broker *kerr.Error
	switch {
	case errors.Is(err, kafka.ErrStalled):
		return "STALLED"
	case errors.As(err, &broker):
		return broker.Message
	case errors.Is(err, kafka.ErrMissingTopic):
		return kerr.UnknownTopicOrPartition.Message
	case kafka.IsLoginFailure(err):
		return "CERTIFICATE"
	case errors.Is(err, kafka.ErrUnreachable):
		return "UNREACHABLE"
	}
	return "OTHER"
}
