package status

import (
	"cmp"
	"time"
)

// The directions of a replication.
const (
	ToServiceNow   = "to_servicenow"
	FromServiceNow = "from_servicenow"
)

// The states of a replication. Degraded means that one of Hermes' two clusters cannot be read, while the other can.
const (
	StateInactive   = "inactive"
	StateConnecting = "connecting"
	StateRunning    = "running"
	StateIdle       = "idle"
	StateDegraded   = "degraded"
	StateStalled    = "stalled"
	StateFailed     = "failed"
)

// StateStopped is what `status` says of an active replication whose file no process runs.
const StateStopped = "stopped"

// ReplicationStates are those that a process reports.
var ReplicationStates = []string{StateInactive, StateConnecting, StateRunning, StateIdle, StateDegraded, StateStalled, StateFailed}

// Where a replication's error arose.
const (
	SideSource      = "source"
	SideProcessor   = "processor"
	SideDestination = "destination"
	SideStream      = "stream"
)

// The Component of a Failure that says what `snconnect replicate` has refused to take up. Its replications go on as they were.
const (
	ReplicationFile = "the replication file"
	Certificates    = "the changed certificates"
	LocalClusters   = "the local clusters as they are"
)

// MinutesKept is the length of a replication's statistics.
const MinutesKept = 60

// Ends say what a replication copies, and which way.
type Ends struct {
	// Stream is set for a pipeline under `snconnect streams`.
	Stream string `json:"stream,omitempty"`
	// Cluster names the local cluster. In a pipeline it is the label of the Kafka component, and empty if there is none.
	Cluster string `json:"cluster"`
	// Direction is to_servicenow or from_servicenow.
	Direction string `json:"direction"`
	// Topic is the local one, and ServiceNowTopic lacks `snc.<instance>.`. In a pipeline the destination is empty until it
	// has been written to.
	Topic           string `json:"topic"`
	ServiceNowTopic string `json:"servicenow_topic"`
}

// Title names both ends as Stream Connect does: `alerts [prod] -> sn_streamconnect.alerts [SN]`.
func (e Ends) Title() string {
	local, hermes := "pipeline", cmp.Or(e.ServiceNowTopic, "?")+" [SN]"
	if e.Cluster != "" {
		local = cmp.Or(e.Topic, "?") + " [" + e.Cluster + "]"
	}
	if e.Direction == ToServiceNow {
		return local + " -> " + hermes
	}
	return hermes + " -> " + local
}

// Replication describes the copying of one topic.
type Replication struct {
	// Name is the Title of its Ends.
	Name string `json:"name"`
	Ends
	Active bool `json:"active"`
	// State is one of ReplicationStates, or stopped.
	State string `json:"state"`
	// Error is the present trouble, with its remedy. ErrorSide is source, processor, destination or stream.
	Error      string    `json:"error,omitempty"`
	ErrorSide  string    `json:"error_side,omitempty"`
	ErrorSince time.Time `json:"error_since,omitzero"`
	// Warnings hold nothing up, but say what the destination may lack.
	Warnings []string `json:"warnings,omitempty"`
	// Lag counts the records that are not copied yet, in the partitions that this process holds.
	Lag int64 `json:"lag"`
	// Messages and Bytes have been copied since the process started.
	Messages int64 `json:"messages"`
	Bytes    int64 `json:"bytes"`
	// Each list has MinutesKept entries, from the minute that began at MinutesFrom to the present one. Without a
	// process they are empty.
	MinutesFrom       time.Time `json:"minutes_from,omitzero"`
	MessagesPerMinute []int64   `json:"messages_per_minute"`
	BytesPerMinute    []int64   `json:"bytes_per_minute"`
}
