package tableinput

import (
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
)

// The metrics are brought up to date every tableMetricsInterval, or less often where there are hundreds of tables.
const tableMetricsInterval, intervalPerTable = 500 * time.Millisecond, 2 * time.Millisecond

// tableMetrics labels every series by the instance's host and the table's alias.
type tableMetrics struct {
	host string

	rows, late, duplicates, skipped                       *service.MetricCounter
	share, parked, failing, cacheFailing, lag, oldestSent *service.MetricGauge
	pollInterval                                          *service.MetricGauge
	assigned, deletesFailing, deleteLag, waiting, paused  *service.MetricGauge
	previous                                              map[string]rowCounts // by alias
}

type rowCounts struct{ late, duplicates, skipped int64 }

func newTableMetrics(registry *service.Metrics, host string, aliases []string) *tableMetrics {
	counter := func(name string) *service.MetricCounter { return registry.NewCounter(name, "host", "table") }
	gauge := func(name string) *service.MetricGauge { return registry.NewGauge(name, "host", "table") }
	m := &tableMetrics{
		host: host, previous: map[string]rowCounts{},
		rows:           registry.NewCounter("servicenow_rows_total", "host", "table", "operation"),
		late:           counter("servicenow_late_rows_total"),
		duplicates:     counter("servicenow_duplicates_dropped_total"),
		skipped:        counter("servicenow_rows_skipped_total"),
		share:          gauge("servicenow_backfill_share"),
		parked:         gauge("servicenow_table_parked"),
		paused:         gauge("servicenow_table_paused"),
		failing:        gauge("servicenow_table_failing"),
		cacheFailing:   gauge("servicenow_checkpoint_failing"),
		lag:            gauge("servicenow_lag_seconds"),
		oldestSent:     gauge("servicenow_oldest_unacked_seconds"),
		deletesFailing: gauge("servicenow_deletes_failing"),
		pollInterval:   gauge("servicenow_poll_interval_seconds"),
		deleteLag:      gauge("servicenow_delete_lag_seconds"),
		waiting:        registry.NewGauge("servicenow_table_waiting_seconds", "host", "table", "on"),
		assigned:       gauge("servicenow_table_assigned"),
	}
	// Other shards' tables are listed too, so that one that no process reads can be told from one that does not exist.
	for _, alias := range aliases {
		m.assigned.Set(0, host, alias)
	}
	return m
}

func (m *tableMetrics) sent(batch *emit.Batch) {
	counts := map[emit.Operation]int64{}
	for i := range batch.Events {
		counts[batch.Events[i].Operation]++
	}
	for operation, count := range counts {
		m.rows.Incr(count, m.host, batch.Table.Alias, string(operation))
	}
}

// watch keeps the metrics current until the function that it returns is called.
func (m *tableMetrics) watch(reader *capture.Reader) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(max(tableMetricsInterval, time.Duration(len(reader.Status()))*intervalPerTable))
		defer ticker.Stop()
		for {
			m.update(reader.Status())
			select {
			case <-ticker.C:
			case <-stopping:
				m.update(reader.Status())
				return
			}
		}
	}()
	return func() { close(stopping); <-stopped }
}

func (m *tableMetrics) update(statuses []capture.Status) {
	for _, status := range statuses {
		alias := status.Table.Alias
		before := m.previous[alias]
		m.previous[alias] = rowCounts{status.Late, status.Duplicates, status.Skipped}
		m.late.Incr(status.Late-before.late, m.host, alias)
		m.duplicates.Incr(status.Duplicates-before.duplicates, m.host, alias)
		m.skipped.Incr(status.Skipped-before.skipped, m.host, alias)
		m.share.SetFloat64(status.BackfillShare, m.host, alias)
		m.assigned.Set(oneIf(status.Phase != health.Standby), m.host, alias)
		m.parked.Set(oneIf(status.Phase == health.Parked), m.host, alias)
		m.paused.Set(oneIf(status.Phase == health.Paused), m.host, alias)
		m.failing.Set(oneIf(status.Phase != health.Parked && status.Problem != nil), m.host, alias)
		m.cacheFailing.Set(oneIf(status.CacheFailing), m.host, alias)
		m.lag.SetFloat64(status.Lag.Seconds(), m.host, alias)
		m.oldestSent.SetFloat64(status.OldestUnacked.Seconds(), m.host, alias)
		m.deletesFailing.Set(oneIf(status.DeletesProblem != nil), m.host, alias)
		m.pollInterval.SetFloat64(status.PollInterval.Seconds(), m.host, alias)
		m.deleteLag.SetFloat64(status.DeleteLag.Seconds(), m.host, alias)
		for _, cause := range health.Causes {
			waited := time.Duration(0)
			if status.Waiting.On == cause {
				waited = time.Since(status.Waiting.Since)
			}
			m.waiting.SetFloat64(waited.Seconds(), m.host, alias, string(cause))
		}
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
