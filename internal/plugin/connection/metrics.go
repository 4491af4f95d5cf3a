package connection

import (
	"strconv"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
)

// metrics labels by host rather than by instance, which is a label that Prometheus sets itself.
type metrics struct {
	host      string
	requests  *service.MetricCounter
	latency   *service.MetricTimer
	retries   *service.MetricCounter
	throttled *service.MetricCounter
	waited    *service.MetricCounter
	budget    *service.MetricGauge
	limit     *service.MetricGauge
	log       *service.Logger
}

func newMetrics(registry *service.Metrics, log *service.Logger, host string, certificateExpiry time.Time) *metrics {
	m := &metrics{
		host:      host,
		requests:  registry.NewCounter("servicenow_requests_total", "host", "method", "status"),
		latency:   registry.NewTimer("servicenow_request_latency_ns", "host", "method"),
		retries:   registry.NewCounter("servicenow_retries_total", "host"),
		throttled: registry.NewCounter("servicenow_throttled_ms_total", "host"),
		waited:    registry.NewCounter("servicenow_budget_wait_ms_total", "host"),
		budget:    registry.NewGauge("servicenow_budget_requests_per_hour", "host"),
		limit:     registry.NewGauge("servicenow_rate_limit_requests_per_hour", "host"),
		log:       log,
	}
	// An alert on an increase misses the first one unless the series starts at zero.
	m.retries.Incr(0, host)
	m.throttled.Incr(0, host)
	m.waited.Incr(0, host)
	m.Limits(0, 0)
	if !certificateExpiry.IsZero() {
		registry.NewGauge("servicenow_certificate_expiry_timestamp_seconds", "host").Set(certificateExpiry.Unix(), host)
	}
	return m
}

func (m *metrics) Request(method string, status int, took time.Duration) {
	label := "none"
	if status != 0 {
		label = strconv.Itoa(status)
	}
	m.requests.Incr(1, m.host, method, label)
	m.latency.Timing(took.Nanoseconds(), m.host, method)
}

func (m *metrics) Retry() { m.retries.Incr(1, m.host) }

func (m *metrics) Throttled(pause time.Duration) { m.throttled.Incr(pause.Milliseconds(), m.host) }

func (m *metrics) WaitedForBudget(wait time.Duration) { m.waited.Incr(wait.Milliseconds(), m.host) }

func (m *metrics) Limits(budget, instance int) {
	m.budget.Set(int64(budget), m.host)
	m.limit.Set(int64(instance), m.host)
}

func (m *metrics) Warn(text string) { m.log.Warn(text) }
