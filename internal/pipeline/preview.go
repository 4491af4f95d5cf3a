package pipeline

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"
	"gopkg.in/yaml.v3"
)

// Batch lets packages that do not know the engine pass messages from a Feed to a Preview.
type Batch = service.MessageBatch

// PreviewOptions say how far a Preview may go.
type PreviewOptions struct {
	// CallOut runs the processors that make requests other than GET, or start programs.
	CallOut bool
	// Log gets the components' warnings.
	Log io.Writer
}

// Preview shows what reaches the outputs from one input. Unlike a Rehearsal it keeps whole messages, need not trace them
// to rows, and takes them on through a ServiceNow output's look-ups. It is not safe for concurrent use.
type Preview struct {
	// Notes say where it differs from the pipeline.
	Notes []string

	options      PreviewOptions
	route        *Route
	destinations []*destination
	inbox        inbox
}

// Preview prepares one for what follows an input. With the zero Component it begins at the pipeline's own processors.
func (f *File) Preview(input Component, options PreviewOptions) (_ *Preview, err error) {
	p := &Preview{options: options}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	document := f.addResources((&Source{Component: input, file: f}).routeDocument(), "processor")
	components, err := removeFallbacks(document)
	if err != nil {
		return nil, err
	}
	for _, c := range slices.Backward(components) {
		if c.Label == routeLabel {
			c.Label = text(f.root, "output", "label")
		}
		if c.Kind == "processor" {
			p.disarm(c)
		} else if err := p.standInForOutput(c); err != nil {
			return nil, fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	f.addResources(document, "cache", "rate_limit")
	p.isolateCaches(document, components, f.Components("input", "servicenow_table"))
	return p, p.start(document)
}

func (p *Preview) start(document *yaml.Node) (err error) {
	if err := registerCollector(); err != nil {
		return err
	}
	var scratch string
	if caches := boltCaches(document); len(caches) > 0 {
		if scratch, err = copyBoltFiles(caches); err != nil {
			return fmt.Errorf("cannot copy the file of a bolt cache: %w", err)
		}
	}
	if p.route, err = startWithBoltOpen(document, p.options.Log); err != nil {
		_ = os.RemoveAll(scratch)
		return err
	}
	p.route.scratch = scratch
	p.route.resources.SetGeneric(inboxKey{}, &p.inbox)
	return nil
}

func (p *Preview) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

// Run returns what reaches each output, which is nothing for a message that a processor drops. Since one may also be
// split into thousands, no output gets more than most.
func (p *Preview) Run(ctx context.Context, batch Batch, most int) (arrivals []Arrival, err error) {
	if err := p.route.Write(ctx, batch); err != nil {
		return nil, fmt.Errorf("cannot pass messages through the pipeline's processors: %w", err)
	}
	taken := make([]int, len(p.destinations))
	for _, got := range p.inbox.take() {
		to, n := p.destinations[got.destination], min(len(got.batch), most-taken[got.destination])
		taken[got.destination] += n
		arrived, err := to.arrivals(ctx, got.batch[:n])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", to.name, err)
		}
		arrivals = append(arrivals, arrived...)
	}
	return arrivals, nil
}

// Close stops the processors.
func (p *Preview) Close() {
	if p.route != nil {
		p.route.Close()
	}
	for _, d := range p.destinations {
		if d.writer != nil {
			d.writer.Close()
		}
	}
}

const collectorName = "snconnect_collector"

// registerCollector waits until it is needed, as registerRecorder does.
var registerCollector = sync.OnceValue(func() error {
	return service.RegisterBatchOutput(collectorName, service.NewConfigSpec().Field(service.NewStringField("destination")),
		func(conf *service.ParsedConfig, res *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error) {
			text, _ := conf.FieldString("destination")
			index, err := strconv.Atoi(text)
			return collector{index, res}, service.BatchPolicy{}, 1, err
		})
})

// collector stands in for the destination with this index.
type collector struct {
	destination int
	resources   *service.Resources
}

func (collector) Connect(context.Context) error { return nil }

func (collector) Close(context.Context) error { return nil }

func (c collector) WriteBatch(_ context.Context, batch service.MessageBatch) error {
	shared, _ := c.resources.GetGeneric(inboxKey{})
	shared.(*inbox).add(collected{c.destination, batch.DeepCopy()})
	return nil
}

type inboxKey struct{}

type collected struct {
	destination int
	batch       Batch
}

// inbox holds what the collectors have got in one Run.
type inbox struct {
	mu    sync.Mutex
	items []collected
}

func (in *inbox) add(item collected) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.items = append(in.items, item)
}

// take empties it. Destinations were numbered from the end of the file, and come in the file's order.
func (in *inbox) take() (items []collected) {
	in.mu.Lock()
	defer in.mu.Unlock()
	items, in.items = in.items, nil
	slices.SortStableFunc(items, func(a, b collected) int { return b.destination - a.destination })
	return items
}
