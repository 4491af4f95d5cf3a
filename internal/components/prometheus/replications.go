package prometheus

import (
	"slices"

	prom "github.com/prometheus/client_golang/prometheus"

	"github.com/snconnect/snconnect/internal/status"
)

var (
	replicationState      = describeReplications("servicenow_replication_state", "state")
	replicationLag        = describeReplications("servicenow_replication_lag")
	replicationErrorSince = describeReplications("servicenow_replication_error_since_timestamp_seconds")
	replicationWarnings   = describeReplications("servicenow_replication_warnings")
	replicationMessages   = describeReplications("servicenow_replication_messages_total")
	replicationBytes      = describeReplications("servicenow_replication_bytes_total")
)

func describeReplications(name string, more ...string) *prom.Desc {
	return prom.NewDesc(name, helpTexts[name], append([]string{"stream", "replication", "cluster", "direction"}, more...), nil)
}

// replications lists them at each scrape. A stream's own metrics would miss those that are inactive or cannot be built, and
// would outlast those that are removed.
type replications func() []status.Replication

func (replications) Describe(chan<- *prom.Desc) {}

func (list replications) Collect(metrics chan<- prom.Metric) {
	// Two inputs of one pipeline can read the same topic, and a repeated series would spoil the scrape.
	for _, r := range slices.CompactFunc(list(), func(a, b status.Replication) bool { return a.Stream == b.Stream && a.Name == b.Name }) {
		send := func(desc *prom.Desc, kind prom.ValueType, value int64, more ...string) {
			metric, err := prom.NewConstMetric(desc, kind, float64(value), append([]string{r.Stream, r.Name, r.Cluster, r.Direction}, more...)...)
			if err != nil {
				metric = prom.NewInvalidMetric(desc, err)
			}
			metrics <- metric
		}
		for _, state := range status.ReplicationStates {
			var on int64
			if state == r.State {
				on = 1
			}
			send(replicationState, prom.GaugeValue, on, state)
		}
		send(replicationLag, prom.GaugeValue, r.Lag)
		send(replicationErrorSince, prom.GaugeValue, max(r.ErrorSince.Unix(), 0))
		send(replicationWarnings, prom.GaugeValue, int64(len(r.Warnings)))
		send(replicationMessages, prom.CounterValue, r.Messages)
		send(replicationBytes, prom.CounterValue, r.Bytes)
	}
}
