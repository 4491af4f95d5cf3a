package codec

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/schema"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// rootLocation is where a schema without an $id is taken to be, for its relative references to start from.
const rootLocation = "registry:///subject"

// jsonCodec only validates: the record is the JSON itself.
type jsonCodec struct{ schema *jsonschema.Schema }

func compileJSONSchema(source Source) (jsonCodec, error) {
	document, err := parseJSON([]byte(source.Text))
	if err != nil {
		return jsonCodec{}, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7)
	compiler.UseLoader(referenceLoader(source.References))
	if err := compiler.AddResource(rootLocation, document); err != nil {
		return jsonCodec{}, err
	}
	compiled, err := compiler.Compile(rootLocation)
	return jsonCodec{compiled}, err
}

// referenceLoader resolves a $ref among the registered references alone, never from the disk or the network.
type referenceLoader []Reference

func (references referenceLoader) Load(location string) (any, error) {
	var best Reference
	for _, reference := range references {
		relative := path.Clean("/" + reference.Name)
		if (location == reference.Name || strings.HasSuffix(location, relative)) && len(reference.Name) > len(best.Name) {
			best = reference
		}
	}
	if best.Name == "" {
		return nil, errors.New("it is not among the schema's references in the registry")
	}
	return parseJSON([]byte(best.Text))
}

func (c jsonCodec) Encode(dst, body []byte) ([]byte, error) {
	return append(dst, body...), c.validate(body)
}

func (c jsonCodec) Decode(record []byte) ([]byte, error) { return record, c.validate(record) }

func (c jsonCodec) validate(body []byte) error {
	value, err := parseJSON(body)
	if err != nil {
		return err
	}
	err = c.schema.Validate(value)
	if failure, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		// The whole tree lists every branch that was tried. Its last leaf is about the branch that is not null.
		for len(failure.Causes) > 0 {
			failure = failure.Causes[len(failure.Causes)-1]
		}
		return failure
	}
	return err
}

// jsonDocument is a JSON Schema. It stays generic so that an earlier version's properties carry over untouched.
type jsonDocument = map[string]any

var jsonScalars = map[schema.CommonType]string{
	schema.Null: "null", schema.Boolean: "boolean", schema.Int32: "integer", schema.Int64: "integer",
	schema.Float32: "number", schema.Float64: "number", schema.String: "string", schema.ByteArray: "string",
}

// generateJSONSchema writes closed objects that never lose a property. Registries call it incompatible to add a
// property to an open object, and to remove one from a closed object.
func generateJSONSchema(common schema.Common, latest *Source) (string, error) {
	var previous jsonDocument
	// Properties that point into other subjects cannot carry over.
	if latest != nil && !strings.Contains(latest.Text, `"$ref"`) {
		parsed, err := parseJSON([]byte(latest.Text))
		if err != nil {
			return "", fmt.Errorf("the subject's latest version: %w", err)
		}
		previous, _ = parsed.(jsonDocument)
	}
	document := declareJSONType(common, previous)
	document["$schema"] = "http://json-schema.org/draft-07/schema#"
	document["title"] = cmp.Or(common.Name, "record")
	text, err := marshalJSON(document)
	return string(text), err
}

func declareJSON(common schema.Common, previous any) jsonDocument {
	earlier, _ := previous.(jsonDocument)
	if branches, ok := earlier["oneOf"].([]any); ok && len(branches) == 2 {
		earlier, _ = branches[1].(jsonDocument)
	}
	declared := declareJSONType(common, earlier)
	switch {
	case !common.Optional || common.Type == schema.Null:
		return declared
	case common.Type == schema.Union:
		return jsonDocument{"anyOf": []any{jsonDocument{"type": "null"}, declared}, "default": nil}
	default:
		return jsonDocument{"oneOf": []any{jsonDocument{"type": "null"}, declared}, "default": nil}
	}
}

func declareJSONType(common schema.Common, previous jsonDocument) jsonDocument {
	switch common.Type {
	case schema.Timestamp:
		return jsonDocument{"type": "string", "format": "date-time"}
	case schema.Array:
		return jsonDocument{"type": "array", "items": declareJSON(common.Children[0], previous["items"])}
	case schema.Map:
		return jsonDocument{"type": "object", "additionalProperties": declareJSON(common.Children[0], previous["additionalProperties"])}
	case schema.Union:
		var branches []any
		for _, child := range common.Children {
			branches = append(branches, declareJSON(child, nil))
		}
		return jsonDocument{"anyOf": branches}
	case schema.Object:
		return declareJSONObject(common, previous)
	default:
		return jsonDocument{"type": jsonScalars[common.Type]}
	}
}

func declareJSONObject(common schema.Common, previous jsonDocument) jsonDocument {
	properties, ok := previous["properties"].(jsonDocument)
	if !ok {
		properties = jsonDocument{}
	}
	var required []string
	for _, child := range common.Children {
		properties[child.Name] = declareJSON(child, properties[child.Name])
		if !child.Optional {
			required = append(required, child.Name)
		}
	}
	object := jsonDocument{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		object["required"] = required
	}
	return object
}
