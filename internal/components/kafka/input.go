package kafka

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/plugin/portion"
	"github.com/snconnect/snconnect/internal/wait"
)

// maxPartitionRange bounds a range such as t:0-5.
const maxPartitionRange = 100_000

func init() {
	service.MustRegisterBatchInput("kafka_franz", inputSpec(), newInput)
	service.MustRegisterBatchInput("redpanda", inputSpec(), newInput)
}

func newInput(conf *service.ParsedConfig, res *service.Resources) (service.BatchInput, error) {
	r := configread.New(conf)
	connection, err := kafkaconfig.Options(conf)
	r.Check(err)
	cfg := kafka.ConsumerConfig{
		Name:             "Kafka",
		Client:           append(connection, fetchOptions(r)...),
		Log:              res.Logger(),
		Partitions:       map[string]map[int32]int64{},
		Group:            r.String("consumer_group"),
		Start:            readStart(r),
		ReadCommitted:    r.Choice("transaction_isolation_level", "read_uncommitted", "read_committed") == "read_committed",
		RebalanceTimeout: r.PositiveDuration("rebalance_timeout"),
		CommitPeriod:     r.PositiveDuration("commit_period"),
		ProbePeriod:      r.PositiveDuration("topic_lag_refresh_period"),
		DiscoveryPeriod:  r.PositiveDuration("metadata_max_age"),
		StallAfter:       r.PositiveDuration("stall_after"),
		BatchRecords:     cmp.Or(r.Int(0, math.MaxInt32, "batching", "count"), r.Int(1, math.MaxInt32, "checkpoint_limit")),
		BatchBytes:       cmp.Or(r.Int(0, math.MaxInt32, "batching", "byte_size"), r.Size("max_yield_batch_bytes")),
		BufferBytes:      r.Size("partition_buffer_bytes"),
		FailOnDataLoss:   r.Choice("on_data_loss", "fail", "continue") == "fail",
	}
	if r.String("batching", "period") != "" {
		cfg.BatchPeriod = r.PositiveDuration("batching", "period")
	}
	readTopics(r, &cfg)
	junction := kafkaio.JunctionOf(res)
	cfg.Into, cfg.Unclaimed = junction.IntoHermes, junction.Replication() != nil
	input := kafkaio.InputConfig{Log: res.Logger(), MultiHeader: r.Bool("multi_header"), AllowSlow: true, DropNacked: !r.Bool("auto_replay_nacks")}
	input.Stream, input.Handover = hosting.StreamOf(res), kafkaio.NewHandover(kafkaio.ReadHandover(r), res)
	if cfg.Group == "" {
		input.Handover = kafkaio.NewHandover("finish", res) // There is no next owner, and so nothing to warn of.
	}
	stopAtEnd := r.Bool("stop_at_end")
	if err := r.Err(); err != nil {
		return nil, err
	}
	consumer, err := kafka.NewConsumer(cfg)
	if err != nil {
		return nil, err
	}
	input.Sources = []kafkaio.Source{{Consumer: consumer}}
	ended := make(chan struct{})
	input.Ended, input.Report = ended, func(ctx context.Context) {
		var reporting sync.WaitGroup
		reporting.Go(func() { reportLag(ctx, consumer, res.Metrics(), cfg.ProbePeriod) })
		if stopAtEnd && consumer.AwaitEnd(ctx) == nil {
			close(ended)
		}
		reporting.Wait()
	}
	afterFailure := portion.HandBack
	if input.DropNacked {
		afterFailure = portion.GoOn
	}
	return portion.Input(res, kafkaio.NewInput(res, input), afterFailure), nil
}

func reportLag(ctx context.Context, consumer *kafka.Consumer, metrics *service.Metrics, period time.Duration) {
	lag := metrics.NewGauge("kafka_lag", "topic")
	for wait.Sleep(ctx, period) == nil {
		for _, status := range consumer.Status() {
			if status.Topic != "" {
				lag.Set(status.Lag, status.Topic)
			}
		}
	}
}

func fetchOptions(r *configread.Reader) []kgo.Opt {
	fetchBytes := r.Size("fetch_max_bytes")
	opts := []kgo.Opt{
		kgo.FetchMaxBytes(int32(fetchBytes)),
		kgo.BrokerMaxReadBytes(int32(max(fetchBytes, 100<<20))),
		kgo.FetchMaxPartitionBytes(int32(r.Size("fetch_max_partition_bytes"))),
		kgo.FetchMinBytes(int32(r.Size("fetch_min_bytes"))),
		kgo.FetchMaxWait(r.PositiveDuration("fetch_max_wait")),
		kgo.Rack(r.String("rack_id")),
		kgo.SessionTimeout(r.PositiveDuration("session_timeout")),
		kgo.HeartbeatInterval(r.PositiveDuration("heartbeat_interval")),
	}
	if id := r.String("instance_id"); id != "" {
		opts = append(opts, kgo.InstanceID(id))
	}
	return opts
}

func readStart(r *configread.Reader) kafka.Start {
	start := kafka.Start(r.Choice("start_offset", "earliest", "latest", "committed"))
	if r.Has("start_from_oldest") {
		oldest := r.Bool("start_from_oldest")
		if start == kafka.StartCommitted || oldest && start == kafka.StartLatest {
			r.Failf("start_from_oldest contradicts start_offset: keep only start_offset")
		} else if !oldest {
			start = kafka.StartLatest
		}
	}
	if start == kafka.StartCommitted && r.String("consumer_group") == "" {
		r.Failf("start_offset committed needs a consumer_group")
	}
	return start
}

func readTopics(r *configread.Reader, cfg *kafka.ConsumerConfig) {
	items := r.Strings("topics")
	include := r.Patterns("regexp_topics_include", r.Strings("regexp_topics_include"))
	exclude := r.Patterns("regexp_topics_exclude", r.Strings("regexp_topics_exclude"))
	if r.Bool("regexp_topics") {
		include, items = append(include, r.Patterns("topics", items)...), nil
	}
	for _, item := range kafkaconfig.SplitCommas(items) {
		name, partitions, explicit := strings.Cut(item, ":")
		r.Check(kafka.CheckTopicName(name))
		if explicit {
			readPartitions(r, cfg, name, partitions)
		} else {
			cfg.Topics = append(cfg.Topics, name)
		}
	}
	if len(include) > 0 {
		cfg.Match = func(topic string) bool {
			return kafka.MatchesAny(include, topic) && !kafka.MatchesAny(exclude, topic)
		}
	}
	switch {
	case len(cfg.Topics)+len(cfg.Partitions)+len(include) == 0:
		r.Failf("there is nothing to read: set topics or regexp_topics_include")
	case len(exclude) > 0 && len(include) == 0:
		r.Failf("regexp_topics_exclude applies only to patterns: set regexp_topics_include, or remove it")
	case len(cfg.Partitions) > 0 && (cfg.Group != "" || len(include) > 0):
		r.Failf("topics names single partitions, which rules out consumer_group and patterns: remove one or the other")
	}
}

// readPartitions reads what follows a topic's name: "0", "0-5" or "0:10".
func readPartitions(r *configread.Reader, cfg *kafka.ConsumerConfig, topic, text string) {
	number := func(digits string, limit int64) int64 {
		n, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || n < 0 || n > limit {
			r.Failf("topics: cannot read %q: write topic:0, topic:0-5 or topic:0:10, with partitions up to %d", topic+":"+text, maxPartitionRange)
			return 0
		}
		return n
	}
	span, offsetText, hasOffset := strings.Cut(text, ":")
	offset := int64(kafka.NoOffset)
	if hasOffset {
		offset = number(offsetText, math.MaxInt64)
	}
	firstText, lastText, isRange := strings.Cut(span, "-")
	if !isRange {
		lastText = firstText
	}
	last := number(lastText, maxPartitionRange)
	if cfg.Partitions[topic] == nil {
		cfg.Partitions[topic] = map[int32]int64{}
	}
	for id := number(firstText, last); id <= last; id++ {
		cfg.Partitions[topic][int32(id)] = offset
	}
}
