package check

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/hermesinput"
	"github.com/snconnect/snconnect/internal/plugin/hermesoutput"
)

func (c *checker) hermes(ctx context.Context) {
	for _, input := range c.file.Components("input", "servicenow_hermes") {
		var conf hermesinput.Config
		parsed, err := input.Parse(hermesinput.Spec())
		if err == nil {
			conf, err = hermesinput.Parse(parsed)
		}
		if c.certificate(input, conf.Connection, err) {
			c.hermesInput(ctx, conf)
		}
	}
	for _, output := range c.file.Components("output", "servicenow_hermes") {
		var conf hermesoutput.Config
		parsed, err := output.Parse(hermesoutput.Spec())
		if err == nil {
			conf, err = hermesoutput.Parse(parsed)
		}
		if c.certificate(output, conf.Connection, err) {
			c.hermesOutput(ctx, conf)
		}
	}
}

// certificate takes the outcome of parsing the component, which loads its stores.
func (c *checker) certificate(component pipeline.Component, connection hermes.Connection, err error) bool {
	if err != nil {
		c.add(Failed, "settings", component.String(), "%v", err)
	} else if text := connection.Stores.Warning(time.Now()); text != "" {
		c.add(Warning, "certificate", component.String(), "%s", text)
	} else {
		c.add(OK, "certificate", component.String(), "valid until %s", connection.Stores.Expiry().UTC().Format(time.DateOnly))
	}
	return err == nil
}

// ports tries each port on its own, since a client would pass over one that a firewall blocks. It returns the topics
// as the endpoint knows them, or nil.
func (c *checker) ports(ctx context.Context, connection hermes.Connection, endpoint hermes.Endpoint, topics []string) kadm.TopicDetails {
	errs := make([]error, len(endpoint.Addresses))
	var tries sync.WaitGroup
	for i := range endpoint.Addresses {
		tries.Go(func() {
			_, errs[i] = listTopics(ctx, connection.ClientOptions(hermes.Endpoint{Addresses: endpoint.Addresses[i : i+1]}))
		})
	}
	tries.Wait()
	reached := false
	for i, address := range endpoint.Addresses {
		reached = c.verdict("hermes", address, errs[i], "answers, and accepts the certificate") || reached
	}
	if !reached || len(topics) == 0 {
		return nil
	}
	details, err := listTopics(ctx, connection.ClientOptions(endpoint), topics...)
	if err != nil {
		c.add(Failed, "hermes", endpoint.Name, "%v", err)
	}
	return details
}

func (c *checker) hermesInput(ctx context.Context, conf hermesinput.Config) {
	var sides [len(conf.Clusters)]kadm.TopicDetails
	for i, cluster := range conf.Clusters {
		sides[i] = c.ports(ctx, conf.Connection, cluster, conf.Topics)
	}
	for _, topic := range conf.Topics {
		var lacking []string
		for i, details := range sides {
			if errors.Is(details[topic].Err, kerr.UnknownTopicOrPartition) {
				lacking = append(lacking, conf.Clusters[i].Name)
			} else if details != nil {
				c.topic(topic+" on "+conf.Clusters[i].Name, details[topic])
			}
		}
		if len(lacking) == len(sides) {
			c.add(Failed, "topic", topic, "is on neither cluster; create it on the instance, or correct topics")
		} else if len(lacking) > 0 {
			c.add(Warning, "topic", topic, "is not on %s; it is read from there once it appears", lacking[0])
		}
	}
}

func (c *checker) hermesOutput(ctx context.Context, conf hermesoutput.Config) {
	var topics []string
	if conf.Topic != "" {
		topics = []string{conf.Topic}
	}
	switch details := c.ports(ctx, conf.Connection, conf.Producer, topics); {
	case details == nil:
	case !errors.Is(details[conf.Topic].Err, kerr.UnknownTopicOrPartition):
		c.topic(conf.Topic, details[conf.Topic])
	case conf.CreateTopics:
		c.add(OK, "topic", conf.Topic, "does not exist yet, and create_topics will make it")
	default:
		c.add(Failed, "topic", conf.Topic, "does not exist; create it on the instance, or set create_topics.enabled")
	}
}
