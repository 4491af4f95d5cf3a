package kafkaio

import (
	"maps"
	"slices"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

// DataLossField is the on_data_loss field of an input.
func DataLossField(defaultValue string) *service.ConfigField {
	return service.NewStringAnnotatedEnumField("on_data_loss", map[string]string{
		"fail":     "Stop with an error, so that a person decides.",
		"continue": "Go on from the oldest record that is left.",
	}).Description("What to do when records left retention before they were read. The gap and its size are logged either way.").
		Default(defaultValue)
}

// TopicMapField is the topic_map field of an output.
func TopicMapField() *service.ConfigField {
	return service.NewStringMapField("topic_map").
		Description("Other names for some of the topics that `topic` yields. A topic that is not listed keeps its name.").
		Example(map[string]string{"alerts": "monitoring.alerts"}).Optional()
}

// HeaderFields are the fields of an output that decide a record's headers.
func HeaderFields(copyByDefault bool) []*service.ConfigField {
	const copying = "Write the headers of the record that the message was read from, exactly: in order, with repeats, and with " +
		"binary, empty and null values. A header whose metadata a processor has changed or deleted is changed or left out."
	copyHeaders := service.NewBoolField("copy_headers").Description(copying).Default(true)
	if !copyByDefault {
		copyHeaders = service.NewBoolField("copy_headers").Optional().
			Description(copying + " Unset: on with `loop_guard`, and for a record from `servicenow_hermes` unless `metadata` selects headers.")
	}
	return []*service.ConfigField{
		copyHeaders,
		service.NewMetadataFilterField("metadata").Description("Which metadata to write as headers."),
		service.NewBoolField("loop_guard").
			Description("Add a `" + LoopHeader + "` header that names the topic a record was read from, and skip a record whose " +
				"headers show that it came from the topic being written. Set it on both outputs when a topic is copied both ways.").
			Default(false),
	}
}

// ReadEncoding reads topic, topic_map, key, timestamp_ms and the fields of HeaderFields. fullTopic may be nil.
func ReadEncoding(r *configread.Reader, fullTopic func(string) (string, error)) Encoding {
	e := Encoding{
		Topic: ReadExpression(r, "topic"), Key: ReadExpression(r, "key"), TimestampMs: ReadExpression(r, "timestamp_ms"),
		CopyHeaders: r.Bool("copy_headers"), LoopGuard: r.Bool("loop_guard"), FullTopic: fullTopic,
	}
	if e.Topic == nil {
		r.Failf("topic is empty: name the topic to write to")
	}
	e.Metadata = configread.Field(r, (*service.ParsedConfig).FieldMetadataFilter, "metadata")
	if e.Metadata == nil {
		return e // r has the reason
	}
	e.readUnsetFields(r)
	if e.LoopGuard && !e.CopyHeaders {
		r.Failf("loop_guard works through headers: set copy_headers to true as well")
	}
	e.TopicMap = configread.Field(r, (*service.ParsedConfig).FieldStringMap, "topic_map")
	known := slices.Sorted(maps.Keys(e.TopicMap))
	if topic, constant := e.Topic.Constant(); constant {
		known = append(known, topic)
	}
	for _, topic := range known {
		_, err := e.Destination(topic)
		r.Check(err)
	}
	return e
}

// readUnsetFields has what the config does not mention follow the source record, for a replicating input's messages.
func (e *Encoding) readUnsetFields(r *configread.Reader) {
	if !r.Has("key") {
		e.replicaKey = MetadataExpression(r, meta.KafkaKey)
	}
	if !r.Has("timestamp_ms") {
		e.replicaTimestamp = MetadataExpression(r, meta.KafkaTimestampMs)
	}
	if !r.Has("copy_headers") {
		e.CopyHeaders, e.replicaHeaders = e.LoopGuard, e.Metadata.IsEmpty()
	}
}

// ReadWriteOptions reads compression, which must be one of codecNames, and idempotent_write.
func ReadWriteOptions(r *configread.Reader, codecNames ...string) (opts []kgo.Opt) {
	codecs := map[string]kgo.CompressionCodec{
		"lz4": kgo.Lz4Compression(), "snappy": kgo.SnappyCompression(), "gzip": kgo.GzipCompression(),
		"none": kgo.NoCompression(), "zstd": kgo.ZstdCompression(),
	}
	if name := r.Choice("compression", codecNames...); name != "" {
		opts = append(opts, kgo.ProducerBatchCompression(codecs[name]))
	}
	if !r.Bool("idempotent_write") {
		opts = append(opts, kgo.DisableIdempotentWrite())
	}
	return opts
}
