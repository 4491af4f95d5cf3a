package migrate

import (
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/yamltext"
)

// encoding is the form of a key or a value on a topic.
type encoding string

const (
	// unstated means that the worker's own converter applied, and the config does not name it.
	unstated  encoding = ""
	plainText encoding = "text"
	plainJSON encoding = "json"
	// connectJSON is {"schema": ..., "payload": ...}.
	connectJSON encoding = "connect_json"
	// These three are spelt as schema_registry_encode's format.
	avro       encoding = "avro"
	jsonSchema encoding = "json_schema"
	protobuf   encoding = "protobuf"
)

func (e encoding) usesRegistry() bool { return e == avro || e == jsonSchema || e == protobuf }

var encodingsByName = map[string]encoding{
	"STRINGCONVERTER": plainText, "BYTEARRAYCONVERTER": plainText, "JSONCONVERTER": connectJSON,
	"AVROCONVERTER": avro, "JSONSCHEMACONVERTER": jsonSchema, "PROTOBUFCONVERTER": protobuf,
	"STRING": plainText, "BYTES": plainText, "JSON": plainJSON, "AVRO": avro, "JSON_SR": jsonSchema, "PROTOBUF": protobuf,
}

// converter is how a connector wrote or read one side of its records.
type converter struct {
	m *migration
	encoding
	side string // key or value
	// namedBy is the key that chose the encoding.
	namedBy string
}

// converter reads a side's converter class, or else formatKey, which is Confluent Cloud's way to choose one.
func (m *migration) converter(side, formatKey string) converter {
	c := converter{m: m, side: side, namedBy: m.pick(side+".converter", formatKey)}
	name := m.claim(c.namedBy, "the form of each record's "+side)
	var known bool
	if c.encoding, known = encodingsByName[strings.ToUpper(shortClass(name))]; !known && name != "" {
		m.flag(c.namedBy, "this format is not supported, and plain JSON or text stands in for it; convert with processors")
		c.encoding = plainText
	}
	if c.encoding == connectJSON || c.encoding == plainJSON {
		withSchemas := m.boolean(c.option("schemas.enable"), "the form of each record's "+side, c.encoding == connectJSON)
		c.encoding = map[bool]encoding{true: connectJSON, false: plainJSON}[withSchemas]
	}
	if !c.usesRegistry() {
		m.drop("this format does not use it", c.option("*"))
	}
	return c
}

func (c converter) option(name string) string { return c.side + ".converter." + name }

// registry returns the fields that reach the schema registry.
func (c converter) registry() object {
	variable := "SCHEMA_REGISTRY"
	urlKey := c.option("schema.registry.url")
	loginKey := c.m.pick(c.option("basic.auth.user.info"), c.option("schema.registry.basic.auth.user.info"))
	if c.side == "key" && c.m.peek(urlKey) != c.m.peek("value.converter.schema.registry.url") {
		variable = "KEY_SCHEMA_REGISTRY"
	}
	address := c.m.address(urlKey, "the registry's url", variable+"_URL")
	if address == nil {
		address = expression(c.m.env.required(variable+"_URL", "the schema registry's address"))
	}
	source := c.m.choice(c.option("basic.auth.credentials.source"), "the registry's basic_auth", "URL", "USER_INFO", "SASL_INHERIT")
	var login object
	if c.m.claim(loginKey, "the variables "+variable+"_USERNAME and "+variable+"_PASSWORD") != "" || source != "URL" || c.m.hosted {
		login = object{
			{"enabled", truth(true)},
			{"username", block(c.m.env.required(variable+"_USERNAME", "the registry's user or API key"))},
			{"password", block(c.m.env.required(variable+"_PASSWORD", "its password or secret"))},
		}
	}
	return object{{"url", address}, {"basic_auth", login}}
}

func (c converter) accountForRest() {
	c.m.drop("it only tunes the converter", c.option("schemas.enable"), c.option("connect.meta.data"), c.option("enhanced.*"),
		c.option("schemas.cache.*"), c.option("latest.*"), c.option("normalize.schemas"), c.option("scrub.invalid.names"),
		c.option("decimal.format"), c.option("ignore.default.for.nullables"), c.option("replace.null.with.default"),
		c.option("reference.subject.name.strategy"))
	c.m.flagUnclaimed("this converter setting is not carried over; see the fields of the schema_registry processors", c.option("*"))
}

// encoder returns the processor that writes this side. topic is the text of an interpolated field.
func (c converter) encoder(topic string) object {
	defer c.accountForRest()
	strategy := c.side + ".subject.name.strategy"
	if key := c.m.pick(c.option(strategy), strategy); c.m.claim(key, "subject") != "" && shortClass(c.m.peek(key)) != "TopicNameStrategy" {
		c.m.flag(key, "the subject is named after the topic; set subject to the record's full name")
	}
	subject := topic + "-" + c.side
	if context := c.m.text("schema.context.name", "subject"); context != "" && context != "default" && context != "." {
		subject = yamltext.Constant(":."+strings.TrimPrefix(context, ".")+":") + subject
	}
	registers := c.m.boolean(c.m.pick(c.option("auto.register.schemas"), "auto.register.schemas"), "schema_metadata", true)
	c.m.claim(c.m.pick(c.option("use.latest.version"), "use.latest.version"), "schema_metadata, without which the subject's latest version is used")
	switch {
	case c.side == "key":
		registers = false
		c.m.notes.check("Keys are encoded with the latest schema of the subject TOPIC-key, which must exist and be a string.")
	case registers:
		c.m.notes.check("The first row registers a new version under the subject TOPIC-value, with every column optional. If the registry " +
			"refuses it, the pipeline stops: for Avro, set avro.record_name and avro.namespace to those of the latest version, " +
			"or remove schema_metadata to go on using that version.")
	}
	return object{{"schema_registry_encode", slices.Concat(c.registry(), object{
		{"subject", expression(subject)},
		{"schema_metadata", when(registers, text("schema"))},
		{"format", text(string(c.encoding))},
		{"avro", when(c.encoding == avro && !registers, object{{"raw_json", truth(true)}})},
	})}}
}

// decoder returns the processor that reads this side as plain JSON.
func (c converter) decoder() object {
	defer c.accountForRest()
	c.m.expect("schema.context.name", "it is the default context", "schemas are fetched by id; end the registry's url with /contexts/.NAME", "default", ".")
	c.m.drop("each record names its own schema", c.option(c.side+".subject.name.strategy"), c.option("auto.register.schemas"), c.option("use.latest.version"))
	return object{{"schema_registry_decode", slices.Concat(c.registry(), object{
		{"avro", when(c.encoding == avro, object{{"raw_unions", truth(true)}, {"preserve_logical_types", truth(true)}})},
		{"protobuf", when(c.encoding == protobuf, object{{"use_proto_names", truth(true)}})},
	})}}
}

// onKey runs a processor on what request gives, and keeps the outcome in metadata.
func onKey(request string, processor object, result string) object {
	return object{{"branch", object{
		{"request_map", block(request)}, {"processors", sequence{processor}}, {"result_map", block("meta " + result + " = content().string()")},
	}}}
}

// converters reads both sides, and notes the assumption made for any that the worker chose. direction is input or output.
func (m *migration) converters(direction, assumption string) (key, value converter) {
	key, value = m.converter("key", direction+".key.format"), m.converter("value", direction+".data.format")
	var keys []string
	for _, c := range []converter{key, value} {
		if c.encoding == unstated && (!m.hosted || c.side == "value") {
			keys = append(keys, c.side+".converter")
		}
	}
	if keys != nil {
		m.notes.check("The config has no " + strings.Join(keys, " or ") + ", so the worker's default applied. " + assumption +
			" If that is wrong, add the converter's keys to the config and migrate again.")
	}
	return key, value
}
