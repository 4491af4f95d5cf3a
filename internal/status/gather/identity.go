package gather

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/checkpoints"
	"github.com/snconnect/snconnect/internal/control"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/status"
)

// errAnotherPipeline is common, since pipelines share a default address and only the first gets it.
var errAnotherPipeline = errors.New("runs another pipeline")

func another(client *control.Client, report status.Report, evidence string) error {
	return fmt.Errorf("the process at %s (%s) %w: %s. Give each pipeline an http.address of its own",
		client.URL(), report.Process, errAnotherPipeline, evidence)
}

// ownPart returns what a process reports of this pipeline, which under `streams` is not all.
func (p *Pipeline) ownPart(report status.Report) (status.Report, error) {
	var missing []status.Table
	streams := map[string]bool{}
	for _, in := range p.inputs {
		for _, table := range in.outlines() {
			at := slices.IndexFunc(report.Tables, func(t status.Table) bool { return t.Checkpoint == table.Checkpoint })
			if at < 0 {
				missing = append(missing, notRunning(table))
				continue
			}
			streams[report.Tables[at].Stream] = true
			if report.Tables[at].Owner == report.Process && in.fileIsIdle() {
				return report, another(p.client, report, "it does not have the file of the cache "+in.source.CacheLabel+" open")
			}
		}
	}
	for _, running := range report.Outputs {
		if slices.ContainsFunc(p.outputs, func(out output) bool { return out.is(running) }) {
			streams[running.Stream] = true
		}
	}
	report.Failures = slices.DeleteFunc(report.Failures, func(f status.Failure) bool { return !p.owns(f, report) })
	switch {
	case len(streams) == 0 && slices.ContainsFunc(report.Failures, func(f status.Failure) bool { return !f.Resource }):
		report.Tables, report.Outputs, report.Replications = []status.Table{}, []status.Output{}, []status.Replication{}
		return report, nil
	case len(report.Tables)+len(report.Outputs) == 0 && isSameFile(p.file.Path, report.Pipeline):
		return report, errors.New("the process that runs this file is starting, reloading or stopping; try again")
	case len(streams) == 0:
		return report, another(p.client, report, "it has none of this file's tables or outputs")
	}
	report.Tables = append(slices.DeleteFunc(report.Tables, func(t status.Table) bool { return !streams[t.Stream] }), missing...)
	report.Outputs = slices.DeleteFunc(report.Outputs, func(o status.Output) bool { return !streams[o.Stream] })
	report.Replications = slices.DeleteFunc(report.Replications, func(r status.Replication) bool { return !streams[r.Stream] })
	return report, p.checkFile(report)
}

// owns goes by the file's name under `streams`, since a stream that has stopped has no tables to be known by.
func (p *Pipeline) owns(failure status.Failure, report status.Report) bool {
	switch {
	case failure.Resource: // Any stream may use it.
		return true
	case failure.Stream == "":
		return isSameFile(p.file.Path, report.Pipeline)
	}
	// The id of a file in a subdirectory begins with that directory's name and an underscore.
	name := strings.TrimSuffix(filepath.Base(p.file.Path), filepath.Ext(p.file.Path))
	return failure.Stream == name || failure.Stream == filepath.Base(filepath.Dir(p.file.Path))+"_"+name
}

func notRunning(table status.Table) status.Table {
	table.Phase = string(checkpoints.NotStarted)
	table.Problems = []status.Problem{{Part: status.PartChanges, Message: "the file has this table and the running process does not; restart it"}}
	return table
}

// checkFile tells pipelines apart that look alike, such as two that write different topics to one table. A path on
// another machine shows nothing.
func (p *Pipeline) checkFile(report status.Report) error {
	if info, err := os.Stat(report.Pipeline); err != nil || !info.Mode().IsRegular() || isSameFile(p.file.Path, report.Pipeline) {
		return nil
	}
	if sum, err := pipeline.SHA256Of(report.Pipeline); err != nil || sum == p.file.SHA256 {
		return nil
	}
	return another(p.client, report, "it was started from "+report.Pipeline)
}

func hasSameContent(own, other string) bool {
	ours, ownErr := pipeline.SHA256Of(own)
	theirs, otherErr := pipeline.SHA256Of(other)
	return ownErr == nil && otherErr == nil && ours == theirs
}

func isSameFile(own, other string) bool {
	theirs, err := os.Stat(other)
	if err != nil {
		return false
	}
	ours, err := os.Stat(own)
	return err == nil && os.SameFile(ours, theirs)
}

// output is what a writer in the file can be known by.
type output struct {
	label, instance string
	tables          []string
}

func outputOf(c pipeline.Component) (output, error) {
	parsed, err := c.Parse(c.Writer().Spec())
	if err != nil {
		return output{}, err
	}
	_, tables, err := c.Writer().Describe(parsed)
	if err != nil {
		return output{}, err
	}
	client, _, err := connection.Parse(parsed)
	if err != nil {
		return output{}, err
	}
	return output{label: c.Label, instance: client.URL.Host + client.URL.Path, tables: tables}, nil
}

func (o output) is(running status.Output) bool {
	return (o.label == "" || o.label == running.Label) && o.instance == running.Instance && slices.Equal(o.tables, running.Tables)
}
