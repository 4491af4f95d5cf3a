package codec

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/twmb/avro"
)

// AvroOptions are the choices for Avro.
type AvroOptions struct {
	// PlainJSON: a union's value stands bare, not wrapped as {"type": value} as in Avro's own JSON encoding.
	PlainJSON bool
	// LogicalTypes: Decode gives timestamps as text and decimals as numbers, not as their underlying types.
	LogicalTypes bool
	// RecordName and Namespace name a generated schema's record.
	RecordName, Namespace string
}

type avroCodec struct {
	schema *avro.Schema
	root   *avroType
	opts   AvroOptions
}

// avroType is a schema node with its references resolved, so it may be part of a cycle.
type avroType struct {
	*avro.SchemaNode
	tag      string // what a union calls it: the full name, or the type when it has none
	fields   map[string]*avroType
	element  *avroType // of an array or map
	branches []*avroType
}

func compileAvro(source Source, opts AvroOptions) (*avroCodec, error) {
	var known avro.SchemaCache
	for _, reference := range source.References {
		if _, err := known.Parse(reference.Text); err != nil {
			return nil, fmt.Errorf("reference %s: %w", reference.Name, err)
		}
	}
	parsed, err := known.Parse(source.Text)
	if err != nil {
		return nil, err
	}
	return &avroCodec{schema: parsed, root: resolveAvro(parsed.Root(), "", map[string]*avroType{}), opts: opts}, nil
}

func resolveAvro(node *avro.SchemaNode, namespace string, named map[string]*avroType) *avroType {
	t := &avroType{SchemaNode: node, tag: node.Type}
	switch node.Type {
	case "record", "error", "enum", "fixed":
		t.tag = node.Name
		if node.Namespace != "" && !strings.Contains(node.Name, ".") {
			t.tag = node.Namespace + "." + node.Name
		}
		named[t.tag] = t
		t.fields = make(map[string]*avroType, len(node.Fields))
		for i := range node.Fields {
			t.fields[node.Fields[i].Name] = resolveAvro(&node.Fields[i].Type, t.tag[:strings.LastIndex(t.tag, ".")+1], named)
		}
	case "array":
		t.element = resolveAvro(node.Items, namespace, named)
	case "map":
		t.element = resolveAvro(node.Values, namespace, named)
	case "union":
		for i := range node.Branches {
			t.branches = append(t.branches, resolveAvro(&node.Branches[i], namespace, named))
		}
	default:
		for _, name := range []string{namespace + node.Type, node.Type} {
			if defined, found := named[name]; found {
				return defined
			}
		}
	}
	return t
}

func (c *avroCodec) Encode(dst, body []byte) ([]byte, error) {
	value, err := parseJSON(body)
	if err != nil {
		return nil, err
	}
	if value, err = c.root.fromJSON(value, c.opts.PlainJSON); err != nil {
		return nil, err
	}
	return c.schema.AppendEncode(dst, value)
}

func (c *avroCodec) Decode(record []byte) ([]byte, error) {
	var decodeOpts, printOpts []avro.Opt
	if !c.opts.PlainJSON {
		printOpts = []avro.Opt{avro.TaggedUnions()}
	}
	// EncodeJSON needs the branches named even to print them bare, or it would have to guess between two alike.
	if !c.opts.PlainJSON || !c.opts.LogicalTypes {
		decodeOpts = []avro.Opt{avro.TaggedUnions()}
	}
	var value any
	rest, err := c.schema.Decode(record, &value, decodeOpts...)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("%d bytes follow the record, so it was written with another schema", len(rest))
	}
	if c.opts.LogicalTypes {
		return marshalJSON(readable(value))
	}
	return c.schema.EncodeJSON(value, printOpts...)
}

// readable rewrites, in place, the decoded values that encoding/json would refuse or garble.
func readable(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, element := range v {
			v[key] = readable(element)
		}
	case []any:
		for i, element := range v {
			v[i] = readable(element)
		}
	case []byte:
		characters := make([]rune, len(v))
		for i, b := range v {
			characters[i] = rune(b)
		}
		return string(characters)
	case [16]byte:
		return fmt.Sprintf("%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
	case *big.Rat:
		digits, _ := v.FloatPrec()
		return json.Number(v.FloatString(digits))
	case time.Time:
		return v.Format(time.RFC3339Nano)
	case time.Duration:
		return time.Time{}.Add(v).Format("15:04:05.999999")
	case avro.Duration:
		return v.String()
	case float32:
		return nameIfNotFinite(float64(v), value)
	case float64:
		return nameIfNotFinite(v, value)
	}
	return value
}

func nameIfNotFinite(number float64, otherwise any) any {
	switch {
	case math.IsNaN(number):
		return "NaN"
	case math.IsInf(number, 1):
		return "Infinity"
	case math.IsInf(number, -1):
		return "-Infinity"
	default:
		return otherwise
	}
}
