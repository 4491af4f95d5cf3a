package pipeline

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/plugin/attachmentprocessor"
)

const decoderLabel = "snconnect_decoder"

// Rehearsal shows what a pipeline would write for a message. It is the pipeline with recorders in place of its outputs,
// without its fallbacks, and without the processors that store something. It reads a copy of any bolt file.
type Rehearsal struct {
	// NeedsBodies is false when nothing but metadata decides where a message goes.
	NeedsBodies bool
	// Repeatable is false when the same row may be written differently each time, or cannot be read back as it was.
	Repeatable bool
	// Scatters is true when chance picks a message's output.
	Scatters bool
	Sinks    []*Sink

	route   *Route
	decoder *yaml.Node
}

var (
	unrepeatable = regexp.MustCompile(`\b(now|timestamp_unix\w*|uuid_v\d|ksuid|nanoid|ulid|snowflake_id|random_int|counter|count|hostname|batch_index|batch_size)\(`)
	// The outputs that only pass messages on to others.
	wrappers = []string{"broker", "switch", "drop_on", "retry", "reject_errored", "dynamic"}
	// The processors that leave a message as it is, or whose effect must not happen twice.
	skipped = []string{"log", "metric", "sleep", "rate_limit", "dedupe", "sync_response", "schema_registry_encode"}
)

// Rehearse prepares a rehearsal of what follows the source.
func (s *Source) Rehearse() (*Rehearsal, error) {
	r := &Rehearsal{Repeatable: true}
	document := s.file.addResources(s.routeDocument(), "processor")
	components, err := removeFallbacks(document)
	if err != nil {
		return nil, err
	}
	for _, c := range slices.Backward(components) {
		if err := r.standInFor(c); err != nil {
			return nil, fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	r.Repeatable = r.Repeatable && !unrepeatable.MatchString(render(document))
	if r.decoder != nil {
		set(document, "processor_resources", sequence(append(items(child(document, "processor_resources")), r.decoder)...))
	}

	err = registerRecorder()
	if err == nil {
		r.route, err = startOnCopies(s.file.addResources(document, "cache", "rate_limit"))
	}
	return r, err
}

// removeFallbacks keeps only the first output of each, since what falls through did not reach its topic. It returns the
// components that are left.
func removeFallbacks(document *yaml.Node) ([]Component, error) {
	for {
		components, err := componentsOf(document)
		at := slices.IndexFunc(components, func(c Component) bool { return c.Kind == "output" && c.Name == "fallback" })
		if err != nil || at < 0 {
			return components, err
		}
		outputs := items(child(components[at].node, "fallback"))
		replace(components[at], "broker", mapping("outputs", sequence(outputs[:min(1, len(outputs))]...)))
	}
}

func replace(c Component, name string, settings *yaml.Node) {
	remove(c.node, c.Name)
	set(c.node, name, settings)
}

func (r *Rehearsal) record(sink *Sink) *yaml.Node {
	r.Sinks = append(r.Sinks, sink)
	return mapping("sink", scalar(strconv.Itoa(len(r.Sinks)-1)))
}

// standInFor replaces a component that would write or store something, and notes what the component means for the rehearsal.
func (r *Rehearsal) standInFor(c Component) error {
	settings := child(c.node, c.Name)
	switch {
	case c.Kind == "processor":
		return r.standInForProcessor(c)
	case c.Kind != "output" || c.Name == "drop":
	case c.Len("batching", "processors") > 0:
		return errors.New("its batching has processors, so what is written for one row depends on the others")
	case c.Name == "reject":
		replace(c, recorderName, r.record(&Sink{Name: c.Name, Rejects: true}))
	case c.Name == "reject_errored":
		failed := set(mapping("check", scalar("errored()")), "output", mapping(recorderName, r.record(&Sink{Name: c.Name, Rejects: true})))
		replace(c, "switch", mapping("cases", sequence(failed, mapping("output", settings))))
	case slices.Contains(wrappers, c.Name):
		remove(settings, "batching")
		remove(settings, "copies")
		r.NeedsBodies = r.NeedsBodies || c.Name == "switch"
		r.Scatters = r.Scatters || (slices.Contains([]string{"round_robin", "greedy"}, c.Text("pattern")) && c.Len("outputs") > 1)
	default:
		sink, err := newSink(c)
		if err != nil {
			return err
		}
		r.NeedsBodies = r.NeedsBodies || sink.needsBodies
		r.Repeatable = r.Repeatable && !unrepeatable.MatchString(c.Text("key"))
		replace(c, recorderName, r.record(sink))
	}
	return nil
}

func (r *Rehearsal) standInForProcessor(c Component) error {
	switch {
	case c.Name == "archive":
		return errors.New("it merges rows into one message, so they cannot be compared one by one")
	case c.Name == attachmentprocessor.Name: // Downloading every file would take as long as copying them.
		replace(c, "mapping", scalar(attachmentprocessor.StandIn))
		r.Repeatable = false
	case c.Name == "schema_registry_encode":
		settings := emptyMapping()
		for _, field := range []string{"url", "basic_auth", "oauth", "jwt", "tls"} {
			if value := child(c.node, c.Name, field); value != nil {
				set(settings, field, value)
			}
		}
		yes := &yaml.Node{Kind: yaml.ScalarNode, Value: "true"}
		set(settings, "avro", set(mapping("raw_unions", yes), "preserve_logical_types", yes))
		set(settings, "protobuf", set(mapping("use_proto_names", yes), "emit_default_values", yes))
		r.decoder, r.Repeatable = set(mapping("label", scalar(decoderLabel)), "schema_registry_decode", settings), false
	case slices.Contains([]string{"http", "command", "subprocess", "cache", "cached"}, c.Name):
		r.Repeatable = r.Repeatable && c.Name == "cache" && c.Text("operator") != "get"
	}
	if slices.Contains(skipped, c.Name) || (c.Name == "cache" && !slices.Contains([]string{"get", "exists"}, strings.ToLower(c.Text("operator")))) {
		replace(c, "noop", emptyMapping())
	} else {
		r.NeedsBodies = true
	}
	return nil
}

// Run returns, for each message, what the pipeline would write. That is nothing for one that it drops.
func (r *Rehearsal) Run(ctx context.Context, batch service.MessageBatch) ([][]Delivery, error) {
	result := &recording{sinks: r.Sinks, deliveries: make([][]Delivery, len(batch))}
	for i, msg := range batch {
		batch[i] = msg.WithContext(context.WithValue(ctx, rowTagKey{}, rowTag{index: i, into: result}))
	}
	if err := r.route.Write(ctx, batch); err != nil {
		return nil, fmt.Errorf("cannot pass rows through the pipeline's processors: %w", err)
	}
	return result.deliveries, nil
}

// Decode turns a value in a schema registry's wire format into JSON. It returns nil if the pipeline uses no registry,
// or if the value is not one that the registry knows.
func (r *Rehearsal) Decode(ctx context.Context, value []byte) (decoded []byte, err error) {
	if r.decoder == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, closeTimeout*3)
	defer cancel()
	var batch service.MessageBatch
	accessErr := r.route.resources.AccessProcessor(ctx, decoderLabel, func(p *service.ResourceProcessor) {
		batch, err = p.Process(ctx, service.NewMessage(value))
	})
	if err = errors.Join(accessErr, err, ctx.Err()); err != nil {
		return nil, fmt.Errorf("the schema registry does not answer, so records cannot be read: %w", err)
	}
	if len(batch) != 1 || batch[0].GetError() != nil {
		return nil, nil //nolint:nilerr // The caller counts a record that it cannot read.
	}
	return batch[0].AsBytes()
}

// Close stops the processors.
func (r *Rehearsal) Close() { r.route.Close() }
