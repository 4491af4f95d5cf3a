package hermesio

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/keystore"
)

// Reporter turns the state of each topic into metrics and log lines.
type Reporter struct {
	direction string
	stores    keystore.Stores
	interval  time.Duration
	tracker   *hermes.Tracker
	log       *service.Logger
	// counted and logged are each topic's totals as of the last refresh of the metrics, and of the last status line.
	counted, logged map[hermes.Key]kafka.TopicStatus

	state, lag, errorSince, lastError, expiry *service.MetricGauge
	messages, bytes, lost                     *service.MetricCounter
}

// NewReporter logs each topic's status once per interval, and warns when a certificate in stores is about to expire.
func NewReporter(res *service.Resources, direction string, stores keystore.Stores, interval time.Duration, sides ...hermes.Side) *Reporter {
	m := res.Metrics()
	labels := func(more ...string) []string { return append([]string{"direction", "cluster", "topic"}, more...) }
	return &Reporter{
		direction: direction, stores: stores, interval: interval, tracker: hermes.NewTracker(interval, sides...), log: res.Logger(),
		counted: map[hermes.Key]kafka.TopicStatus{}, logged: map[hermes.Key]kafka.TopicStatus{},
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

// Run reports until ctx ends. The stream of a replication leaves metrics and status lines by topic to the program that runs it.
func (r *Reporter) Run(ctx context.Context, board *Board) {
	defer board.close()
	if board.replication != nil {
		r.tracker = hermes.NewTracker(r.interval)
	} else {
		var logging sync.WaitGroup
		defer logging.Wait()
		logging.Go(func() { board.own.LogReplications(ctx, r.log, r.interval) })
	}
	r.expiry.Set(r.stores.Expiry().Unix(), r.direction)
	r.warnOfExpiry()
	board.refresh()
	refresh, report, daily := time.Tick(time.Second), time.Tick(r.interval), time.Tick(24*time.Hour)
	for {
		select {
		case now := <-refresh:
			board.refresh()
			for _, rep := range r.refresh(now) {
				if rep.ErrorSince.Equal(now) {
					r.logStatus(rep)
				}
			}
		case now := <-report:
			for _, rep := range r.refresh(now) {
				r.logStatus(rep)
			}
		case <-daily:
			r.warnOfExpiry()
		case <-ctx.Done():
			r.refresh(time.Now())
			return
		}
	}
}

func (r *Reporter) warnOfExpiry() {
	if warning := r.stores.Warning(time.Now()); warning != "" {
		r.log.Warn(warning)
	}
}

// refresh updates the metrics. A series cannot be withdrawn, so a topic that has gone is left in no state.
func (r *Reporter) refresh(now time.Time) []hermes.Replication {
	all := r.tracker.Refresh(now)
	for _, rep := range all {
		labels := func(more ...string) []string { return append([]string{r.direction, rep.Cluster, rep.Topic}, more...) }
		before := r.counted[rep.Key]
		r.counted[rep.Key] = rep.Status
		r.messages.Incr(rep.Status.Messages-before.Messages, labels()...)
		r.bytes.Incr(rep.Status.Bytes-before.Bytes, labels()...)
		r.lost.Incr(rep.Status.Lost-before.Lost, labels()...)
		if !rep.ErrorSince.IsZero() {
			r.lastError.Set(now.Unix(), labels(hermes.Reason(rep.LastError))...)
		}
		for _, state := range hermes.States {
			var on int64
			if state == rep.State {
				on = 1
			}
			r.state.Set(on, labels(string(state))...)
		}
		r.lag.Set(rep.Status.Lag, labels()...)
		r.errorSince.Set(max(rep.ErrorSince.Unix(), 0), labels()...)
	}
	return all
}

func (r *Reporter) logStatus(rep hermes.Replication) {
	if rep.State == hermes.Gone {
		return
	}
	now, before := rep.Status, r.logged[rep.Key]
	r.logged[rep.Key] = now
	line := fmt.Sprintf("Hermes status: direction=%s cluster=%s topic=%s state=%s messages=%d bytes=%d lag=%d",
		r.direction, rep.Cluster, rep.Topic, rep.State, now.Messages-before.Messages, now.Bytes-before.Bytes, now.Lag)
	switch {
	case !rep.ErrorSince.IsZero():
		r.log.Warnf("%s error_since=%s last_error=%v", line, rep.ErrorSince.UTC().Format(time.RFC3339), rep.LastError)
	case rep.LastError != nil:
		r.log.Infof("%s last_error=%v", line, rep.LastError)
	default:
		r.log.Info(line)
	}
}
