package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
)

// listTopics asks for the topics without creating them. With none, it only shows that a broker answers.
func listTopics(ctx context.Context, options []kgo.Opt, topics ...string) (kadm.TopicDetails, error) {
	client, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, brokerPatience)
	defer cancel()
	var details kadm.TopicDetails
	if err = client.Ping(ctx); err == nil && len(topics) > 0 {
		details, err = kadm.NewClient(client).ListTopics(ctx, topics...)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("no answer within %v; check the address, and that firewalls let this machine reach it", brokerPatience)
	} else if err != nil {
		return nil, kafka.Explain(err)
	}
	return details, nil
}

func (c *checker) kafka(ctx context.Context, sources []*pipeline.Source) {
	for _, source := range sources {
		if source.Coordination != nil {
			_, err := listTopics(ctx, source.Coordination.Client)
			c.verdict("brokers", "coordination of "+source.String(), err, "answer")
		}
	}
	unreachable := map[string]bool{}
	for _, component := range append(c.file.Components("input", pipeline.KafkaNames...), c.file.Components("output", pipeline.KafkaNames...)...) {
		cluster, err := component.Cluster()
		if err != nil {
			c.add(Failed, "settings", component.String(), "%v", err)
			continue
		}
		if unreachable[cluster.Seeds] {
			continue
		}
		topics := topicsOf(component, sources)
		details, err := listTopics(ctx, cluster.Options, topics...)
		if unreachable[cluster.Seeds] = !c.verdict("brokers", cluster.Seeds, err, "answer"); err != nil {
			continue
		}
		for _, topic := range topics {
			switch err := details[topic].Err; {
			case !errors.Is(err, kerr.UnknownTopicOrPartition):
				c.topic(topic, details[topic])
			case component.Kind == "input":
				c.add(Failed, "topic", topic, "does not exist; create it, or correct topics")
			case component.Text("create_topics", "enabled") == "true":
				c.add(OK, "topic", topic, "does not exist yet, and create_topics will make it")
			case component.Text("allow_auto_topic_creation") == "false":
				c.add(Failed, "topic", topic, "does not exist; create it, or set create_topics.enabled")
			default:
				c.add(Warning, "topic", topic, "does not exist, and unless the brokers create it the pipeline will wait for it; create it, or set create_topics.enabled")
			}
		}
	}
}

func (c *checker) topic(subject string, detail kadm.TopicDetail) {
	if detail.Err != nil {
		c.add(Failed, "topic", subject, "%v", kafka.Explain(detail.Err))
	} else {
		c.add(OK, "topic", subject, "exists, with %d partition(s)", len(detail.Partitions))
	}
}

var tableReference = regexp.MustCompile(`\$\{!\s*(?:@|meta(?:data)?\(")(table|servicenow_alias)(?:"\))?\s*\}`)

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
		if topic = cmp.Or(component.Text("topic_map", topic), topic); kafka.CheckTopicName(topic) == nil {
			topics = append(topics, topic)
		}
	}
	return topics
}
