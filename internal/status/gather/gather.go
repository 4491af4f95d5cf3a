// Package gather finds out how a pipeline is doing, given only its file: from the process that runs it, or else from its
// checkpoint caches.
package gather

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/control"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/status"
)

// answerTimeout is how long a process that has accepted the connection gets to answer.
const answerTimeout = 10 * time.Second

// Pipeline can be asked again and again. It is not safe for concurrent use.
type Pipeline struct {
	file    *pipeline.File
	client  *control.Client
	inputs  []*input
	outputs []output
}

// New needs no network.
func New(file *pipeline.File) (*Pipeline, error) {
	client, err := control.NewClient(file)
	if err != nil {
		return nil, err
	}
	p := &Pipeline{file: file, client: client}
	for _, c := range file.Components("input", "servicenow_table") {
		source, err := file.Source(c)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", c, err)
		}
		p.inputs = append(p.inputs, &input{source: source})
	}
	for _, c := range file.Writers() {
		out, err := outputOf(c)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", c, err)
		}
		p.outputs = append(p.outputs, out)
	}
	return p, nil
}

// Close lets go of the caches.
func (p *Pipeline) Close() {
	for _, in := range p.inputs {
		in.close()
	}
}

// Report fails when it cannot tell whether the pipeline runs, or cannot read its caches.
func (p *Pipeline) Report(ctx context.Context) (status.Report, error) {
	report, absence := p.askProcess(ctx)
	if absence == nil {
		return report, nil
	}
	report = status.NewReport()
	report.Notes = []string{absence.Error()}
	for _, in := range p.inputs {
		tables, err := in.stored(ctx)
		if errors.Is(err, pipeline.ErrReaderRunning) {
			return report, fmt.Errorf("%w, but %w. If it was started with another address, set SNCONNECT_HTTP_ADDRESS to that; "+
				"if it could not have this one, give it an http.address of its own", err, absence)
		}
		if err != nil {
			return report, fmt.Errorf("%w, and %w", absence, err)
		}
		report.Tables, report.Notes = append(report.Tables, tables...), append(report.Notes, in.notes()...)
	}
	report.Running = slices.ContainsFunc(report.Tables, func(t status.Table) bool { return !t.ReportedAt.IsZero() && !t.Stale })
	if !report.Running && !errors.Is(absence, control.ErrNoProcess) && !errors.Is(absence, errAnotherPipeline) {
		return report, absence // Something is there, and it may well be this pipeline.
	}
	return report, nil
}

// isBare is true of the main config of `streams`, among others.
func (p *Pipeline) isBare() bool { return len(p.inputs)+len(p.outputs) == 0 }

func (p *Pipeline) usesHermes() bool {
	return len(p.file.Components("input", "servicenow_hermes"))+len(p.file.Components("output", "servicenow_hermes")) > 0
}

func ask(ctx context.Context, client *control.Client) (status.Report, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	report, err := client.Status(ctx)
	report.Console = client.URL()
	return report, err
}

func (p *Pipeline) askProcess(ctx context.Context) (status.Report, error) {
	report, err := ask(ctx, p.client)
	switch {
	case err != nil:
		return report, err
	case !p.isBare():
		return p.ownPart(report)
	case !p.usesHermes() || !isSameFile(p.file.Path, report.Pipeline):
		report.Notes = append(report.Notes, "the file has no servicenow_table input or output, so this is whatever runs at its http.address")
	}
	return report, p.checkFile(report)
}
