// Package live knows the inputs and outputs that are running in this process, and describes them.
package live

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/version"
)

// Process is the registry that every input and output joins.
var Process = &Registry{}

// processName tells replicas apart. In Kubernetes the host is the pod.
var processName = sync.OnceValue(func() string {
	host, _ := os.Hostname() // The process id will do without it.
	return fmt.Sprintf("%s/%d", host, os.Getpid())
})

// Registry holds running inputs and outputs. The zero value is ready, and safe for concurrent use.
type Registry struct {
	inputs       members[Input]
	outputs      members[Output]
	failures     members[status.Failure]
	replications members[Replication]
}

// JoinInput shows an input, and measures it, until leave is called.
func (r *Registry) JoinInput(in *Input) (leave func()) {
	stop, remove := in.watch(), r.inputs.add(in)
	return func() {
		remove()
		stop()
	}
}

// JoinOutput shows an output until leave is called.
func (r *Registry) JoinOutput(out *Output) (leave func()) { return r.outputs.add(out) }

// JoinFailure shows a failure, whose message must be Public, until leave is called.
func (r *Registry) JoinFailure(failure *status.Failure) (leave func()) {
	return r.failures.add(failure)
}

// JoinReplication shows a replication until leave is called.
func (r *Registry) JoinReplication(rep *Replication) (leave func()) { return r.replications.add(rep) }

// Replications are ordered by stream and name.
func (r *Registry) Replications() []status.Replication {
	all, now := []status.Replication{}, time.Now()
	for _, rep := range r.replications.all() {
		all = append(all, rep.describe(now))
	}
	slices.SortStableFunc(all, func(a, b status.Replication) int {
		return cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Name, b.Name))
	})
	return all
}

// Inputs are ordered by stream and label.
func (r *Registry) Inputs() []*Input {
	return r.inputs.sorted(func(a, b *Input) int { return cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Label, b.Label)) })
}

// Outputs are ordered by stream and label.
func (r *Registry) Outputs() []*Output {
	return r.outputs.sorted(func(a, b *Output) int { return cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Label, b.Label)) })
}

// Report describes the process.
func (r *Registry) Report(ctx context.Context) status.Report {
	report := status.NewReport()
	report.Running, report.Process, report.Version = true, processName(), version.Version
	var clients []*servicenow.Client
	for _, in := range r.Inputs() {
		report.Tables, clients = append(report.Tables, in.AllTables(ctx)...), append(clients, in.Config.Client)
	}
	for _, out := range r.Outputs() {
		report.Outputs, clients = append(report.Outputs, out.describe()), append(clients, out.Client)
	}
	for _, failure := range r.failures.sorted(func(a, b *status.Failure) int { return cmp.Compare(a.Stream, b.Stream) }) {
		report.Failures = append(report.Failures, *failure)
	}
	report.Instances, report.Replications = instancesOf(clients), r.Replications()
	return report
}

type members[T any] struct {
	mu   sync.Mutex
	list []*T
}

func (m *members[T]) add(member *T) (remove func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.list = append(m.list, member)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.list = slices.DeleteFunc(m.list, func(other *T) bool { return other == member })
	}
}

func (m *members[T]) all() []*T {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.list)
}

func (m *members[T]) sorted(order func(a, b *T) int) []*T {
	return slices.SortedStableFunc(slices.Values(m.all()), order)
}
