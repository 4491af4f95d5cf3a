package hermesoutput

import (
	"context"
	"math"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/time/rate"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/hermesio"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

// Config is a parsed servicenow_hermes output.
type Config struct {
	hermes.Connection
	Producer     hermes.Endpoint
	Topic        string // the full name; empty when it is interpolated
	CreateTopics bool
	MaxInFlight  int

	encoding       kafkaio.Encoding
	options        []kgo.Opt
	maxRecordBytes int
	bytesPerSecond int
	statusInterval time.Duration
}

// Parse reads a config that Spec parsed, and loads its certificates. It opens no connection.
func Parse(conf *service.ParsedConfig) (Config, error) {
	r := configread.New(conf)
	cfg := Config{
		Connection:     hermesio.ReadConnection(r, conf),
		statusInterval: r.PositiveDuration("status_interval"),
		CreateTopics:   r.Bool("create_topics", "enabled"),
		MaxInFlight:    r.Int(1, math.MaxInt16, "max_in_flight"),
		options:        kafkaio.ReadWriteOptions(r, "lz4", "gzip", "none"),
		maxRecordBytes: r.Size("max_message_bytes"),
	}
	cfg.Producer = hermesio.ReadEndpoint(r, cfg.Connection, "producer", "ports")
	if cfg.maxRecordBytes > hermes.MaxMessageBytes {
		r.Failf("max_message_bytes cannot be above 2MiB, which is all that Hermes takes")
	}
	if r.String("max_bytes_per_second") != "" {
		cfg.bytesPerSecond = r.Size("max_bytes_per_second")
	}

	cfg.encoding = kafkaio.ReadEncoding(r, cfg.Instance.Topic)
	cfg.encoding.NewPartitions = int32(r.Int(0, hermes.MaxPartitions, "create_topics", "partitions"))
	cfg.encoding.MaxPartitions = hermes.MaxPartitions
	if topic, constant := cfg.encoding.Topic.Constant(); constant {
		cfg.Topic, _ = cfg.encoding.Destination(topic) // ReadEncoding has checked it
	}
	partitioner := kafkaio.ByKeyOrSource()
	if r.Bool("preserve_partitions") {
		cfg.encoding.Partition = kafkaio.MetadataExpression(r, meta.KafkaPartition)
		partitioner = kgo.ManualPartitioner()
	}
	cfg.options = append(cfg.options, kgo.RecordPartitioner(partitioner))
	return cfg, r.Err()
}

// Encoding is how a message becomes a record.
func (cfg Config) Encoding() kafkaio.Encoding { return cfg.encoding }

// New builds the output.
func New(conf *service.ParsedConfig, res *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error) {
	cfg, err := Parse(conf)
	if err != nil {
		return nil, service.BatchPolicy{}, 0, err
	}
	remedy := "make it smaller, or send such messages elsewhere with a fallback output"
	if kafkaio.JunctionOf(res).Replication() != nil {
		remedy = "give the replication processors that shrink or drop such records"
	}
	producer, err := kafka.NewProducer(kafka.ProducerConfig{
		Client:         append(cfg.ClientOptions(cfg.Producer), cfg.options...),
		Log:            res.Logger(),
		MaxRecordBytes: cfg.maxRecordBytes,
		TooLarge:       "Hermes takes at most 2 MB: " + remedy,
		CreateTopics:   cfg.CreateTopics,
	})
	if err != nil {
		return nil, service.BatchPolicy{}, 0, err
	}
	var output *kafkaio.Output
	side := hermes.Side{Cluster: "producer", Status: func() []kafka.TopicStatus { return output.Status() }}
	status := hermesio.NewReporter(res, "to_hermes", cfg.Stores, cfg.statusInterval, side)
	outputCfg := kafkaio.OutputConfig{
		Name: cfg.Producer.Name, Producer: producer, Encoding: cfg.encoding, Identity: hermes.Identity,
		Instance: cfg.Instance.Prefix(), MaxInFlight: cfg.MaxInFlight, Stream: hosting.StreamOf(res),
		Report: func(ctx context.Context) { status.Run(ctx, hermesio.ToHermes(res, cfg.Instance, output)) },
	}
	if cfg.bytesPerSecond > 0 {
		outputCfg.Limiter = rate.NewLimiter(rate.Limit(cfg.bytesPerSecond), cfg.bytesPerSecond)
	}
	output = kafkaio.NewOutput(res, outputCfg)
	return output, service.BatchPolicy{}, output.Workers(), nil
}
