package check

import (
	"cmp"
	"context"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/inspect"
	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/keystore"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
)

// listTopics asks for the topics without creating them. With none, it only shows that a broker answers.
func listTopics(ctx context.Context, options []kgo.Opt, topics ...string) (map[string]inspect.Topic, error) {
	cluster, err := inspect.Open(ctx, options, brokerPatience)
	if err != nil {
		return nil, err
	}
	defer cluster.Close()
	return cluster.Topics(ctx, topics...)
}

// copying checks the Kafka and Hermes components: first the inputs, since an output has to fit what they read.
func (c *checker) copying(ctx context.Context, sources []*pipeline.Source) {
	for _, source := range sources {
		if source.Coordination != nil {
			_, err := listTopics(ctx, source.Coordination.Client)
			c.verdict("brokers", "coordination of "+source.String(), err, "answer")
		}
	}
	var read []sourceTopic
	for _, input := range c.file.Components("input", pipeline.KafkaNames...) {
		read = append(read, c.kafkaInput(ctx, input)...)
	}
	for _, input := range c.file.Components("input", pipeline.HermesName) {
		read = append(read, c.hermesInput(ctx, input)...)
	}
	for _, output := range c.file.Components("output", pipeline.KafkaNames...) {
		c.kafkaOutput(ctx, output, topicsOf(output, sources), read)
	}
	for _, output := range c.file.Components("output", pipeline.HermesName) {
		c.hermesOutput(ctx, output, read)
	}
}

// brokers returns nil if they do not answer.
func (c *checker) brokers(ctx context.Context, component pipeline.Component, names []string) map[string]inspect.Topic {
	cluster, err := component.Cluster()
	if err != nil {
		c.add(Failed, "settings", component.String(), "%v", err)
		return nil
	}
	c.certificate(component.String(), cluster.Stores)
	if c.unreachable[cluster.Seeds] {
		return nil
	}
	topics, err := listTopics(ctx, cluster.Options, names...)
	c.unreachable[cluster.Seeds] = !c.verdict("brokers", cluster.Seeds, err, "answer")
	return topics
}

// certificate says nothing of a connection without stores.
func (r *Report) certificate(subject string, stores keystore.Stores) {
	if text := stores.Warning(time.Now()); text != "" {
		r.add(Warning, "certificate", subject, "%s", text)
	} else if expiry := stores.Expiry(); !expiry.IsZero() {
		r.add(OK, "certificate", subject, "valid until %s", expiry.UTC().Format(time.DateOnly))
	}
}

func (c *checker) kafkaInput(ctx context.Context, input pipeline.Component) (read []sourceTopic) {
	names := topicsOf(input, nil)
	topics := c.brokers(ctx, input, names)
	if topics == nil {
		return nil
	}
	for _, name := range names {
		if topics[name].Absent {
			c.add(Failed, "topic", name, "does not exist; create it, or correct topics")
			continue
		}
		c.topic(name, topics[name])
		source := sourceTopic{name: name}
		source.include(topics[name])
		read = append(read, source)
	}
	return read
}

func (c *checker) kafkaOutput(ctx context.Context, output pipeline.Component, names []string, read []sourceTopic) {
	targets := copyTargets(output, read, func(name string) (string, error) { return mappedTopic(output, name) })
	c.destinations(output, names, targets, c.brokers(ctx, output, withTargets(names, targets)))
}

func (c *checker) topic(subject string, topic inspect.Topic) {
	c.verdict("topic", subject, topic.Err, "exists, with %d partition(s)", topic.Partitions)
}

func mappedTopic(output pipeline.Component, name string) (string, error) {
	name = cmp.Or(output.Text("topic_map", name), name)
	return name, kafka.CheckTopicName(name)
}

var tableReference = regexp.MustCompile(metadataReference(`table|servicenow_alias`))

// topicsOf returns the topics that can be told without a message.
func topicsOf(component pipeline.Component, sources []*pipeline.Source) (topics []string) {
	if component.Kind == "input" {
		for i := range component.Len("topics") {
			for _, item := range kafkaconfig.SplitCommas([]string{component.Text("topics", strconv.Itoa(i))}) {
				if topic, _, _ := strings.Cut(item, ":"); component.Text("regexp_topics") != "true" {
					topics = append(topics, topic)
				}
			}
		}
		return topics
	}
	pattern := component.Text("topic")
	candidates := []string{pattern}
	for _, source := range sources {
		for _, table := range source.Reader.Tables {
			candidates = append(candidates, tableReference.ReplaceAllStringFunc(pattern, func(reference string) string {
				if strings.Contains(reference, "alias") {
					return table.Alias
				}
				return table.Name
			}))
		}
	}
	for _, topic := range candidates {
		if topic, err := mappedTopic(component, topic); err == nil {
			topics = append(topics, topic)
		}
	}
	return topics
}
