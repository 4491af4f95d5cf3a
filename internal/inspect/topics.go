package inspect

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/snconnect/snconnect/internal/kafka"
)

// Topic is what a cluster says of one name.
type Topic struct {
	// Absent means that there is no such topic. Err is any other reason why it cannot be used.
	Absent     bool
	Err        error
	Partitions int
	Settings
}

// Exists reports whether the topic is there and can be seen.
func (t Topic) Exists() bool { return t.Partitions > 0 }

// Settings are zero where the brokers do not show them, which takes a right that copying does not need.
type Settings struct {
	// Known means that the brokers showed them.
	Known           bool
	MaxMessageBytes int
	Compacted       bool
	// Retention is not above 0 when age removes no record. TombstoneRetention is how long compaction spares a tombstone.
	Retention, TombstoneRetention time.Duration
}

// TopicNames lists the topics that the client may see.
func (c *Cluster) TopicNames(ctx context.Context) (names []string, err error) {
	err = c.ask(ctx, func(ctx context.Context) error {
		details, err := c.admin.ListTopics(ctx)
		names = details.Names()
		return err
	})
	return names, err
}

// Topics describes any number of topics in two requests. It does without kadm, which fails them all when one is denied.
func (c *Cluster) Topics(ctx context.Context, names ...string) (map[string]Topic, error) {
	topics := map[string]Topic{}
	if len(names) == 0 {
		return topics, nil
	}
	request := kmsg.NewPtrMetadataRequest()
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
		topics[name] = Topic{Absent: true}
	}
	var response *kmsg.MetadataResponse
	err := c.ask(ctx, func(ctx context.Context) (err error) {
		response, err = request.RequestWith(ctx, c.client)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, t := range response.Topics {
		switch err := kerr.ErrorForCode(t.ErrorCode); {
		case t.Topic == nil, errors.Is(err, kerr.UnknownTopicOrPartition):
		case err != nil:
			topics[*t.Topic] = Topic{Err: kafka.Explain(err)}
		default:
			topics[*t.Topic] = Topic{Partitions: len(t.Partitions)}
		}
	}
	c.addSettings(ctx, topics)
	return topics, nil
}

func (c *Cluster) addSettings(ctx context.Context, topics map[string]Topic) {
	request := kmsg.NewPtrDescribeConfigsRequest()
	for name, topic := range topics {
		if topic.Exists() {
			request.Resources = append(request.Resources,
				kmsg.DescribeConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: name})
		}
	}
	if len(request.Resources) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return // They stay unknown.
	}
	for _, resource := range response.Resources {
		if topic := topics[resource.ResourceName]; resource.ErrorCode == 0 {
			topic.Settings = settingsOf(resource.Configs)
			topics[resource.ResourceName] = topic
		}
	}
}

func settingsOf(configs []kmsg.DescribeConfigsResponseResourceConfig) Settings {
	values := map[string]string{}
	for _, config := range configs {
		if config.Value != nil {
			values[config.Name] = *config.Value
		}
	}
	s := Settings{Known: true, Compacted: strings.Contains(values["cleanup.policy"], "compact")}
	// What is absent or cannot be parsed, such as a time of centuries, stays zero.
	s.MaxMessageBytes, _ = strconv.Atoi(values["max.message.bytes"])
	s.TombstoneRetention, _ = time.ParseDuration(values["delete.retention.ms"] + "ms")
	if values["cleanup.policy"] != "compact" {
		s.Retention, _ = time.ParseDuration(values["retention.ms"] + "ms")
	}
	return s
}
