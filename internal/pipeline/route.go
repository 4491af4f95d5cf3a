package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/plugin/portion"
)

const (
	routeLabel = "snconnect_route"
	// writeTimeout ends the wait on an output or a processor that holds the stream, as ours do in an outage.
	writeTimeout = 2 * time.Minute
	closeTimeout = 10 * time.Second
)

// Route is a running copy of the processors and the output that follow a source.
type Route struct {
	resources *service.Resources
	stop      func(context.Context) error
	// scratch is a directory that goes when the route closes, or "".
	scratch string
}

// Route starts the real processors and output. Their warnings go to log.
func (s *Source) Route(log io.Writer) (*Route, error) {
	return startWithBoltOpen(s.file.addResources(s.routeDocument(), "processor", "cache", "rate_limit", "output"), log)
}

// routeDocument makes the output a resource, with every processor in front of it.
func (s *Source) routeDocument() *yaml.Node {
	output := mapping("stdout", emptyMapping())
	if own := child(s.file.root, "output"); own != nil {
		output = clone(own)
	}
	set(output, "label", scalar(routeLabel))
	set(output, "processors", sequence(append(s.processors(), items(child(output, "processors"))...)...))
	return mapping("output_resources", sequence(output))
}

// addResources adds the resources of these kinds that document names, and those that they name. The rest stay closed,
// since one of them may be a checkpoint file that a reader holds.
func (f *File) addResources(document *yaml.Node, kinds ...string) *yaml.Node {
	for added := true; added; {
		added = false
		for _, kind := range kinds {
			section := kind + "_resources"
			for _, resource := range items(child(f.root, section)) {
				label, present := text(resource, "label"), items(child(document, section))
				if mentions(document, label) && !slices.ContainsFunc(present, func(n *yaml.Node) bool { return text(n, "label") == label }) {
					set(document, section, sequence(append(present, clone(resource))...))
					added = true
				}
			}
		}
	}
	return document
}

func start(document *yaml.Node, log io.Writer) (*Route, error) {
	builder := service.NewResourceBuilder()
	builder.DisableLinting() // Load has done that, with the file's own line numbers.
	builder.SetLogger(slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelWarn})))
	if err := builder.AddYAML(render(document)); err != nil {
		return nil, err
	}
	resources, stop, err := builder.Build()
	if err != nil {
		return nil, err
	}
	return &Route{resources: resources, stop: stop}, nil
}

// Write returns once the output has acknowledged every message.
func (r *Route) Write(ctx context.Context, batch service.MessageBatch) error {
	for _, part := range portion.NewSplitter(r.resources).Split(batch) {
		if err := r.writePortion(ctx, part.Messages); err != nil {
			return err
		}
	}
	return nil
}

func (r *Route) writePortion(ctx context.Context, batch service.MessageBatch) error {
	if len(batch) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, writeTimeout,
		fmt.Errorf("the processors and the output did not take a batch within %v; `snconnect check` may say why", writeTimeout))
	defer cancel()
	done := make(chan error, 1)
	go func() { // The engine waits for the acknowledgement without watching ctx.
		var err error
		accessErr := r.resources.AccessOutput(ctx, routeLabel, func(output *service.ResourceOutput) { err = output.WriteBatch(ctx, batch) })
		done <- errors.Join(accessErr, err)
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close stops the components. Whatever Write has confirmed is already delivered.
func (r *Route) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = r.stop(ctx)
	_ = os.RemoveAll(r.scratch)
}
