package writeoutput

import (
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/status/live"
)

type metrics struct {
	writes, unknown, dropped, unresolved *service.MetricCounter
	latency                              *service.MetricTimer
	inFlight, held                       *service.MetricGauge
	// shown keeps the counts for the console, since a metric cannot be read back.
	shown *live.Output
}

func newMetrics(registry *service.Metrics, shown *live.Output) *metrics {
	m := &metrics{
		shown:      shown,
		writes:     registry.NewCounter("servicenow_writes_total", "table", "operation", "outcome"),
		unknown:    registry.NewCounter("servicenow_write_unknown_outcomes_total", "table", "settled"),
		dropped:    registry.NewCounter("servicenow_write_dropped_fields_total", "table"),
		unresolved: registry.NewCounter("servicenow_write_unresolved_references_total", "table"),
		latency:    registry.NewTimer("servicenow_write_latency_ns", "table", "operation"),
		inFlight:   registry.NewGauge("servicenow_writes_in_flight"),
		held:       registry.NewGauge("servicenow_writes_held"),
	}
	// An alert on an increase misses the first one unless the series starts at zero.
	for _, table := range shown.Tables {
		m.dropped.Incr(0, table)
		m.unresolved.Incr(0, table)
		for _, how := range []apply.Settlement{apply.SettledFound, apply.SettledResent, apply.SettledUnresolved} {
			m.unknown.Incr(0, table, string(how))
		}
	}
	m.Load(0, 0)
	return m
}

func (m *metrics) Finished(result apply.Result, took time.Duration) {
	m.writes.Incr(1, result.Table, result.Operation, string(result.Outcome))
	m.shown.Count(result.Outcome)
	m.latency.Timing(took.Nanoseconds(), result.Table, result.Operation)
	if len(result.Unresolved) > 0 {
		m.unresolved.Incr(int64(len(result.Unresolved)), result.Table)
	}
	if len(result.Dropped) > 0 && result.Err == nil {
		m.dropped.Incr(int64(len(result.Dropped)), result.Table)
	}
}

func (m *metrics) Settled(table string, how apply.Settlement) {
	m.unknown.Incr(1, table, string(how))
}

func (m *metrics) Load(inFlight, held int) {
	m.inFlight.Set(int64(inFlight))
	m.held.Set(int64(held))
	m.shown.SetInFlight(inFlight)
}
