// Package replicate reads a replication file, which lists the topics to copy between Hermes and local Kafka clusters, and
// makes a pipeline of each replication. A Set keeps those running as the file changes, on an Engine that the caller brings.
package replicate

import (
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/status"
)

// Direction says which end of a replication is Hermes.
type Direction string

// The directions, as a file spells them.
const (
	ToServiceNow   Direction = status.ToServiceNow
	FromServiceNow Direction = status.FromServiceNow
)

// File is a replication file that has passed every check that needs no other file and no network.
type File struct {
	Path     string
	Instance hermes.Instance
	Clusters []*Cluster
	// Service has the http, logger and metrics sections, as a pipeline's.
	Service         pipeline.Value
	ShutdownTimeout time.Duration
	// StatusInterval is that of the log line for each replication.
	StatusInterval time.Duration

	hermes       pipeline.Value
	replications []*Replication
	data         []byte
}

// Replications returns those of every cluster, inactive ones too, in the file's order.
func (f *File) Replications() []*Replication { return slices.Clone(f.replications) }

// Cluster is a local Kafka cluster. It does not list its replications, or each that runs on through later edits would keep a whole
// version of the file in memory.
type Cluster struct {
	Name   string
	Line   int
	Active bool

	seeds []string
}

// Replication copies one topic to one topic.
type Replication struct {
	Cluster   *Cluster
	Line      int
	Direction Direction
	// Topic is the local one.
	Topic string
	// HermesTopic begins with snc.<instance>., and ServiceNowTopic is the same without that.
	HermesTopic, ServiceNowTopic string
	// Active is false if either the replication or its cluster is switched off.
	Active bool
	// Groups are the full names of the consumer groups: one on the local cluster, or one on each of Hermes' two.
	Groups []string
	// LoopGuard says that it adds a header to each record, and skips those that came from its destination.
	LoopGuard bool

	input, output, processors pipeline.Value
}

// Ends are how status knows it.
func (r *Replication) Ends() status.Ends {
	return status.Ends{Cluster: r.Cluster.Name, Direction: string(r.Direction), Topic: r.Topic, ServiceNowTopic: r.ServiceNowTopic}
}

// Name is as Stream Connect shows it, and no other replication of the file has it.
func (r *Replication) Name() string { return r.Ends().Title() }

// Source is the first half of Name.
func (r *Replication) Source() string {
	source, _, _ := strings.Cut(r.Name(), " -> ")
	return source
}

// Destination is the second half of Name.
func (r *Replication) Destination() string {
	_, destination, _ := strings.Cut(r.Name(), " -> ")
	return destination
}

// HasProcessors reports whether what it writes may differ from what it reads.
func (r *Replication) HasProcessors() bool { return len(r.processors.Items()) > 0 }

// Config is the replication as a pipeline.
func (r *Replication) Config() pipeline.Value {
	none := pipeline.MapValue()
	reader, writer := r.Direction.components()
	config := none.With("input", none.With(reader, r.input))
	output := none.With(writer, r.output.With("loop_guard", pipeline.BoolValue(r.LoopGuard)))
	if r.HasProcessors() {
		config = config.With("pipeline", none.With("processors", r.processors))
		// Otherwise a record that a processor has failed to redact would be copied as it is.
		output = none.With("reject_errored", output)
	}
	return config.With("output", output)
}
