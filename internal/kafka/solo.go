package kafka

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// soloClients has a client for each topic that has needed one. It sends only when flushed, and for one write at a time, so that
// a refusal can be pinned on one record. A flush waits for all of a client's records, so topics cannot share one.
type soloClients struct {
	options []kgo.Opt

	mu      sync.Mutex
	byTopic map[string]*soloClient
	closed  bool
}

type soloClient struct {
	*kgo.Client
	turn sync.Mutex
}

func (s *soloClients) of(topic string) (*soloClient, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, kgo.ErrClientClosed
	}
	if s.byTopic[topic] == nil {
		client, err := kgo.NewClient(s.options...)
		if err != nil {
			return nil, err
		}
		s.byTopic[topic] = &soloClient{Client: client}
	}
	return s.byTopic[topic], nil
}

// send returns what unfinished does.
func (s *soloClients) send(ctx context.Context, records []*kgo.Record) ([]*kgo.Record, error) {
	client, err := s.of(records[0].Topic)
	if err != nil {
		return records, err
	}
	client.turn.Lock()
	defer client.turn.Unlock()
	results := make(kgo.ProduceResults, len(records))
	var answered sync.WaitGroup
	answered.Add(len(records))
	for i, r := range records {
		client.Produce(ctx, r, func(_ *kgo.Record, err error) {
			results[i] = kgo.ProduceResult{Record: r, Err: err}
			answered.Done()
		})
	}
	_ = client.Flush(ctx) // it fails only on Close, which fails the records too
	answered.Wait()
	again, cause := unfinished(records, results)
	if isMissingPartition(cause) {
		client.ForceMetadataRefresh()
	}
	return again, cause
}

func (s *soloClients) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, client := range s.byTopic {
		client.Close()
	}
}
