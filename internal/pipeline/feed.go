package pipeline

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"
	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/plugin/hermesinput"
)

// Feed gives an input's first messages, before its processors, and leaves no trace at their source.
type Feed interface {
	// Next returns io.EOF at the end. A Feed that cannot tell its end waits for ctx.
	Next(ctx context.Context) (Batch, error)
	Close()
}

// LeafInputs returns those that take messages from no other input.
func (f *File) LeafInputs() []Component {
	inputs := f.Components("input")
	return slices.DeleteFunc(slices.Clone(inputs), func(c Component) bool { return slices.ContainsFunc(inputs, c.Contains) })
}

const feedLabel, hermesPeekName = "snconnect_feed", "snconnect_hermes_peek"

var registerHermesPeek = sync.OnceValue(func() error {
	return service.RegisterBatchInput(hermesPeekName, hermesinput.Spec(), hermesinput.NewPeek)
})

// Feed starts any input but servicenow_table, for which there is Source.Feed. Topics are read from their oldest records,
// outside any group. It refuses an input that could take a message away from the pipeline.
func (c Component) Feed(log io.Writer) (Feed, error) {
	name, settings := c.Name, clone(child(c.node, c.Name))
	switch c.Name {
	case "kafka_franz", "redpanda":
		for _, field := range []string{"consumer_group", "instance_id", "start_offset", "start_from_oldest", "batching"} {
			remove(settings, field)
		}
		set(settings, "stop_at_end", &yaml.Node{Kind: yaml.ScalarNode, Value: "true"})
	case "servicenow_hermes":
		if err := registerHermesPeek(); err != nil {
			return nil, err
		}
		name = hermesPeekName
		remove(settings, "instance_id")
	case "file", "csv":
		remove(settings, "delete_on_finish")
	case "generate", "stdin":
	default:
		return nil, errors.New("reading it could take messages away from the pipeline; give some on standard input, with --stdin")
	}
	route, err := start(mapping("input_resources", sequence(set(mapping("label", scalar(feedLabel)), name, settings))), log)
	if err != nil {
		return nil, err
	}
	return inputFeed{route}, nil
}

type inputFeed struct{ route *Route }

func (f inputFeed) Next(ctx context.Context) (batch Batch, err error) {
	accessErr := f.route.resources.AccessInput(ctx, feedLabel, func(input *service.ResourceInput) {
		var acknowledge service.AckFunc
		if batch, acknowledge, err = input.ReadBatch(ctx); err == nil {
			batch = batch.DeepCopy()
			err = acknowledge(ctx, nil) // No more would come without it, and it is stored nowhere.
		}
	})
	if errors.Is(err, service.ErrEndOfInput) {
		return nil, io.EOF
	}
	return batch, errors.Join(accessErr, err)
}

// Close does not wait, since what the input has fetched ahead will never be acknowledged.
func (f inputFeed) Close() {
	ended, end := context.WithCancel(context.Background())
	end()
	_ = f.route.stop(ended)
}

// FeedOf gives one message for each body, all with the same metadata.
func FeedOf(bodies [][]byte, metadata map[string]string) Feed {
	var feed listFeed
	for _, body := range bodies {
		msg := service.NewMessage(body)
		for key, value := range metadata {
			msg.MetaSetMut(key, value)
		}
		feed.left = append(feed.left, msg)
	}
	return &feed
}

type listFeed struct{ left Batch }

func (f *listFeed) Next(context.Context) (batch Batch, err error) {
	if batch, f.left = f.left, nil; len(batch) == 0 {
		return nil, io.EOF
	}
	return batch, nil
}

func (*listFeed) Close() {}
