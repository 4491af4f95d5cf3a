// Package commonschema gives a table's schema in the form that Benthos components take from metadata.
package commonschema

import (
	"github.com/redpanda-data/benthos/v4/public/schema"

	"github.com/snconnect/snconnect/internal/capture/shape"
)

var commonTypes = map[shape.Type]schema.CommonType{
	shape.String:     schema.String,
	shape.Boolean:    schema.Boolean,
	shape.Int32:      schema.Int32,
	shape.Int64:      schema.Int64,
	shape.Float64:    schema.Float64,
	shape.Timestamp:  schema.Timestamp,
	shape.StringList: schema.Array,
}

// Metadata returns what schema.ParseFromAny reads: an object named for the table, whose children are all optional.
// It is nil for a nil schema. It allocates for each field, so keep the result while the schema's pointer is the same.
func Metadata(s *shape.Schema) any {
	if s == nil {
		return nil
	}
	table := schema.Common{Name: s.Name, Type: schema.Object}
	for _, field := range s.Fields {
		child := schema.Common{Name: field.Name, Type: commonTypes[field.Type], Optional: true}
		if field.Type == shape.StringList {
			child.Children = []schema.Common{{Name: "element", Type: schema.String}}
		}
		table.Children = append(table.Children, child)
	}
	return table.ToAny()
}
