package kafka

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

// quick shortens an input's periods.
const quick = "commit_period: 50ms, topic_lag_refresh_period: 200ms, heartbeat_interval: 200ms, fetch_max_wait: 200ms"

type stream struct {
	t    *testing.T
	stop func()
	send service.MessageBatchHandlerFunc // without an input

	// stopWithin is how long a stop waits for the output.
	stopWithin time.Duration

	mu       sync.Mutex
	log      strings.Builder
	accepted service.MessageBatch // without an output
}

func (s *stream) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(line)
}

func (s *stream) waitForLog(text string) {
	s.t.Helper()
	harness.Eventually(s.t, "the log to say "+text, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return strings.Contains(s.log.String(), text)
	})
}

func (s *stream) waitFor(count int) (got service.MessageBatch) {
	s.t.Helper()
	harness.Eventually(s.t, fmt.Sprint(count, " messages"), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		got = s.accepted
		return len(got) >= count
	})
	return got
}

// run starts a stream. An empty input is fed by send; an empty output is judge, which may be nil to accept everything.
func run(t *testing.T, input, output string, judge func(service.MessageBatch) error) *stream {
	t.Helper()
	s := &stream{t: t, stopWithin: 4 * time.Second}
	builder := service.NewStreamBuilder()
	builder.SetLogger(slog.New(slog.NewTextHandler(s, nil)))
	var err error
	if input == "" {
		s.send, err = builder.AddBatchProducerFunc()
	} else {
		err = builder.AddInputYAML(input)
	}
	require.NoError(t, err)
	if output != "" {
		require.NoError(t, builder.AddOutputYAML(output))
	} else {
		require.NoError(t, builder.AddBatchConsumerFunc(func(_ context.Context, batch service.MessageBatch) error {
			if judge != nil {
				if err := judge(batch); err != nil {
					return err
				}
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			s.accepted = append(s.accepted, batch...)
			return nil
		}))
	}
	built, err := builder.Build()
	require.NoError(t, err)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := built.Run(context.Background()); err != nil {
			_, _ = fmt.Fprintln(s, err)
		}
	}()
	s.stop = sync.OnceFunc(func() {
		harness.Eventually(t, "the stream to stop", func() bool {
			_ = built.StopWithin(s.stopWithin) // refused until Run has begun
			select {
			case <-ended:
				return true
			case <-time.After(100 * time.Millisecond):
				return false
			}
		})
	})
	t.Cleanup(func() {
		if s.stop(); t.Failed() {
			t.Log(s.log.String())
		}
	})
	return s
}

func component(b harness.FakeBroker, format string, args ...any) string {
	return fmt.Sprintf("kafka_franz: {seed_brokers: ['%s'], %s}", b.Seeds(), fmt.Sprintf(format, args...))
}

func numbered(partition int32, from, to int) (records []*kgo.Record) {
	for i := from; i < to; i++ {
		records = append(records, &kgo.Record{Partition: partition, Value: fmt.Append(nil, i)})
	}
	return records
}

func bodies(batch service.MessageBatch) (all []string) {
	for _, msg := range batch {
		body, _ := msg.AsBytes()
		all = append(all, string(body))
	}
	return all
}

func values(records []*kgo.Record) (all []string) {
	for _, r := range records {
		all = append(all, string(r.Value))
	}
	return all
}

func keyed(key, body string) *service.Message {
	msg := service.NewMessage([]byte(body))
	msg.MetaSetMut("key", key)
	return msg
}

func committed(t *testing.T, b harness.FakeBroker, group, topic string, partition int32) int64 {
	t.Helper()
	offsets, _ := b.Admin(t).FetchOffsets(t.Context(), group)
	if offset, found := offsets.Lookup(topic, partition); found {
		return offset.At
	}
	return -1
}
