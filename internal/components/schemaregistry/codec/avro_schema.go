package codec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/schema"
)

var avroPrimitives = map[schema.CommonType]string{
	schema.Null: "null", schema.Boolean: "boolean", schema.Int32: "int", schema.Int64: "long",
	schema.Float32: "float", schema.Float64: "double", schema.String: "string", schema.ByteArray: "bytes",
}

// avroDeclaration is a type written as an object. Others are a name, or a list for a union; hence the anys.
type avroDeclaration struct {
	Type        string      `json:"type"`
	LogicalType string      `json:"logicalType,omitempty"`
	Name        string      `json:"name,omitempty"`
	Namespace   string      `json:"namespace,omitempty"`
	Fields      []avroField `json:"fields,omitzero"`
	Items       any         `json:"items,omitempty"`
	Values      any         `json:"values,omitempty"`
}

type avroField struct {
	Name    string          `json:"name"`
	Type    any             `json:"type"`
	Default json.RawMessage `json:"default,omitempty"`
}

// generateAvro needs no earlier version: optional fields with a null default may come and go freely.
func generateAvro(common schema.Common, opts AvroOptions) (string, error) {
	record, err := recordNames{}.declareRecord(common, cmp.Or(opts.RecordName, legalName(cmp.Or(common.Name, "record"))))
	if err != nil {
		return "", err
	}
	record.Namespace = opts.Namespace
	text, err := marshalJSON(record)
	return string(text), err
}

// recordNames are those in use: Avro wants each record in a schema to have its own.
type recordNames map[string]bool

func (used recordNames) declareRecord(common schema.Common, name string) (avroDeclaration, error) {
	for used[name] {
		name += "_"
	}
	used[name] = true
	record := avroDeclaration{Type: "record", Name: name, Fields: []avroField{}}
	if err := checkDistinctNames(common); err != nil {
		return record, err
	}
	for _, child := range common.Children {
		field := avroField{Name: legalName(child.Name)}
		var err error
		if field.Type, err = used.declare(child, name+"_"+field.Name); err != nil {
			return record, err
		}
		if child.Optional {
			field.Default = json.RawMessage("null")
		}
		record.Fields = append(record.Fields, field)
	}
	return record, nil
}

func (used recordNames) declare(common schema.Common, name string) (any, error) {
	members := []schema.Common{common}
	if common.Type == schema.Union {
		members = common.Children
	}
	var branches []any
	nullable := common.Optional
	for _, member := range members {
		nullable = nullable || member.Optional || member.Type == schema.Null
		if member.Type == schema.Null {
			continue
		}
		branch, err := used.declareBranch(member, name)
		if err != nil {
			return nil, err
		}
		branches = append(branches, branch)
	}
	if nullable {
		// A default must be of the first branch's type.
		branches = slices.Insert(branches, 0, any("null"))
	}
	if len(branches) == 1 {
		return branches[0], nil
	}
	return branches, nil
}

func (used recordNames) declareBranch(common schema.Common, name string) (any, error) {
	switch common.Type {
	case schema.Timestamp:
		return avroDeclaration{Type: "long", LogicalType: "timestamp-millis"}, nil
	case schema.Object:
		return used.declareRecord(common, name)
	case schema.Array:
		items, err := used.declare(common.Children[0], name)
		return avroDeclaration{Type: "array", Items: items}, err
	case schema.Map:
		values, err := used.declare(common.Children[0], name)
		return avroDeclaration{Type: "map", Values: values}, err
	case schema.Union:
		return nil, fmt.Errorf("%s is a union directly inside a union, which Avro does not allow", name)
	default:
		return avroPrimitives[common.Type], nil
	}
}

// Describe returns the common form of an Avro codec's schema, as its Decode shapes the records; ok is false for
// the other formats.
func Describe(c Codec) (common schema.Common, ok bool, err error) {
	compiled, ok := c.(*avroCodec)
	if !ok {
		return common, false, nil
	}
	common, err = compiled.describe(compiled.root, compiled.root.Name, nil)
	return common, true, err
}

func (c *avroCodec) describe(t *avroType, name string, enclosing []*avroType) (schema.Common, error) {
	common := schema.Common{Name: name}
	if slices.Contains(enclosing, t) {
		return common, fmt.Errorf("%s contains itself, which the common schema format cannot express", t.tag)
	}
	var failure error
	addChild := func(child *avroType, name string) {
		described, err := c.describe(child, name, append(enclosing, t))
		common.Children, failure = append(common.Children, described), cmp.Or(failure, err)
	}
	switch t.Type {
	case "record", "error":
		common.Type = schema.Object
		for _, field := range t.Fields {
			addChild(t.fields[field.Name], field.Name)
		}
	case "array":
		common.Type = schema.Array
		addChild(t.element, "")
	case "map":
		common.Type = schema.Map
		addChild(t.element, "")
	case "union":
		common.Type = schema.Union
		for _, branch := range t.branches {
			if branch.Type == "null" {
				common.Optional = true
			} else {
				addChild(branch, "")
			}
		}
		if len(common.Children) == 1 {
			common.Type, common.Children = common.Children[0].Type, common.Children[0].Children
		}
	default:
		common.Type = c.describeScalar(t)
	}
	return common, failure
}

func (c *avroCodec) describeScalar(t *avroType) schema.CommonType {
	if c.opts.LogicalTypes {
		switch {
		case t.LogicalType == "date", strings.Contains(t.LogicalType, "timestamp-"):
			return schema.Timestamp
		case t.isDecimal():
			return schema.Float64
		case strings.HasPrefix(t.LogicalType, "time-"), t.LogicalType == "uuid", t.LogicalType == "duration":
			return schema.String
		}
	}
	for commonType, name := range avroPrimitives {
		if name == t.Type {
			return commonType
		}
	}
	if t.Type == "fixed" {
		return schema.ByteArray
	}
	return schema.String // an enum
}
