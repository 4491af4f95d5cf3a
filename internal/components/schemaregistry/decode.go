package schemaregistry

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/snconnect/snconnect/internal/components/schemaregistry/codec"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

func decodeSpec() *service.ConfigSpec {
	return service.NewConfigSpec().
		Stable().
		Categories("Parsing", "Integration").
		Summary("Decodes Avro, JSON Schema and Protobuf records in Confluent's wire format to JSON.").
		Description("Each record names its schema, which is fetched with its references. The metadata `schema_id` is set.\n\n"+failureDescription).
		Fields(connectionFields()...).
		Fields(
			service.NewDurationField("cache_duration").
				Description("How long a schema is used before it is fetched again. If the registry is down then, the known schema stays in use.").
				Default("10m"),
			service.NewIntField("default_schema_id").
				Description("The schema of messages that do not begin with a schema id. Unset, they fail.").
				Optional(),
			service.NewObjectField("avro",
				service.NewBoolField("raw_unions").
					Description("Give a union's value bare, as `\"a\"`, and not as in Avro's own JSON encoding, `{\"string\": \"a\"}`. Set it before a `servicenow_table` output. False when unset.").
					Optional(),
				service.NewBoolField("preserve_logical_types").
					Description("Give timestamps and dates as RFC 3339 text and decimals as numbers, not as the integers and bytes that hold them.").
					Default(false),
				service.NewStringField("store_schema_metadata").
					Description("A metadata key to receive the schema in Benthos' common format, for the `schema_metadata` of an encoder.").
					Optional(),
			).Description("Settings for Avro."),
			service.NewObjectField("protobuf",
				service.NewBoolField("use_proto_names").
					Description("Name fields as the schema declares them, not by their JSON names (camel case, unless the schema gives one).").
					Default(false),
				service.NewBoolField("use_enum_numbers").Description("Give enums as numbers, not names.").Default(false),
				service.NewBoolField("emit_unpopulated").
					Description("Include unset fields, as zero or, for messages, null. Fields declared `optional` or in a `oneof` stay out.").
					Default(false),
				service.NewBoolField("emit_default_values").Description("As `emit_unpopulated`, but without the nulls.").Default(false),
				service.NewBoolField("serialize_to_json").
					Description("Give Protobuf's standard JSON, in which 64-bit integers are text. Only `true` is supported.").
					Default(true).Advanced().
					LintRule(`root = if this == false { "serialize_to_json: false is not supported; remove it" }`),
			).Description("Settings for Protobuf."),
			service.NewBoolField("avro_raw_json").Description("The earlier name of `avro.raw_unions`.").Optional().Deprecated(),
		).
		Example("Any format to plain JSON", "", `
pipeline:
  processors:
    - schema_registry_decode:
        url: http://localhost:8081
        avro: { raw_unions: true, preserve_logical_types: true }
        protobuf: { use_proto_names: true }
`)
}

func init() {
	service.MustRegisterBatchProcessor("schema_registry_decode", decodeSpec(), func(conf *service.ParsedConfig, res *service.Resources) (service.BatchProcessor, error) {
		return newDecodeProcessor(conf, res)
	})
}

type decoder struct {
	registry      *registry
	schemas       *schemaCache[int]
	cacheDuration time.Duration
	defaultID     int
	metadataKey   string
	options       codec.Options
}

func newDecodeProcessor(conf *service.ParsedConfig, res *service.Resources) (*processor, error) {
	read := configread.New(conf)
	d := &decoder{
		schemas:       newSchemaCache[int](),
		cacheDuration: read.Duration("cache_duration"),
		defaultID:     configread.Field(read, (*service.ParsedConfig).FieldInt, "default_schema_id"),
		metadataKey:   read.String("avro", "store_schema_metadata"),
	}
	avro, protobuf := &d.options.Avro, &d.options.Protobuf
	avro.LogicalTypes = read.Bool("avro", "preserve_logical_types")
	avro.PlainJSON = eitherBool(read, false, []string{"avro", "raw_unions"}, []string{"avro_raw_json"})
	protobuf.UseProtoNames = read.Bool("protobuf", "use_proto_names")
	protobuf.UseEnumNumbers = read.Bool("protobuf", "use_enum_numbers")
	protobuf.EmitUnpopulated = read.Bool("protobuf", "emit_unpopulated")
	protobuf.EmitDefaultValues = read.Bool("protobuf", "emit_default_values")
	if !read.Bool("protobuf", "serialize_to_json") {
		read.Failf("protobuf.serialize_to_json: false is not supported; remove it")
	}
	d.registry = readRegistry(read, conf, res)
	return newProcessor(d.registry, d.decode), read.Err()
}

func (d *decoder) decode(ctx context.Context, message *service.Message, body []byte) error {
	id, record, err := new(sr.ConfluentHeader).DecodeID(body)
	// No registry has such an id, and asking for one draws an answer that looks like an outage.
	if err != nil || id <= 0 || id > math.MaxInt32 {
		if d.defaultID <= 0 {
			return errors.New("the message does not begin with a zero byte and a schema id, so no registry serializer wrote it")
		}
		id, record = d.defaultID, body
	}
	found := d.schemas.get(ctx, id, func(known cachedSchema) cachedSchema { return d.load(ctx, id, known) })
	if found.err != nil {
		return fmt.Errorf("schema %d: %w", id, found.err)
	}
	decoded, err := found.codec.Decode(record)
	if err != nil {
		return fmt.Errorf("the message does not fit schema %d: %w", id, err)
	}
	message.SetBytes(decoded)
	message.MetaSetMut(meta.SchemaID, id)
	if found.structure != nil {
		message.MetaSetMut(d.metadataKey, found.structure)
	}
	return nil
}

func (d *decoder) load(ctx context.Context, id int, known cachedSchema) cachedSchema {
	var source codec.Source
	request := func() (err error) {
		source, err = d.registry.byID(ctx, id)
		return err
	}
	if known.codec == nil {
		if err := d.registry.hold(ctx, fmt.Sprintf("read schema %d", id), request); err != nil {
			return failedSchema(err)
		}
	} else if err := request(); err != nil {
		d.registry.log.Warnf("Cannot read schema %d again, so the known one stays in use: %v", id, err)
		known.expires = time.Now().Add(max(d.cacheDuration, retryFailedAfter))
		return known
	}
	compiled, err := codec.Compile(source, d.options)
	if err != nil {
		return failedSchema(fmt.Errorf("it is not valid: %w", err))
	}
	loaded := cachedSchema{id: id, codec: compiled, expires: time.Now().Add(d.cacheDuration)}
	if d.metadataKey != "" {
		common, isAvro, err := codec.Describe(compiled)
		if err != nil {
			return failedSchema(fmt.Errorf("avro.store_schema_metadata: %w", err))
		}
		if isAvro {
			loaded.structure = common.ToAny()
		}
	}
	return loaded
}
