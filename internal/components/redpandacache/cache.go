// Package redpandacache registers the redpanda cache: a compacted Kafka topic used as a key-value store.
package redpandacache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
	"github.com/snconnect/snconnect/internal/wait"
)

// defaultPatience is how long an operation goes on without progress: longer than a leader election takes.
const defaultPatience = 15 * time.Second

var retryWaits = wait.Backoff{First: 50 * time.Millisecond, Longest: time.Second, Jitter: 0.5}

func spec() *service.ConfigSpec {
	return service.NewConfigSpec().
		Stable().
		Summary("Stores items in a compacted Kafka topic, so that a deployment needs no disk and no other service.").
		Description("It works with Apache Kafka as well as Redpanda. Every read sees every write that was complete when it began, from any process. "+
			"The first read loads the topic and later ones fetch only what is new, so all items are held in memory: use it for checkpoints, not for millions of keys.\n\n"+
			"A topic whose retention would expire an item is refused. TTLs are ignored. `add` is atomic only within one cache resource. "+
			"All items are in partition 0, so adding partitions loses none.").
		Fields(kafkaconfig.Fields()...).
		Fields(
			service.NewStringField("topic").
				Description("The topic that holds the items. Pipelines may share one if their keys differ.").
				Example("snconnect-checkpoints"),
			service.NewBoolField("allow_auto_topic_creation").
				Description("Create the topic when it is missing: compacted, with one partition and the cluster's default replication. The brokers' own automatic creation is never used, since its topics expire.").
				Default(true).Advanced(),
		).
		Example("Checkpoints beside the data", "", `
cache_resources:
  - label: cursors
    redpanda:
      seed_brokers: [localhost:9092]
      topic: snconnect-checkpoints
`)
}

func init() {
	cachetraits.Declare[cache](cachetraits.Traits{Kind: "redpanda", Reach: cachetraits.AllProcesses})
	service.MustRegisterCache("redpanda", spec(), func(conf *service.ParsedConfig, res *service.Resources) (service.Cache, error) {
		return newCache(conf, res)
	})
}

type cache struct {
	topic     *topic
	replica   *replica
	stream    hosting.Stream
	patience  time.Duration
	adding    wait.Lock
	hasWorked atomic.Bool
}

func newCache(conf *service.ParsedConfig, res *service.Resources) (*cache, error) {
	read := configread.New(conf)
	t := &topic{log: res.Logger(), name: read.String("topic"), mayCreate: read.Bool("allow_auto_topic_creation")}
	if t.name == "" {
		read.Failf("redpanda cache: topic is empty; name one, such as snconnect-checkpoints")
	}
	opts, err := kafkaconfig.Options(conf)
	if err := cmp.Or(read.Err(), err); err != nil {
		return nil, err
	}
	t.client, err = kgo.NewClient(append(opts,
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		// An idempotent producer never gives up on a record that it has sent, so a write that we reported as failed
		// could land minutes later, on top of a newer owner's checkpoint. Repeating a write is harmless here.
		kgo.DisableIdempotentWrite(),
		// Retrying is ours, so that an error names its cause and not a deadline.
		kgo.RequestRetries(1),
	)...)
	if err != nil {
		return nil, err
	}
	return &cache{topic: t, replica: &replica{topic: t}, stream: hosting.StreamOf(res), patience: defaultPatience}, nil
}

func (c *cache) Get(ctx context.Context, key string) (value []byte, err error) {
	fetchesBefore, done := c.replica.fetches.Load(), false
	step := func(ctx context.Context) (err error) {
		value, done, err = c.replica.lookUp(ctx, key, fetchesBefore)
		return err
	}
	for !done {
		if err := c.retry(ctx, step); err != nil {
			return nil, err
		}
	}
	if value == nil {
		return nil, service.ErrKeyNotFound
	}
	return value, nil
}

func (c *cache) Set(ctx context.Context, key string, value []byte, _ *time.Duration) error {
	// The copy is never nil, which would be a tombstone, and may outlive this call in the producer.
	return c.write(ctx, key, append([]byte{}, value...))
}

func (c *cache) Add(ctx context.Context, key string, value []byte, ttl *time.Duration) error {
	if err := c.adding.Lock(ctx); err != nil {
		return err
	}
	defer c.adding.Unlock()
	_, err := c.Get(ctx, key)
	switch {
	case err == nil:
		return service.ErrKeyAlreadyExists
	case errors.Is(err, service.ErrKeyNotFound):
		return c.Set(ctx, key, value, ttl)
	default:
		return err
	}
}

func (c *cache) Delete(ctx context.Context, key string) error { return c.write(ctx, key, nil) }

func (c *cache) Close(context.Context) error {
	c.topic.client.Close()
	return nil
}

func (c *cache) write(ctx context.Context, key string, value []byte) error {
	return c.retry(ctx, func(ctx context.Context) error {
		if err := c.replica.ensureLocated(ctx); err != nil {
			return err
		}
		// ProduceSync would outwait the context while a request is in flight.
		result := make(chan error, 1)
		record := &kgo.Record{Topic: c.topic.name, Partition: partition, Key: []byte(key), Value: value}
		c.topic.client.Produce(ctx, record, func(_ *kgo.Record, err error) { result <- err })
		var err error
		select {
		case err = <-result:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err != nil {
			c.replica.located.Store(false)
		}
		return err
	})
}

// retry repeats one step until it succeeds, cannot succeed, or has failed for too long.
func (c *cache) retry(parent context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(parent, c.patience)
	defer cancel()
	cause := fmt.Errorf("no answer from the brokers in %v", c.patience)
	err := wait.Retry(ctx, retryWaits, func() error { return step(ctx) }, func(f wait.Failure) bool {
		cause = f.Err
		return remedy(cause) == "" && !errors.Is(cause, kgo.ErrClientClosed)
	})
	switch {
	case err == nil:
		c.hasWorked.Store(true)
		return nil
	case parent.Err() != nil:
		return parent.Err()
	case remedy(cause) == "":
		return fmt.Errorf("redpanda cache, topic %s: %w", c.topic.name, cause)
	}
	err = fmt.Errorf("redpanda cache, topic %s: %w; %s", c.topic.name, cause, remedy(cause))
	// Settings that have worked may work again, as when credentials are being rotated.
	if !c.hasWorked.Load() {
		c.topic.log.Error(err.Error())
		c.stream.Fail(err)
	}
	return err
}

// remedy is empty for a failure that may pass by itself.
func remedy(err error) string {
	switch {
	case errors.Is(err, errExpires):
		return "set cleanup.policy=compact on it, or name a topic that does not exist yet"
	case errors.Is(err, kerr.SaslAuthenticationFailed), errors.Is(err, kerr.UnsupportedSaslMechanism):
		return "check sasl"
	case errors.Is(err, kerr.TopicAuthorizationFailed), errors.Is(err, kerr.ClusterAuthorizationFailed):
		return "grant this user READ, WRITE and DESCRIBE_CONFIGS on the topic, and CREATE unless it exists"
	case errors.Is(err, kerr.InvalidTopicException):
		return "use up to 249 letters, digits, dots, dashes and underscores in topic"
	case errors.Is(err, kerr.MessageTooLarge):
		return "an item must be smaller than 1 MB and than the topic's max.message.bytes"
	default:
		return ""
	}
}
