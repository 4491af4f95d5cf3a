//go:build integration

package integration

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/redpanda-data/benthos/v4/public/schema"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"

	"github.com/snconnect/snconnect/tests/harness"
)

// confluentRegistry is srfake with the one feature it lacks that the Python client needs: ?format=serialized,
// which gives a Protobuf schema as a descriptor.
func confluentRegistry(t *testing.T) string {
	t.Helper()
	registry := srfake.New()
	t.Cleanup(registry.Close)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("format") != "serialized" {
			registry.Handler().ServeHTTP(w, r)
			return
		}
		r.URL.RawQuery = ""
		recorded := httptest.NewRecorder()
		registry.Handler().ServeHTTP(recorded, r)
		var answer map[string]any
		_ = json.Unmarshal(recorded.Body.Bytes(), &answer)
		if text, ok := answer["schema"].(string); ok {
			compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(&protocompile.SourceResolver{
				Accessor: protocompile.SourceAccessorFromMap(map[string]string{"s.proto": text}),
			})}
			files, err := compiler.Compile(r.Context(), "s.proto")
			if err != nil {
				http.Error(w, err.Error(), http.StatusUnprocessableEntity)
				return
			}
			descriptor, _ := proto.Marshal(protodesc.ToFileDescriptorProto(files[0]))
			answer["schema"] = base64.StdEncoding.EncodeToString(descriptor)
		}
		w.WriteHeader(recorded.Code)
		_ = json.NewEncoder(w).Encode(answer)
	}))
	t.Cleanup(front.Close)
	return front.URL
}

// confluentRows is three lines of {schema, row}: a full row, one after a column was added in front, and a tombstone.
func confluentRows(t *testing.T) string {
	t.Helper()
	column := func(name string, kind schema.CommonType, children ...schema.Common) schema.Common {
		return schema.Common{Name: name, Type: kind, Optional: true, Children: children}
	}
	table := schema.Common{Name: "incident", Type: schema.Object, Children: []schema.Common{
		column("sys_id", schema.String), column("active", schema.Boolean), column("priority", schema.Int32),
		column("bytes", schema.Int64), column("cost", schema.Float64), column("opened_at", schema.Timestamp),
		column("watch_list", schema.Array, schema.Common{Type: schema.String}),
		column("caller_id", schema.Object, column("value", schema.String)), column("caller_id.name", schema.String),
	}}
	before, err := json.Marshal(table.ToAny())
	require.NoError(t, err)
	table.Children = append([]schema.Common{column("u_added", schema.String)}, table.Children...)
	after, err := json.Marshal(table.ToAny())
	require.NoError(t, err)
	return fmt.Sprintf("{\"schema\":%s,\"row\":%s}\n{\"schema\":%s,\"row\":%s}\n{}\n", before, confluentFullRow, after, `{"sys_id":"b","u_added":"new"}`)
}

const confluentFullRow = `{"sys_id":"a","active":false,"priority":0,"bytes":9007199254740993,"cost":1.5,"opened_at":"2024-05-01T09:30:00Z",` +
	`"watch_list":["x","y"],"caller_id":{"value":"c"},"caller_id.name":"Zürich Desk"}`

func TestConfluentsPythonClientAndOursReadEachOthersRecords(t *testing.T) {
	t.Parallel()
	python, broker := harness.Python(t, "venv", "integration"), harness.RealKafka(t)
	const order = `{"id":9007199254740993,"site":{"city":"Zürich"},"placed_at":"2024-05-01T09:30:00Z","price":19.95}`

	for format, spelling := range map[string]*strings.Replacer{
		"json_schema": strings.NewReplacer(),
		"avro":        strings.NewReplacer("caller_id.name", "caller_id__name", `00Z","watch`, `00+00:00","watch`),
		"protobuf":    strings.NewReplacer("9007199254740993", `"9007199254740993"`),
	} {
		client := func(t *testing.T, action, registry, topic string) string {
			script := harness.RepoPath(t, "tests", "integration", "testdata", "confluent_client.py")
			return harness.MustRun(t, harness.Command{Program: python, Args: []string{script, action, format, broker.Seeds(), registry, topic}})
		}
		requireJSON := func(t *testing.T, want, got string) {
			require.JSONEq(t, spelling.Replace(want), got)
			require.Contains(t, got, "9007199254740993", "JSONEq compares numbers as floats")
		}

		t.Run(format+" from ours", func(t *testing.T) {
			t.Parallel()
			registry, topic := confluentRegistry(t), broker.NewTopic(t, 1)
			pipeline := harness.StartPipeline(t, fmt.Sprintf(`
input:
  file: { paths: [%q] }
  processors:
    - mapping: |
        meta schema = this.schema
        meta kafka_tombstone_message = !this.exists("row")
        root = this.row | ""
    - schema_registry_encode: { url: %q, subject: %s-value, schema_metadata: schema, format: %s }
output:
  kafka_franz: { seed_brokers: [%q], topic: %[3]s, key: k, max_in_flight: 1 }
`, harness.WriteFile(t, "rows.jsonl", confluentRows(t)), registry, topic, format, broker.Seeds()), nil)
			require.Zero(t, pipeline.Wait())

			lines := strings.Split(strings.TrimSpace(client(t, "read", registry, topic)), "\n")
			require.Len(t, lines, 3)
			requireJSON(t, confluentFullRow, lines[0])
			require.Contains(t, lines[1], `"u_added": "new"`)
			require.Contains(t, lines[1], `"sys_id": "b"`)
			require.Equal(t, "null", lines[2])
		})

		t.Run(format+" from theirs", func(t *testing.T) {
			t.Parallel()
			registry, from, to := confluentRegistry(t), broker.NewTopic(t, 1), broker.NewTopic(t, 1)
			client(t, "write", registry, from)
			harness.StartPipeline(t, fmt.Sprintf(`
input:
  kafka_franz: { seed_brokers: [%q], topics: [%s] }
  processors:
    - schema_registry_decode:
        url: %q
        avro: { raw_unions: true, preserve_logical_types: true }
        protobuf: { use_proto_names: true }
output:
  kafka_franz: { seed_brokers: [%[1]q], topic: %[4]s, key: k }
`, broker.Seeds(), from, registry, to), nil)
			records := broker.WaitForRecords(t, to, 2)
			requireJSON(t, order, string(records[0].Value))
			require.Nil(t, records[1].Value)
		})
	}
}
