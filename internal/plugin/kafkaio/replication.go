package kafkaio

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/status/live"
)

type replicationKey struct{}

// ReportTo has the Kafka and Hermes components that share res, and have yet to be built, report into one replication. For a
// stream from a service.StreamBuilder, call it with the stream's Resources before Run.
func ReportTo(res *service.Resources, replication *live.Replication) {
	res.SetGeneric(replicationKey{}, replication)
}
