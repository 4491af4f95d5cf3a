package commonschema_test

import (
	"testing"

	"github.com/redpanda-data/benthos/v4/public/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/plugin/commonschema"
)

func TestBenthosReadsTheMetadataBack(t *testing.T) {
	table := &shape.Schema{Name: "incident"}
	for _, kind := range []shape.Type{shape.String, shape.Boolean, shape.Int32, shape.Int64, shape.Float64, shape.Timestamp, shape.StringList} {
		table.Fields = append(table.Fields, shape.Field{Name: string(kind), Type: kind})
	}
	parsed, err := schema.ParseFromAny(commonschema.Metadata(table))
	require.NoError(t, err)
	assert.Equal(t, schema.Common{Name: "incident", Type: schema.Object, Children: []schema.Common{
		{Name: "string", Type: schema.String, Optional: true},
		{Name: "boolean", Type: schema.Boolean, Optional: true},
		{Name: "int32", Type: schema.Int32, Optional: true},
		{Name: "int64", Type: schema.Int64, Optional: true},
		{Name: "float64", Type: schema.Float64, Optional: true},
		{Name: "timestamp", Type: schema.Timestamp, Optional: true},
		{Name: "string_list", Type: schema.Array, Optional: true, Children: []schema.Common{{Name: "element", Type: schema.String}}},
	}}, parsed)
	assert.Nil(t, commonschema.Metadata(nil))
}
