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
}

func newMetrics(registry *service.Metrics, host string, certificateExpiry time.Time) *metrics {
	m := &metrics{
		host:      host,
		requests:  registry.NewCounter("servicenow_requests_total", "host", "method", "status"),
		latency:   registry.NewTimer("servicenow_request_latency_ns", "host", "method"),
		retries:   registry.NewCounter("servicenow_retries_total", "host"),
		throttled: registry.NewCounter("servicenow_throttled_ms_total", "host"),
	}
	// An alert on an increase misses the first one unless the series starts at zero.
	m.retries.Incr(0, host)
	m.throttled.Incr(0, host)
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
