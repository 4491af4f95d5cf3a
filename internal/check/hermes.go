package check

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/inspect"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/hermesinput"
	"github.com/snconnect/snconnect/internal/plugin/hermesoutput"
)

func parseHermesInput(input pipeline.Component) (hermesinput.Config, error) {
	parsed, err := input.Parse(hermesinput.Spec())
	if err != nil {
		return hermesinput.Config{}, err
	}
	return hermesinput.Parse(parsed)
}

func parseHermesOutput(output pipeline.Component) (hermesoutput.Config, error) {
	parsed, err := output.Parse(hermesoutput.Spec())
	if err != nil {
		return hermesoutput.Config{}, err
	}
	return hermesoutput.Parse(parsed)
}

// ports holds the outcome for each address of an endpoint.
type ports struct {
	hermes.Endpoint
	errs []error
	// options lead to those that answer. They are nil if none does.
	options []kgo.Opt
}

// tryPorts tries each on its own, since a client would pass over one that a firewall blocks.
func tryPorts(ctx context.Context, connection hermes.Connection, endpoint hermes.Endpoint) ports {
	p := ports{Endpoint: endpoint, errs: make([]error, len(endpoint.Addresses))}
	var tries sync.WaitGroup
	for i := range endpoint.Addresses {
		tries.Go(func() {
			_, p.errs[i] = listTopics(ctx, connection.ClientOptions(hermes.Endpoint{Addresses: endpoint.Addresses[i : i+1]}))
		})
	}
	tries.Wait()
	var open hermes.Endpoint
	for i, address := range endpoint.Addresses {
		if p.errs[i] == nil {
			open.Addresses = append(open.Addresses, address)
		}
	}
	if len(open.Addresses) > 0 {
		p.options = connection.ClientOptions(open)
	}
	return p
}

// ports gives one that does not answer the status failure.
func (r *Report) ports(p ports, failure Status) {
	for i, address := range p.Addresses {
		if p.errs[i] != nil {
			r.add(failure, "hermes", address, "%v", p.errs[i])
		} else {
			r.add(OK, "hermes", address, "answers, and accepts the certificate")
		}
	}
}

// hermesTopics returns the named topics and those that match, which may be nil, accepts. It returns nil if there is no answer.
func (c *checker) hermesTopics(
	ctx context.Context, connection hermes.Connection, endpoint hermes.Endpoint, names []string, match func(string) bool,
) map[string]inspect.Topic {
	p := tryPorts(ctx, connection, endpoint)
	if c.ports(p, Failed); p.options == nil {
		return nil
	}
	topics, err := matchingTopics(ctx, p.options, names, match)
	if err != nil {
		c.add(Failed, "hermes", endpoint.Name, "%v", err)
	}
	return topics
}

func matchingTopics(ctx context.Context, options []kgo.Opt, names []string, match func(string) bool) (map[string]inspect.Topic, error) {
	cluster, err := inspect.Open(ctx, options, brokerPatience)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	if match != nil {
		all, err := cluster.TopicNames(ctx)
		if err != nil {
			return nil, err
		}
		names = slices.Concat(names, slices.DeleteFunc(all, func(name string) bool { return !match(name) }))
	}
	return cluster.Topics(ctx, names...)
}

func (c *checker) hermesInput(ctx context.Context, input pipeline.Component) (read []sourceTopic) {
	conf, err := parseHermesInput(input)
	if err != nil {
		c.add(Failed, "settings", input.String(), "%v", err)
		return nil
	}
	c.certificate(input.String(), conf.Stores)
	var sides [len(conf.Clusters)]map[string]inspect.Topic
	names := slices.Clone(conf.Topics)
	for i, cluster := range conf.Clusters {
		sides[i] = c.hermesTopics(ctx, conf.Connection, cluster, conf.Topics, conf.Match)
		names = slices.AppendSeq(names, maps.Keys(sides[i]))
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		source := sourceTopic{name: name, short: conf.Instance.ShortTopic(name)}
		var lacking []string
		for i, topics := range sides {
			if topic, listed := topics[name]; topic.Absent {
				lacking = append(lacking, conf.Clusters[i].Name)
			} else if listed {
				c.topic(name+" on "+conf.Clusters[i].Name, topic)
				source.include(topic)
			}
		}
		if len(lacking) == len(sides) {
			c.add(Failed, "topic", name, "is on neither cluster; create it on the instance, or correct topics")
		} else if len(lacking) > 0 {
			c.add(Warning, "topic", name, "is not on %s; it is read from there once it appears", lacking[0])
		}
		read = append(read, source)
	}
	return read
}

func (c *checker) hermesOutput(ctx context.Context, output pipeline.Component, read []sourceTopic) {
	conf, err := parseHermesOutput(output)
	if err != nil {
		c.add(Failed, "settings", output.String(), "%v", err)
		return
	}
	c.certificate(output.String(), conf.Stores)
	var names []string
	if conf.Topic != "" {
		names = []string{conf.Topic}
	}
	encoding := conf.Encoding()
	targets := copyTargets(output, read, encoding.Destination)
	topics := c.hermesTopics(ctx, conf.Connection, conf.Producer, withTargets(names, targets), nil)
	c.destinations(output, names, targets, topics)
}
