package input

import (
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture"
)

const tableMetricsInterval = 500 * time.Millisecond

// tableMetrics labels every series by the instance's host and the table's alias.
type tableMetrics struct {
	host   string
	reader *capture.Reader

	rows, late, duplicates, skipped                       *service.MetricCounter
	share, parked, failing, cacheFailing, lag, oldestSent *service.MetricGauge
	previous                                              map[string]capture.Status
}

func newTableMetrics(registry *service.Metrics, host string, reader *capture.Reader) *tableMetrics {
	counter := func(name string) *service.MetricCounter { return registry.NewCounter(name, "host", "table") }
	gauge := func(name string) *service.MetricGauge { return registry.NewGauge(name, "host", "table") }
	return &tableMetrics{
		host: host, reader: reader, previous: map[string]capture.Status{},
		rows:         registry.NewCounter("servicenow_rows_total", "host", "table", "operation"),
		late:         counter("servicenow_late_rows_total"),
		duplicates:   counter("servicenow_duplicates_dropped_total"),
		skipped:      counter("servicenow_rows_skipped_total"),
		share:        gauge("servicenow_backfill_share"),
		parked:       gauge("servicenow_table_parked"),
		failing:      gauge("servicenow_table_failing"),
		cacheFailing: gauge("servicenow_checkpoint_failing"),
		lag:          gauge("servicenow_lag_seconds"),
		oldestSent:   gauge("servicenow_oldest_unacked_seconds"),
	}
}

func (m *tableMetrics) sent(batch *capture.Batch) {
	counts := map[capture.Operation]int64{}
	for i := range batch.Events {
		counts[batch.Events[i].Operation]++
	}
	for operation, count := range counts {
		m.rows.Incr(count, m.host, batch.Table.Alias, string(operation))
	}
}

// watch keeps the metrics current until the function that it returns is called.
func (m *tableMetrics) watch() (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(tableMetricsInterval)
		defer ticker.Stop()
		for {
			m.update()
			select {
			case <-ticker.C:
			case <-stopping:
				m.update()
				return
			}
		}
	}()
	return func() { close(stopping); <-stopped }
}

func (m *tableMetrics) update() {
	for _, status := range m.reader.Status() {
		alias := status.Table.Alias
		before := m.previous[alias]
		m.previous[alias] = status
		m.late.Incr(status.Late-before.Late, m.host, alias)
		m.duplicates.Incr(status.Duplicates-before.Duplicates, m.host, alias)
		m.skipped.Incr(status.Skipped-before.Skipped, m.host, alias)
		m.share.SetFloat64(status.BackfillShare, m.host, alias)
		m.parked.Set(oneIf(status.Phase == capture.Parked), m.host, alias)
		m.failing.Set(oneIf(status.Phase != capture.Parked && status.Problem != nil), m.host, alias)
		m.cacheFailing.Set(oneIf(status.CacheFailing), m.host, alias)
		m.lag.SetFloat64(status.Lag.Seconds(), m.host, alias)
		m.oldestSent.SetFloat64(status.OldestUnacked.Seconds(), m.host, alias)
	}
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
