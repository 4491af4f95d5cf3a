package kafka

import (
	"math"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
)

// hermesRecordBytes is Hermes' largest message, and room for the loop guard's header.
const hermesRecordBytes = 2<<20 + 1<<10

func init() {
	service.MustRegisterBatchOutput("kafka_franz", outputSpec(10), newOutput)
	service.MustRegisterBatchOutput("redpanda", outputSpec(256), newOutput)
}

func outputSpec(maxInFlight int) *service.ConfigSpec {
	return service.NewConfigSpec().Stable().Categories("Services").
		Summary("Writes messages to Kafka topics.").
		Description("A message that can never be written, such as one that is too large, fails alone, so a `fallback` output can take it. "+
			"An outage, a refused login or a missing topic fails nothing: the output holds the stream, shows as disconnected, and keeps trying.\n\n"+
			"A message with an empty body and the metadata `kafka_tombstone_message: true` is written as a tombstone. "+
			"`kafka_franz` and `redpanda` are two names for this output.").
		Fields(kafkaconfig.Fields()...).
		Fields(
			service.NewInterpolatedStringField("topic").Description("The topic to write to.").Example("servicenow.${! @table }"),
			kafkaio.TopicMapField().Advanced(),
			service.NewInterpolatedStringField("key").
				Description("The record's key. When it comes out empty or absent the key is null, unless the record that was read had an empty key. "+
					"Unset: null, or for a record from `servicenow_hermes` its own key.").
				Example("${! @servicenow_sys_id }").Example("${! @kafka_key }").Optional(),
			service.NewStringAnnotatedEnumField("partitioner", map[string]string{
				"murmur2_hash": "By key, as Kafka's Java client does. Records without a key are spread out.",
				"round_robin":  "In turn, whatever the key. There is then no order per key.",
				"least_backup": "To the partition with the fewest records waiting. There is then no order per key.",
				"manual":       "As `partition` says.",
			}).Description("How a record's partition is chosen. Unset: `murmur2_hash`, except that records from `servicenow_hermes` "+
				"that have no key stay together by source partition, and so in order.").Optional().Advanced(),
			service.NewInterpolatedStringField("partition").
				Description("The partition, for the `manual` partitioner. One that the topic lacks holds the stream.").
				Example("${! @kafka_partition }").Optional().Advanced(),
			service.NewInterpolatedStringField("timestamp_ms").
				Description("The record's timestamp, in milliseconds since 1970. Empty or absent: the time of writing. "+
					"Unset: the same, or for a record from `servicenow_hermes` its own timestamp.").
				Example("${! @kafka_timestamp_ms }").Optional().Advanced(),
		).
		Fields(kafkaio.HeaderFields(false)...).
		Fields(
			service.NewOutputMaxInFlightField().Default(maxInFlight).
				Description(kafkaio.MaxInFlightDocs),
			service.NewBatchPolicyField("batching").
				Description("Gathers messages before writing. With a `count` or `byte_size`, `period` defaults to 1s. "+
					"Benthos then fails whole batches instead of single messages, so leave it off inside a `fallback`."),
			service.NewBoolField("idempotent_write").
				Description("Let brokers drop the duplicates that retries cause. Brokers before Kafka 3.0 need the IdempotentWrite permission for it.").
				Default(true).Advanced(),
			service.NewStringEnumField("acks", "all", "leader", "none").
				Description("Who must have a record before it counts as written. Anything but `all` can lose records, and needs `idempotent_write: false`.").
				Default("all").Advanced(),
			service.NewStringEnumField("compression", "lz4", "snappy", "gzip", "none", "zstd").
				Description("The codec. Unset: `snappy`, which costs little; `zstd` and `gzip` save more space for more CPU.").Optional().Advanced(),
			service.NewDurationField("timeout").
				Description("How long a broker may wait for its replicas before the write is tried again.").Default("10s").Advanced(),
			service.NewStringField("max_message_bytes").
				Description("The largest key, value and headers together, before compression. A larger message fails alone, as does one that the topic refuses. "+
					"Unset: `1MiB`, or for a record from `servicenow_hermes` all that Hermes allows.").
				Optional().Advanced(),
			service.NewStringField("broker_write_max_bytes").
				Description("The largest request. Keep it within the brokers' `socket.request.max.bytes`.").Default("100MiB").Advanced(),
			service.NewBoolField("allow_auto_topic_creation").
				Description("Let brokers that are set up for it create a missing topic with their defaults.").Default(true).Advanced(),
			service.NewObjectField("create_topics",
				service.NewBoolField("enabled").Description("Whether to create them.").Default(false),
				service.NewIntField("partitions").
					Description("The partition count. 0: that of the topic the message was read from, or else the brokers' default.").Default(0),
				service.NewIntField("replication_factor").Description("The number of replicas. 0: the brokers' default.").Default(0),
				service.NewBoolField("compacted").Default(false).
					Description("Set `cleanup.policy=compact`, so that a topic keeps each key's latest record for good instead of every record for a while."),
			).Description("Creates missing topics, whether or not brokers do so by themselves. No config is copied; `max.message.bytes` is set "+
				"only when the limit of `max_message_bytes` is above 1 MiB. Existing topics are never altered.").Advanced(),
		).
		LintRule(`root = if this.partitioner.or("").lowercase() == "manual" && this.partition.or("") == "" {
  ["the manual partitioner needs the partition field"]
} else if this.partitioner.or("").lowercase() != "manual" && this.partition.or("") != "" {
  ["partition has no effect unless partitioner is manual"]
}`)
}

func newOutput(conf *service.ParsedConfig, res *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error) {
	r := configread.New(conf)
	connection, err := kafkaconfig.Options(conf)
	r.Check(err)
	policy, err := conf.FieldBatchPolicy("batching")
	r.Check(err)
	if policy.Period == "" && (policy.Count > 1 || policy.ByteSize > 0) {
		// Our inputs send no more of a partition until this part of it is written, so the batch might never fill.
		policy.Period = "1s"
	}
	maxInFlight := r.Int(1, math.MaxInt16, "max_in_flight")

	partitioner := r.Choice("partitioner", "murmur2_hash", "round_robin", "least_backup", "manual")
	encoding := kafkaio.ReadEncoding(r, nil)
	encoding.Partition = kafkaio.ReadExpression(r, "partition")
	encoding.SpreadKeyless = true
	encoding.NewPartitions = int32(r.Int(0, maxPartitionRange, "create_topics", "partitions"))
	if (partitioner == "manual") != (encoding.Partition != nil) {
		r.Failf("partition and the manual partitioner go together: set both or neither")
	}
	cfg := kafka.ProducerConfig{
		Client:         append(connection, produceOptions(r, partitioner)...),
		Log:            res.Logger(),
		MaxRecordBytes: kafka.DefaultRecordBytes,
		TooLarge:       "raise max_message_bytes and the topic's max.message.bytes, or send such messages elsewhere with a fallback output",
		CreateTopics:   r.Bool("create_topics", "enabled"),
		Compacted:      r.Bool("create_topics", "compacted"),
		Replicas:       int16(r.Int(0, math.MaxInt16, "create_topics", "replication_factor")),
		SizeTopics:     true,
	}
	// A broker's own creation would win the race, with the wrong partition count.
	cfg.AutoCreation = r.Bool("allow_auto_topic_creation") && !cfg.CreateTopics
	if r.Has("max_message_bytes") {
		cfg.MaxRecordBytes = r.Size("max_message_bytes")
	} else if r.Size("broker_write_max_bytes") >= 2*hermesRecordBytes {
		cfg.MaxRecordBytes, encoding.MaxOrdinaryBytes = hermesRecordBytes, kafka.DefaultRecordBytes
	}
	if err := r.Err(); err != nil {
		return nil, policy, 0, err
	}
	producer, err := kafka.NewProducer(cfg)
	if err != nil {
		return nil, policy, 0, err
	}
	output := kafkaio.NewOutput(res, kafkaio.OutputConfig{
		Name: "Kafka", Producer: producer, Stream: hosting.StreamOf(res), Encoding: encoding, MaxInFlight: maxInFlight,
	})
	return output, policy, output.Workers(), nil
}

func produceOptions(r *configread.Reader, partitioner string) []kgo.Opt {
	opts := []kgo.Opt{kgo.ProduceRequestTimeout(r.PositiveDuration("timeout")), kgo.BrokerMaxWriteBytes(int32(r.Size("broker_write_max_bytes")))}
	opts = append(opts, kafkaio.ReadWriteOptions(r, "lz4", "snappy", "gzip", "none", "zstd")...)
	switch partitioner {
	case "":
		opts = append(opts, kgo.RecordPartitioner(kafkaio.ByKeyOrSource()))
	case "round_robin":
		opts = append(opts, kgo.RecordPartitioner(kgo.RoundRobinPartitioner()))
	case "least_backup":
		opts = append(opts, kgo.RecordPartitioner(kgo.LeastBackupPartitioner()))
	case "manual":
		opts = append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	if acks := r.Choice("acks", "all", "leader", "none"); acks != "all" {
		if r.Bool("idempotent_write") {
			r.Failf("acks %s needs idempotent_write set to false", acks)
		}
		opts = append(opts, kgo.RequiredAcks(map[string]kgo.Acks{"leader": kgo.LeaderAck(), "none": kgo.NoAck()}[acks]))
	}
	return opts
}
