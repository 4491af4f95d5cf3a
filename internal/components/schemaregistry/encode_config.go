package schemaregistry

import (
	"maps"
	"regexp"
	"slices"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/snconnect/snconnect/internal/plugin/configread"
)

var formats = map[string]sr.SchemaType{"avro": sr.TypeAvro, "json_schema": sr.TypeJSON, "protobuf": sr.TypeProtobuf}

func encodeSpec() *service.ConfigSpec {
	return service.NewConfigSpec().
		Stable().
		Categories("Parsing", "Integration").
		Summary("Encodes JSON messages as Avro, JSON Schema or Protobuf records in Confluent's wire format.").
		Description("It uses the subject's latest schema or, with `schema_metadata`, registers the one that the input describes. "+
			"A field that the schema lacks fails the message; nothing is dropped silently.\n\n"+failureDescription).
		Fields(connectionFields()...).
		Fields(
			service.NewInterpolatedStringField("subject").
				Description("The subject. Consumers usually expect the topic's name followed by `-value`.").
				Example("servicenow.${! @table }-value"),
			service.NewDurationField("refresh_period").
				Description("Without `schema_metadata`, how often to look for a newer version of the subject. If the registry is down then, the known version stays in use.").
				Default("10m"),
			service.NewStringField("schema_metadata").
				Description("The metadata key that holds the message's structure in Benthos' common schema format. Each distinct structure is registered once, as a version that follows the subject's latest.").
				Example("schema").Default(""),
			service.NewStringEnumField("format", "avro", "json_schema", "protobuf").
				Description("The format to register in; `avro` when unset. Without `schema_metadata` the subject decides, and a subject in another format than this fails its messages.").
				Optional(),
			service.NewBoolField("normalize").
				Description("Ask the registry to normalize what is registered, so that two spellings of a schema share one id.").
				Default(true).Advanced(),
			service.NewObjectField("avro",
				service.NewBoolField("raw_json").
					Description("Read messages as plain JSON. When false, a union's value may also be wrapped as in Avro's own JSON encoding, `{\"string\": \"a\"}`, and text for a decimal is its bytes, not its digits. Unset, it is true with `schema_metadata` and false without.").
					Optional(),
				service.NewStringField("record_name").
					Description("The name of a registered record. Empty takes the name in the metadata, which for ServiceNow is the table's.").
					Default(""),
				service.NewStringField("namespace").
					Description("The namespace of a registered record.").
					Example("com.example.servicenow").Default(""),
			).Description("Settings for Avro."),
			service.NewBoolField("avro_raw_json").Description("The earlier name of `avro.raw_json`.").Optional().Deprecated(),
		).
		Example("ServiceNow rows as Avro", "The input needs `schema_mode: typed`.", `
pipeline:
  processors:
    - schema_registry_encode:
        url: http://localhost:8081
        subject: 'servicenow.${! @table }-value'
        schema_metadata: schema
        format: avro
`)
}

func init() {
	service.MustRegisterBatchProcessor("schema_registry_encode", encodeSpec(), func(conf *service.ParsedConfig, res *service.Resources) (service.BatchProcessor, error) {
		return newEncodeProcessor(conf, res)
	})
}

var avroName = regexp.MustCompile(`^([A-Za-z_]\w*(\.[A-Za-z_]\w*)*)?$`)

func newEncodeProcessor(conf *service.ParsedConfig, res *service.Resources) (*processor, error) {
	read := configread.New(conf)
	e := &encoder{
		schemas:       newSchemaCache[structureKey](),
		byIdentity:    newSchemaCache[identityKey](),
		subject:       configread.Field(read, (*service.ParsedConfig).FieldInterpolatedString, "subject"),
		refreshPeriod: read.PositiveDuration("refresh_period"),
		metadataKey:   read.String("schema_metadata"),
		format:        read.Choice("format", slices.Sorted(maps.Keys(formats))...),
		normalize:     read.Bool("normalize"),
	}
	if read.String("subject") == "" {
		read.Failf("subject is empty; it is usually the topic's name followed by -value")
	}
	name := func(field string) string {
		text := read.String("avro", field)
		if !avroName.MatchString(text) {
			read.Failf("avro.%s %q must be letters, digits and underscores, with dots between its parts", field, text)
		}
		return text
	}
	avro := &e.options.Avro
	avro.RecordName, avro.Namespace = name("record_name"), name("namespace")
	avro.PlainJSON = eitherBool(read, e.metadataKey != "", []string{"avro", "raw_json"}, []string{"avro_raw_json"})
	e.registry = readRegistry(read, conf, res)
	return newProcessor(e.registry, e.encode), read.Err()
}
