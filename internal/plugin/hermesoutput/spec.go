// Package hermesoutput is the servicenow_hermes output.
package hermesoutput

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/plugin/hermesio"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
)

// Spec describes the servicenow_hermes output.
func Spec() *service.ConfigSpec {
	return service.NewConfigSpec().Stable().Categories("Services").
		Summary("Writes messages to ServiceNow's Hermes.").
		Description("By default a record read from Kafka arrives unchanged: key, value, headers, timestamp and tombstone. A message that "+
			"Hermes cannot take, such as one above 2 MB, fails alone, so a `fallback` output can take it. An outage, a refused certificate or "+
			"a missing topic fails nothing: the output holds the stream and keeps trying. When the ports start to lead to Hermes' other "+
			"cluster it goes on there, and may repeat what was in flight.").
		Fields(hermesio.ConnectionFields()...).
		Fields(
			hermesio.PortsField(hermes.ProducerPorts),
			service.NewInterpolatedStringField("topic").
				Description("The topic to write to, with or without `snc.<instance>.` in front; at most 200 characters with it.").
				Example("sn_streamconnect.alerts").Example("sn_streamconnect.${! @kafka_topic }"),
			kafkaio.TopicMapField(),
			service.NewInterpolatedStringField("key").
				Description("The record's key. When it comes out empty or absent the key is null, unless the record that was read had an empty key.").
				Default("${! @kafka_key }").Advanced(),
			service.NewInterpolatedStringField("timestamp_ms").
				Description("The record's timestamp, in milliseconds since 1970. Empty or absent: the time of writing.").
				Default("${! @kafka_timestamp_ms }").Advanced(),
			service.NewBoolField("preserve_partitions").
				Description("Write each record to the partition in `kafka_partition`; one that the topic lacks holds the stream. Otherwise the key "+
					"decides, as in Kafka's Java client, and the records of one source partition that have no key stay together.").Default(false),
			service.NewObjectField("create_topics",
				service.NewBoolField("enabled").Description("Whether to create them.").Default(false),
				service.NewIntField("partitions").
					Description("The partition count, up to 32. 0: that of the topic the message was read from, capped at 32, or else 1.").Default(0),
			).Description("Creates missing topics, with no configs, since Hermes refuses any. Existing topics are never altered."),
			service.NewStringEnumField("compression", "lz4", "gzip", "none").
				Description("The codec; Hermes takes no others. `gzip` sends fewer bytes than `lz4` for several times the CPU.").Default("lz4"),
			service.NewStringField("max_bytes_per_second").
				Description("A cap on the rate, counting keys, values and headers before compression, for this output alone. Hermes is rated at 2 MB/s. Empty: no cap.").
				Example("2MB").Default(""),
			service.NewStringField("max_message_bytes").
				Description("The largest key, value and headers together, before compression; at most 2MiB.").Default("2MB").Advanced(),
		).
		Fields(kafkaio.HeaderFields(true)...).
		Fields(
			service.NewBoolField("idempotent_write").
				Description("Let Hermes drop the duplicates that retries cause. Turn it off if Hermes answers CLUSTER_AUTHORIZATION_FAILED.").
				Default(true).Advanced(),
			service.NewOutputMaxInFlightField().Default(32).
				Description(kafkaio.MaxInFlightDocs),
		).
		Fields(hermesio.OperationFields()...)
}
