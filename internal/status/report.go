// Package status is what a running process is doing, as `snconnect status --json` prints it and the console shows it.
//
// The JSON names are a promise to users. No field holds a secret or a row's values.
package status

import "time"

// Report describes one process. Its lists are never null.
type Report struct {
	// Running is false when no process was found, at http.address or as a table's owner. Checkpoints then describe the tables.
	Running bool `json:"running"`
	// Process names the process as Table.Owner does.
	Process string `json:"process,omitempty"`
	Version string `json:"version,omitempty"`
	// Pipeline is the path of the file that it was started from.
	Pipeline string `json:"pipeline,omitempty"`
	// Console is where `status` reached it, and Notes are what that has to say about its search.
	Console string   `json:"console,omitempty"`
	Notes   []string `json:"notes,omitempty"`

	Now       time.Time  `json:"now"`
	Tables    []Table    `json:"tables"`
	Outputs   []Output   `json:"outputs"`
	Instances []Instance `json:"instances"`
	// Failures are the streams and resources that have stopped while the process goes on.
	Failures []Failure `json:"failures"`
	// Replications are the topics that are copied to or from Hermes.
	Replications []Replication `json:"replications"`
}

// NewReport returns a report of nothing.
func NewReport() Report {
	return Report{
		Now: time.Now().UTC(), Tables: []Table{}, Outputs: []Output{}, Instances: []Instance{}, Failures: []Failure{},
		Replications: []Replication{},
	}
}

// The parts of a table that a Problem can hold up.
const (
	PartChanges    = "changes"
	PartDeletes    = "deletes"
	PartSnapshot   = "snapshot"
	PartCheckpoint = "checkpoint"
	PartOutput     = "output"
)

// Problem is why something does not move, in words that include the remedy.
type Problem struct {
	// Part is what is held up: changes, deletes, snapshot, checkpoint or output.
	Part    string    `json:"part"`
	Message string    `json:"message"`
	Since   time.Time `json:"since,omitzero"`
}

// Failure is why a stream, or the pipeline of `run --watcher`, has stopped until its config is saved or sent again.
type Failure struct {
	Stream string `json:"stream,omitempty"`
	// Component is the label or the place of the one that failed. It is empty if the stream could not be built.
	Component string `json:"component,omitempty"`
	// Resource says that the component belongs to no stream. Those that use it wait, rather than stop.
	Resource bool      `json:"resource,omitempty"`
	Message  string    `json:"message"`
	Since    time.Time `json:"since"`
}

// Table describes one entry of a reader's tables.
type Table struct {
	// Stream is set under `snconnect streams`. With Input and Alias it tells tables apart.
	Stream   string `json:"stream,omitempty"`
	Input    string `json:"input,omitempty"`
	Alias    string `json:"alias"`
	Name     string `json:"table"`
	Instance string `json:"instance"`
	// Checkpoint is its key in the cache.
	Checkpoint string `json:"checkpoint"`
	// Phase is starting, backfilling, following, paused, parked, standby or finished; or not_started or damaged for a checkpoint.
	Phase string `json:"phase"`
	// ReportedAt is set when the table is described by what its owner stored then. Stale says that this is too long ago.
	ReportedAt time.Time `json:"reported_at,omitzero"`
	Stale      bool      `json:"stale,omitempty"`
	// Owner is the process that reads it, or else its shard.
	Owner         string    `json:"owner,omitempty"`
	Position      time.Time `json:"position,omitzero"`
	LagSeconds    float64   `json:"lag_seconds"`
	RowsPerSecond float64   `json:"rows_per_second"`
	// Rows counts those that its owner has sent since it started.
	Rows int64 `json:"rows"`
	// PollSeconds is the present interval, which a budget or max_poll_interval can make longer than poll_interval.
	PollSeconds float64    `json:"poll_interval_seconds,omitempty"`
	Snapshots   []Snapshot `json:"snapshots"`
	Problems    []Problem  `json:"problems"`
	// Warnings hold nothing up, but say what the output may lack.
	Warnings []string `json:"warnings,omitempty"`
}

// Snapshot is a backfill or a resend that is under way.
type Snapshot struct {
	// Kind is backfill or resend. ID is a resend's request.
	Kind string `json:"kind"`
	ID   string `json:"id,omitempty"`
	// Rows have been read, of about Total, which is 0 while unknown. Share goes from 0 to 1.
	Rows  int     `json:"rows"`
	Total int     `json:"total"`
	Share float64 `json:"share"`
	// SecondsLeft is 0 while unknown.
	SecondsLeft float64 `json:"seconds_left,omitempty"`
}

// Output describes one writer.
type Output struct {
	Stream   string `json:"stream,omitempty"`
	Label    string `json:"label"`
	Instance string `json:"instance"`
	// Tables are those that it may write to.
	Tables []string `json:"tables"`
	// Writes counts messages by outcome since the process started.
	Writes map[string]int64 `json:"writes"`
	// InFlight messages have no outcome yet. They are being written, are held, or wait behind one that is.
	InFlight int    `json:"in_flight"`
	Held     []Hold `json:"held"`
}

// Hold is a reason for which a writer neither fails nor acknowledges messages.
type Hold struct {
	Table    string    `json:"table,omitempty"`
	Messages int       `json:"messages"`
	Message  string    `json:"message"`
	Since    time.Time `json:"since,omitzero"`
}

// Instance describes the requests of one user to one instance.
type Instance struct {
	Host string `json:"host"`
	User string `json:"user,omitempty"`
	// RequestsLastHour were made in the last 60 minutes, and ThrottledLastHour of them drew a 429.
	RequestsLastHour  int `json:"requests_last_hour"`
	ThrottledLastHour int `json:"throttled_last_hour"`
	// ThrottledUntil is when the instance's Retry-After ends.
	ThrottledUntil time.Time `json:"throttled_until,omitzero"`
	// Budget is requests_per_hour, and Limit the instance's X-RateLimit-Limit. Either is 0 when there is none.
	Budget int `json:"requests_per_hour,omitempty"`
	Limit  int `json:"instance_limit,omitempty"`
	// WaitingForBudget is how many requests the Budget holds back now.
	WaitingForBudget int `json:"waiting_for_budget,omitempty"`
}
