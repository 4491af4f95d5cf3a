//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/redpanda-data/benthos/v4/public/schema"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/snconnect/snconnect/tests/harness"
)

// throughRegistry encodes a row under the given columns, and prints it decoded again.
func throughRegistry(t *testing.T, registry, format, row string, columns ...schema.Common) harness.Result {
	table := schema.Common{Name: "incident", Type: schema.Object, Children: columns}
	described, err := json.Marshal(table.ToAny())
	require.NoError(t, err)
	pipeline := harness.WriteFile(t, "pipeline.yaml", fmt.Sprintf(`
http: {enabled: false}
shutdown_timeout: 2s
input:
  stdin: {}
  processors:
    - mapping: |
        meta schema = this.schema
        root = this.row
    - schema_registry_encode: {url: %q, subject: %s-value, schema_metadata: schema, format: %[2]s}
    - schema_registry_decode: {url: %[1]q, avro: {raw_unions: true}, protobuf: {use_proto_names: true}}
logger: {level: error}
output: {stdout: {}}`, registry, format))
	return harness.Run(t, harness.Command{Args: []string{"run", pipeline}, Stdin: fmt.Sprintf(`{"schema":%s,"row":%s}`, described, row)})
}

func TestARealRegistryTakesAnAddedColumnAndRefusesAChangedType(t *testing.T) {
	t.Parallel()
	registry := harness.RealRegistry(t)
	client, err := sr.NewClient(sr.URLs(registry))
	require.NoError(t, err)
	column := func(name string, kind schema.CommonType) schema.Common {
		return schema.Common{Name: name, Type: kind, Optional: true}
	}
	id, priority, added := column("sys_id", schema.String), column("priority", schema.Int32), column("u_added", schema.String)

	for _, format := range []string{"avro", "json_schema", "protobuf"} {
		t.Run(format, func(t *testing.T) {
			subject := format + "-value"
			accepted := func(row string, columns ...schema.Common) {
				result := throughRegistry(t, registry, format, row, columns...)
				require.Zero(t, result.Code, result.Output)
				assert.JSONEq(t, row, result.Stdout)
			}
			accepted(`{"sys_id":"a","priority":1}`, id, priority)
			require.NoError(t, client.SetCompatibility(t.Context(), sr.SetCompatibility{Level: sr.CompatBackward}, subject)[0].Err)
			accepted(`{"sys_id":"a","priority":1,"u_added":"new"}`, id, priority, added)

			refused := throughRegistry(t, registry, format, `{"sys_id":"a","priority":true}`, id, column("priority", schema.Boolean), added)
			assert.Equal(t, 1, refused.Code)
			assert.Empty(t, strings.TrimSpace(refused.Stdout))
			assert.Regexp(t, `Incompatible.*`+subject+`.*use a new subject`, refused.Stderr)
			versions, err := client.SubjectVersions(t.Context(), subject)
			require.NoError(t, err)
			assert.Len(t, versions, 2)
		})
	}
}
