package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

// selfContained are the processors whose result depends on one message alone, and that change nothing else.
var selfContained = []string{
	"mapping", "mutation", "bloblang", "jq", "jmespath", "grok", "parse_log", "json_schema", "bounds_check", "compress", "decompress",
	"unarchive", "split", "noop", "switch", "try", "catch", "for_each", "branch", "workflow", "processors", "schema_registry_decode",
}

// CopyRehearsal shows what is written for a record that passes from a Kafka or Hermes input to such an output.
type CopyRehearsal struct {
	input kafkaio.InputConfig
	// instance is empty unless the input reads Hermes.
	instance hermes.Instance
	route    *Route
	encoding *kafkaio.Encoding
}

// Origin says where a record was read.
type Origin struct {
	// Mark is its topic's kafkaio.LoopMark, and Side the index of its Hermes cluster.
	Mark []byte
	Side int
}

// RehearseCopy refuses, before it starts any of them, processors and fields that would not give the same result twice.
func RehearseCopy(input Component, processors Value, output Component) (*CopyRehearsal, error) {
	group := set(mapping("label", scalar(routeLabel)), "processors", clone(processors.node))
	document := mapping("processor_resources", sequence(group))
	components, err := componentsOf(document)
	if err != nil {
		return nil, err
	}
	for _, c := range slices.Backward(components) {
		if slices.Contains(leftOut, c.Name) {
			replace(c, "noop", emptyMapping())
		} else if !slices.Contains(selfContained, c.Name) {
			return nil, fmt.Errorf("its processor %s depends on more than the record, so what it wrote cannot be worked out again", c.Name)
		}
	}
	if call := unrepeatable.FindStringSubmatch(render(document) + output.Text("key") + output.Text("timestamp_ms")); call != nil {
		return nil, fmt.Errorf("it calls %s(), so what it wrote cannot be worked out again", call[1])
	}
	destination, err := newDestination(output, Log{To: io.Discard})
	if err != nil {
		return nil, err
	}
	r := &CopyRehearsal{encoding: destination.encoding}
	r.input = kafkaio.InputConfig{MultiHeader: input.Flag("multi_header"), Replicate: input.Name == HermesName}
	if r.input.Replicate {
		if r.instance, _, err = hermes.ParseInstance(input.Text("instance")); err != nil {
			return nil, err
		}
	}
	r.route, err = start(document, io.Discard)
	return r, err
}

// Run returns nothing for a record that the processors drop. A Delivery has no Sink.
func (r *CopyRehearsal) Run(ctx context.Context, record *kgo.Record, from Origin) ([]Delivery, error) {
	var extra []kafkaio.Meta
	if r.input.Replicate {
		extra = []kafkaio.Meta{
			{Key: meta.HermesCluster, Value: strconv.Itoa(from.Side + 1)}, {Key: meta.HermesTopic, Value: r.instance.ShortTopic(record.Topic)},
		}
	}
	var batches []service.MessageBatch
	var err error
	accessErr := r.route.resources.AccessProcessor(ctx, routeLabel, func(p *service.ResourceProcessor) {
		batches, err = p.ProcessBatch(ctx, service.MessageBatch{r.input.MessageOf(record, from.Mark, extra)})
	})
	if err = errors.Join(accessErr, err); err != nil {
		return nil, fmt.Errorf("cannot pass a record through the processors: %w", err)
	}
	batch := slices.Concat(batches...)
	records, refused := r.encoding.Preview(batch)
	deliveries := make([]Delivery, len(batch))
	for i, msg := range batch {
		deliveries[i] = Delivery{Record: &records[i], Err: errors.Join(msg.GetError(), refused[i])}
	}
	return deliveries, nil
}

// Close stops the processors. It may be called on nil.
func (r *CopyRehearsal) Close() {
	if r != nil {
		r.route.Close()
	}
}
