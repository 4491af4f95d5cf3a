package migrate

import (
	"cmp"
	"fmt"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/yamltext"
)

const storedCursor = `# The old connector gave the cursor's fields as stored, not as displayed.
root = if @servicenow_alias == %s { this.assign({%s: @servicenow_updated_on.or(""), %s: @servicenow_sys_id}) }`

const snowHeaders = `# The old connector's headers.
meta "snow.table" = @table
meta "snow.instance" = @servicenow_instance
meta "snow.source.operation" = "UPSERT"
meta "snow.extracted_at" = timestamp_unix_milli()
meta "snow.schema.mode" = `

const envelopeBody = `root.before = null
root.after = this
root.source = {"table": @table, "instance": @servicenow_instance}
root.op = "u"
root.ts_ms = @servicenow_updated_ms`

const envelopeSchema = `meta schema = {"type": "OBJECT", "name": "Envelope", "children": [
  @schema.assign({"name": "before", "optional": true}),
  @schema.assign({"name": "after", "optional": true}),
  {"type": "OBJECT", "name": "source", "children": [{"type": "STRING", "name": "table"}, {"type": "STRING", "name": "instance"}]},
  {"type": "STRING", "name": "op"},
  {"type": "INT64", "name": "ts_ms", "optional": true}
]}`

const connectJSONBody = `# As JsonConverter writes a value when schemas.enable is not false.
map described {
  root.type = match this.type {
    "OBJECT" => "struct"
    "FLOAT64" => "double"
    "TIMESTAMP" => "string"
    _ => this.lowercase()
  }
  root.optional = this.optional.or(false)
  root.fields = if this.type == "OBJECT" { this.children.map_each(child -> child.apply("described").assign({"field": child.name})) }
  root.items = if this.type == "ARRAY" { this.children.index(0).apply("described") }
}
root.schema = @schema.apply("described")
root.payload = this`

// sourceProcessors returns the steps that give a row the old record's form, and the text of the output's key field.
func (m *migration) sourceProcessors(s source) (steps sequence, key string) {
	if s.snowRecords != "" {
		steps = append(steps, mapping(snowHeaders+yamltext.Quoted(s.snowRecords)))
		for _, t := range s.tables {
			if t.display == "true" {
				steps = append(steps, mapping(fmt.Sprintf(storedCursor, yamltext.Quoted(t.alias),
					yamltext.Quoted(cmp.Or(t.cursor, capture.DefaultCursorField)), yamltext.Quoted(cmp.Or(t.id, capture.DefaultIDField)))))
			}
		}
	}
	if s.envelope && s.mode != shape.Raw {
		steps = append(steps, mapping(envelopeBody, envelopeSchema))
	} else if s.envelope {
		steps = append(steps, mapping(envelopeBody))
	}

	switch {
	case s.value.usesRegistry():
		steps = append(steps, s.value.encoder(s.topicExpression()))
	case s.value.encoding == connectJSON && s.mode == shape.Raw:
		steps = append(steps, mapping("# As JsonConverter writes a value that has no schema, when schemas.enable is not false.",
			`root = {"schema": null, "payload": this}`))
	case s.value.encoding == connectJSON:
		steps = append(steps, mapping(connectJSONBody))
	case s.value.encoding == plainText:
		m.flag(s.value.namedBy, "it wrote Java's text for a row, and the pipeline writes JSON; confirm that consumers can read that")
	}

	// The key's bytes decide the partition, so they have to be the old ones.
	switch s.key.encoding {
	case plainJSON:
		return steps, "${! @servicenow_sys_id.quote() }"
	case connectJSON:
		return steps, `{"schema":{"type":"string","optional":false},"payload":${! @servicenow_sys_id.quote() }}`
	case avro, jsonSchema:
		encode := onKey("root = @servicenow_sys_id.quote()", s.key.encoder(s.topicExpression()), "encoded_key")
		return append(steps, encode), "${! @encoded_key }"
	case protobuf:
		m.flag(s.key.namedBy, "keys are written as text, which moves rows to other partitions; encode them with a branch processor")
		m.drop("keys are written as text", s.key.option("*"))
	}
	return steps, "${! @servicenow_sys_id }"
}
