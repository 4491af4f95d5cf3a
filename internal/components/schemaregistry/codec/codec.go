// Package codec converts between JSON and the three formats of a schema registry, and writes a schema in each of them
// from Benthos' common form. It makes no requests, and leaves the schema id in front of a record to its caller.
package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/schema"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
)

// maxSchemaDepth bounds the nesting of a common schema. Protobuf's compiler stops at 32.
const maxSchemaDepth = 30

// Codec converts the records of one schema. It is safe for concurrent use.
type Codec interface {
	// Encode appends the record for a JSON body to dst. A field that the schema lacks is an error, never dropped.
	Encode(dst, body []byte) ([]byte, error)
	// Decode returns a record as JSON.
	Decode(record []byte) ([]byte, error)
}

// Source is a schema with everything it refers to.
type Source struct {
	Type sr.SchemaType
	Text string
	// References come after the ones that they refer to.
	References []Reference
}

// Reference is another schema, under the name by which it is imported.
type Reference struct {
	Name, Text string
}

// Options are the choices of the formats that have any.
type Options struct {
	Avro     AvroOptions
	Protobuf protojson.MarshalOptions // shape the JSON that Decode gives
}

// Compile returns the codec of a schema.
func Compile(source Source, opts Options) (Codec, error) {
	switch source.Type {
	case sr.TypeAvro:
		return compileAvro(source, opts.Avro)
	case sr.TypeJSON:
		return compileJSONSchema(source)
	case sr.TypeProtobuf:
		return compileProtobuf(source, opts.Protobuf)
	default:
		return nil, fmt.Errorf("unknown schema type %d", source.Type)
	}
}

// Generate writes a schema for common that can follow latest, the subject's newest version (nil if it has none).
func Generate(format sr.SchemaType, common schema.Common, latest *Source, opts Options) (string, error) {
	if common.Type != schema.Object {
		return "", fmt.Errorf("the schema describes a value of type %v, and only an OBJECT can be registered", common.Type)
	}
	if err := checkShape(common, 0); err != nil {
		return "", err
	}
	if latest != nil && latest.Type != format {
		latest = nil // Whether a subject may change format is the registry's decision.
	}
	switch format {
	case sr.TypeJSON:
		return generateJSONSchema(common, latest)
	case sr.TypeProtobuf:
		return generateProtobuf(common, latest)
	default:
		return generateAvro(common, opts.Avro)
	}
}

func checkShape(common schema.Common, depth int) error {
	if depth > maxSchemaDepth {
		return fmt.Errorf("the schema nests more than %d levels deep", maxSchemaDepth)
	}
	if (common.Type == schema.Array || common.Type == schema.Map) && len(common.Children) != 1 {
		return fmt.Errorf("the %v %q needs exactly one child, the type of its elements", common.Type, common.Name)
	}
	for _, child := range common.Children {
		if err := checkShape(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

var illegalInName = regexp.MustCompile(`[^A-Za-z0-9_]`)

// legalName fits a name to Avro and Protobuf. A dot becomes two underscores, so that the dot-walked manager.name
// differs from a column manager_name. Consumers depend on the result: it can never change.
func legalName(name string) string {
	name = illegalInName.ReplaceAllString(strings.ReplaceAll(name, ".", "__"), "_")
	if name == "" || name[0] >= '0' && name[0] <= '9' {
		return "_" + name
	}
	return name
}

func checkDistinctNames(object schema.Common) error {
	originals := map[string]string{}
	for _, child := range object.Children {
		name := legalName(child.Name)
		if other, taken := originals[name]; taken {
			return fmt.Errorf("the fields %q and %q would both be named %s; leave one out, or use format json_schema", other, child.Name, name)
		}
		originals[name] = child.Name
	}
	return nil
}

// parseJSON keeps numbers as text, so that no digit of a large integer is lost.
func parseJSON(body []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("not JSON: more follows the first value")
	}
	return value, nil
}

func marshalJSON(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}
