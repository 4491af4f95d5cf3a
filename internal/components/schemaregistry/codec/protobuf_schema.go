package codec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/schema"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const timestampType = ".google.protobuf.Timestamp"

var protobufScalars = map[schema.CommonType]string{
	schema.Boolean: "bool", schema.Int32: "int32", schema.Int64: "int64", schema.Float32: "float",
	schema.Float64: "double", schema.String: "string", schema.ByteArray: "bytes", schema.Timestamp: timestampType,
}

// protoMessage is the part of Protobuf that generated schemas use.
type protoMessage struct {
	name     string
	fields   []protoField
	nested   []*protoMessage
	reserved [][2]protowire.Number // inclusive
}

type protoField struct {
	container schema.CommonType // Array, Map or zero
	typeName  string
	name      string
	column    string // the name in JSON
	number    protowire.Number
}

// generateProtobuf only ever adds to the latest version. A column that went away keeps its field, so its number is
// never given to another and is still its own when it comes back.
func generateProtobuf(common schema.Common, latest *Source) (string, error) {
	root := &protoMessage{name: legalName(cmp.Or(common.Name, "record"))}
	var packageName protoreflect.FullName
	if latest != nil {
		compiled, err := compileProtobuf(*latest, protojson.MarshalOptions{})
		if err == nil {
			root, err = readProtoFile(compiled.file)
		}
		if err != nil {
			return "", fmt.Errorf("cannot add to the subject's latest version: %w; use another subject, or encode without schema_metadata", err)
		}
		packageName = compiled.file.Package()
	}
	if err := root.addColumns(common); err != nil {
		return "", err
	}

	var body strings.Builder
	root.print(&body, "")
	text := "syntax = \"proto3\";\n"
	if packageName != "" {
		text += fmt.Sprintf("package %s;\n", packageName)
	}
	if strings.Contains(body.String(), timestampType) {
		text += "\nimport \"google/protobuf/timestamp.proto\";\n"
	}
	return text + "\n" + body.String(), nil
}

func (m *protoMessage) addColumns(object schema.Common) error {
	if err := checkDistinctNames(object); err != nil {
		return err
	}
	for _, column := range object.Children {
		if err := m.addColumn(column); err != nil {
			return err
		}
	}
	return nil
}

func (m *protoMessage) addColumn(column schema.Common) error {
	at := slices.IndexFunc(m.fields, func(f protoField) bool { return f.column == column.Name })
	if at < 0 {
		at = slices.IndexFunc(m.fields, func(f protoField) bool { return f.name == legalName(column.Name) })
	}
	var earlier protoField
	if at >= 0 {
		earlier = m.fields[at]
	}

	field, element := protoField{name: earlier.name, column: column.Name, number: earlier.number}, column
	if column.Type == schema.Array || column.Type == schema.Map {
		field.container, element = column.Type, column.Children[0]
	}
	if element.Type == schema.Object {
		nested := m.nestedMessage(earlier.typeName, column.Name)
		if err := nested.addColumns(element); err != nil {
			return err
		}
		field.typeName = nested.name
	} else if field.typeName = protobufScalars[element.Type]; field.typeName == "" {
		return fmt.Errorf("the field %q needs a value of type %v where Protobuf has none; use format avro or json_schema", column.Name, element.Type)
	}

	if at >= 0 && field.typeName == earlier.typeName && field.container == earlier.container {
		m.fields[at] = field
		return nil
	}
	field.number = m.nextNumber()
	if at >= 0 {
		// Under its old number, a field of a new type would make readers misread old records.
		m.reserved = append(m.reserved, [2]protowire.Number{earlier.number, earlier.number})
		m.fields = slices.Delete(m.fields, at, at+1)
	} else {
		// Protobuf refuses names that are equal in camel case, such as u_line1 and u_line_1.
		for field.name = legalName(column.Name); m.hasNameLike(field.name); {
			field.name += fmt.Sprintf("_%d", field.number)
		}
	}
	m.fields = append(m.fields, field)
	return nil
}

func (m *protoMessage) nestedMessage(earlierName, column string) *protoMessage {
	if at := slices.IndexFunc(m.nested, func(n *protoMessage) bool { return n.name == earlierName }); at >= 0 {
		return m.nested[at]
	}
	nested := &protoMessage{name: legalName(column) + "_record"}
	for m.hasNameLike(nested.name) {
		nested.name += "2"
	}
	m.nested = append(m.nested, nested)
	return nested
}

func (m *protoMessage) hasNameLike(name string) bool {
	fold := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	name = fold(name)
	return slices.ContainsFunc(m.fields, func(f protoField) bool { return fold(f.name) == name }) ||
		slices.ContainsFunc(m.nested, func(n *protoMessage) bool { return fold(n.name) == name })
}

func (m *protoMessage) nextNumber() protowire.Number {
	var highest protowire.Number
	for _, field := range m.fields {
		highest = max(highest, field.number)
	}
	for _, span := range m.reserved {
		highest = max(highest, span[1])
	}
	if next := highest + 1; next < protowire.FirstReservedNumber || next > protowire.LastReservedNumber {
		return next
	}
	return protowire.LastReservedNumber + 1
}

func (m *protoMessage) print(out *strings.Builder, indent string) {
	fmt.Fprintf(out, "%smessage %s {\n", indent, m.name)
	for _, span := range m.reserved {
		if span[0] == span[1] {
			fmt.Fprintf(out, "%s  reserved %d;\n", indent, span[0])
		} else {
			fmt.Fprintf(out, "%s  reserved %d to %d;\n", indent, span[0], span[1])
		}
	}
	for _, field := range m.fields {
		// Optional, so that null differs from zero and from empty text.
		declaration := "optional " + field.typeName
		switch field.container {
		case schema.Array:
			declaration = "repeated " + field.typeName
		case schema.Map:
			declaration = "map<string, " + field.typeName + ">"
		}
		fmt.Fprintf(out, "%s  %s %s = %d [json_name = %q];\n", indent, declaration, field.name, field.number, field.column)
	}
	for _, nested := range m.nested {
		nested.print(out, indent+"  ")
	}
	fmt.Fprintf(out, "%s}\n", indent)
}

func readProtoFile(file protoreflect.FileDescriptor) (*protoMessage, error) {
	if file.Syntax() != protoreflect.Proto3 || file.Messages().Len() != 1 {
		return nil, fmt.Errorf("it is %v with %d top-level messages, not proto3 with one", file.Syntax(), file.Messages().Len())
	}
	return readProtoMessage(file.Messages().Get(0))
}

func readProtoMessage(descriptor protoreflect.MessageDescriptor) (*protoMessage, error) {
	m := &protoMessage{name: string(descriptor.Name())}
	for i := range descriptor.ReservedRanges().Len() {
		span := descriptor.ReservedRanges().Get(i)
		m.reserved = append(m.reserved, [2]protowire.Number{span[0], span[1] - 1})
	}
	for i := range descriptor.Fields().Len() {
		field, err := readProtoField(descriptor.Fields().Get(i))
		if err != nil {
			return nil, err
		}
		m.fields = append(m.fields, field)
	}
	for i := range descriptor.Messages().Len() {
		if inner := descriptor.Messages().Get(i); !inner.IsMapEntry() {
			nested, err := readProtoMessage(inner)
			if err != nil {
				return nil, err
			}
			m.nested = append(m.nested, nested)
		}
	}
	return m, nil
}

func readProtoField(descriptor protoreflect.FieldDescriptor) (protoField, error) {
	field := protoField{name: string(descriptor.Name()), column: descriptor.JSONName(), number: descriptor.Number()}
	element := descriptor
	if descriptor.IsList() {
		field.container = schema.Array
	} else if descriptor.IsMap() {
		field.container, element = schema.Map, descriptor.MapValue()
	}
	oneof, message := descriptor.ContainingOneof(), element.Message()
	switch {
	case oneof != nil && !oneof.IsSynthetic(), element.Enum() != nil, descriptor.IsMap() && descriptor.MapKey().Kind() != protoreflect.StringKind:
		return field, fmt.Errorf("its field %s is an enum, part of a oneof, or a map whose keys are not text", field.name)
	case message == nil:
		field.typeName = element.Kind().String()
	case "."+message.FullName() == timestampType:
		field.typeName = timestampType
	case message.FullName().Parent() == descriptor.ContainingMessage().FullName():
		field.typeName = string(message.Name())
	default:
		return field, fmt.Errorf("its field %s has a type from outside its own message", field.name)
	}
	return field, nil
}
