package demo

import (
	"context"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

const partitions = 3

// topic is a consumer that keeps all that a topic has received.
type topic struct {
	client *kgo.Client

	mu       sync.Mutex
	received []*kgo.Record
}

// newTopic creates a topic and follows it. The caller closes it.
func (s *stage) newTopic(name string) (*topic, error) {
	if err := s.kafka.CreateTopic(name, partitions, nil); err != nil {
		return nil, err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(s.kafka.ListenAddrs()...), kgo.ConsumeTopics(name), kgo.DefaultProduceTopic(name))
	if err != nil {
		return nil, err
	}
	t := &topic{client: client}
	go func() {
		for {
			fetches := client.PollFetches(context.Background())
			if fetches.IsClientClosed() {
				return
			}
			t.mu.Lock()
			t.received = append(t.received, fetches.Records()...)
			t.mu.Unlock()
		}
	}()
	return t, nil
}

func (t *topic) close() { t.client.Close() }

// records are in order within each partition, and so for each key.
func (t *topic) records() []*kgo.Record {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(t.received)
}

func header(record *kgo.Record, key string) string {
	for _, h := range record.Headers {
		if h.Key == key {
			return string(h.Value)
		}
	}
	return ""
}
