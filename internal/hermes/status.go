package hermes

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/snconnect/snconnect/internal/kafka"
)

const (
	stateConnecting = "connecting"
	stateRunning    = "running"
	stateIdle       = "idle"
	stateMissing    = "missing"
	stateStalled    = "stalled"
	stateFailed     = "failed"
)

var states = []string{stateConnecting, stateRunning, stateIdle, stateMissing, stateStalled, stateFailed}

// side is one cluster, or the producer's ports.
type side struct {
	cluster string
	status  func() []kafka.TopicStatus
}

type replicationKey struct{ cluster, topic string }

// replication is what is remembered of one topic on one side.
type replication struct {
	now, logged kafka.TopicStatus
	state       string
	movedAt     time.Time
	lastError   error
	errorSince  time.Time // zero while there is none
}

// reporter turns the state of each topic into metrics and log lines.
type reporter struct {
	connection   Connection
	direction    string
	sides        []side
	log          *service.Logger
	replications map[replicationKey]*replication

	state, lag, errorSince, lastError, expiry *service.MetricGauge
	messages, bytes, lost                     *service.MetricCounter
}

func newReporter(connection Connection, direction string, sides []side, res *service.Resources) *reporter {
	m := res.Metrics()
	labels := func(more ...string) []string { return append([]string{"direction", "cluster", "topic"}, more...) }
	return &reporter{
		connection: connection, direction: direction, sides: sides, log: res.Logger(), replications: map[replicationKey]*replication{},
		state:      m.NewGauge("servicenow_hermes_state", labels("state")...),
		lag:        m.NewGauge("servicenow_hermes_lag", labels()...),
		errorSince: m.NewGauge("servicenow_hermes_error_since_timestamp_seconds", labels()...),
		lastError:  m.NewGauge("servicenow_hermes_last_error_timestamp_seconds", labels("reason")...),
		expiry:     m.NewGauge("servicenow_hermes_certificate_expiry_timestamp_seconds", "direction"),
		messages:   m.NewCounter("servicenow_hermes_messages_total", labels()...),
		bytes:      m.NewCounter("servicenow_hermes_bytes_total", labels()...),
		lost:       m.NewCounter("servicenow_hermes_lost_messages_total", labels()...),
	}
}

func (r *reporter) run(ctx context.Context) {
	r.expiry.Set(r.connection.Stores.Expiry().Unix(), r.direction)
	r.warnOfExpiry()
	refresh, report, daily := time.Tick(time.Second), time.Tick(r.connection.statusInterval), time.Tick(24*time.Hour)
	for {
		select {
		case now := <-refresh:
			r.refresh(now)
		case now := <-report:
			r.report(r.refresh(now))
		case <-daily:
			r.warnOfExpiry()
		case <-ctx.Done():
			r.refresh(time.Now())
			return
		}
	}
}

func (r *reporter) warnOfExpiry() {
	if warning := r.connection.Stores.Warning(time.Now()); warning != "" {
		r.log.Warn(warning)
	}
}

// refresh updates the metrics, and returns the replications that exist now.
func (r *reporter) refresh(now time.Time) (current []replicationKey) {
	seen := map[replicationKey]bool{}
	for _, s := range r.sides {
		for _, status := range s.status() {
			key := replicationKey{s.cluster, status.Topic}
			current, seen[key] = append(current, key), true
			r.update(key, status, now)
		}
	}
	// A series cannot be withdrawn, so one that has gone is left in no state and without an error.
	for key, rep := range r.replications {
		if !seen[key] {
			rep.state, rep.errorSince, rep.now.Lag = "", time.Time{}, 0
			r.setGauges(key, rep)
		}
	}
	return current
}

func (r *reporter) update(key replicationKey, status kafka.TopicStatus, now time.Time) {
	if r.replications[key] == nil {
		r.replications[key] = &replication{}
	}
	rep := r.replications[key]
	r.messages.Incr(status.Messages-rep.now.Messages, r.labels(key)...)
	r.bytes.Incr(status.Bytes-rep.now.Bytes, r.labels(key)...)
	r.lost.Incr(status.Lost-rep.now.Lost, r.labels(key)...)
	if status.Messages > rep.now.Messages {
		rep.movedAt = now
	}
	rep.now, rep.state = status, stateOf(status, now.Sub(rep.movedAt) < r.connection.statusInterval)
	if status.Err == nil || rep.state == stateConnecting {
		rep.errorSince = time.Time{}
	} else {
		if rep.lastError = status.Err; rep.errorSince.IsZero() {
			rep.errorSince = now
		}
		r.lastError.Set(now.Unix(), r.labels(key, reasonOf(status.Err))...)
	}
	r.setGauges(key, rep)
}

func (r *reporter) setGauges(key replicationKey, rep *replication) {
	for _, state := range states {
		var on int64
		if state == rep.state {
			on = 1
		}
		r.state.Set(on, r.labels(key, state)...)
	}
	r.lag.Set(rep.now.Lag, r.labels(key)...)
	r.errorSince.Set(max(rep.errorSince.Unix(), 0), r.labels(key)...)
}

func (r *reporter) labels(key replicationKey, more ...string) []string {
	return append([]string{r.direction, key.cluster, key.topic}, more...)
}

func stateOf(status kafka.TopicStatus, movedLately bool) string {
	switch err := status.Err; {
	case errors.Is(err, kafka.ErrConnecting):
		return stateConnecting
	case errors.Is(err, kafka.ErrMissingTopic), errors.Is(err, kerr.UnknownTopicOrPartition):
		return stateMissing
	case errors.Is(err, kafka.ErrStalled):
		return stateStalled
	case err != nil:
		return stateFailed
	case movedLately || status.Lag > 0:
		return stateRunning
	}
	return stateIdle
}

// reasonOf names an error with one of few words, as a metric's label has to.
func reasonOf(err error) string {
	var broker *kerr.Error
	switch {
	case errors.As(err, &broker):
		return broker.Message
	case errors.Is(err, kafka.ErrMissingTopic):
		return kerr.UnknownTopicOrPartition.Message
	case errors.Is(err, kafka.ErrStalled):
		return "STALLED"
	case kafka.IsLoginFailure(err):
		return "CERTIFICATE"
	case errors.Is(err, kafka.ErrUnreachable):
		return "UNREACHABLE"
	}
	return "OTHER"
}

func (r *reporter) report(current []replicationKey) {
	for _, key := range current {
		rep := r.replications[key]
		line := fmt.Sprintf("Hermes status: direction=%s cluster=%s topic=%s state=%s messages=%d bytes=%d lag=%d",
			r.direction, key.cluster, key.topic, rep.state, rep.now.Messages-rep.logged.Messages, rep.now.Bytes-rep.logged.Bytes, rep.now.Lag)
		rep.logged = rep.now
		switch {
		case !rep.errorSince.IsZero():
			r.log.Warnf("%s error_since=%s last_error=%v", line, rep.errorSince.UTC().Format(time.RFC3339), rep.lastError)
		case rep.lastError != nil:
			r.log.Infof("%s last_error=%v", line, rep.lastError)
		default:
			r.log.Info(line)
		}
	}
}
