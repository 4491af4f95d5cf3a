package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestTypedRowsAreEncodedAlsoAfterAColumnIsAdded(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"avro", "json_schema", "protobuf"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			instance := fake.New(fake.Options{Seed: 1})
			ids := instance.Seed("incident", fake.Seeding{Rows: 30, Values: func(int) fake.Row {
				return fake.Row{"active": "true", "reopen_count": "3", "opened_at": "2024-05-01 09:30:00"}
			}})
			server := instance.Serve()
			t.Cleanup(server.Close)
			registry := srfake.New()
			t.Cleanup(registry.Close)
			broker := harness.FakeKafka(t)
			encoded, decoded := broker.NewTopic(t, 1), broker.NewTopic(t, 1)

			writer := harness.StartPipeline(t, fmt.Sprintf(`
input:
  servicenow_table:
    url: %s
    auth: { username: %s, password: %s }
    tables: [{ name: incident, deletes: tombstone }]
    schema_mode: typed
    poll_interval: 200ms
    checkpoint_cache: cursors
pipeline:
  processors:
    - schema_registry_encode: { url: %q, subject: '${! @table }-value', schema_metadata: schema, format: %s }
output:
  kafka_franz: { seed_brokers: [%q], topic: %s, key: '${! @servicenow_sys_id }' }
cache_resources: [{ label: cursors, bolt: { path: cursors.db } }]
`, server.URL, fake.Username, fake.Password, registry.URL(), format, broker.Seeds(), encoded), nil)
			reader := harness.StartPipeline(t, fmt.Sprintf(`
input:
  kafka_franz: { seed_brokers: [%q], topics: [%s] }
pipeline:
  processors:
    - schema_registry_decode: { url: %q, avro: { raw_unions: true, preserve_logical_types: true } }
output:
  kafka_franz: { seed_brokers: [%[1]q], topic: %[4]s, key: '${! @kafka_key }' }
`, broker.Seeds(), encoded, registry.URL(), decoded), nil)

			var rows map[string]string
			waitForRows := func(what string, done func() bool) {
				writer.WaitUntil(what, func() bool {
					rows = harness.LatestByKey(broker.ReadAll(t, decoded))
					return done()
				})
			}
			field := func(id, name string) string {
				var row map[string]json.RawMessage
				require.NoError(t, json.Unmarshal([]byte(rows[id]), &row))
				return string(row[name])
			}

			waitForRows("the backfill", func() bool { return len(rows) == len(ids) })
			require.Equal(t, "true", field(ids[0], "active"))
			require.Equal(t, "3", field(ids[0], "reopen_count"))
			require.Equal(t, `"2024-05-01T09:30:00Z"`, field(ids[0], "opened_at"))

			instance.AddColumn("incident", fake.Column{Name: "u_bytes", Type: "longint"})
			instance.Update("incident", ids[0], fake.Row{"u_bytes": "9007199254740993"})
			instance.Delete("incident", ids[1])
			waitForRows("the new column and the delete", func() bool {
				return strings.Contains(rows[ids[0]], "u_bytes") && len(rows) == len(ids)-1
			})
			require.Equal(t, "9007199254740993", strings.Trim(field(ids[0], "u_bytes"), `"`))
			require.Equal(t, "3", field(ids[0], "reopen_count"))

			require.NotContains(t, writer.Output()+reader.Output(), "unconverted")
			second, found := registry.GetSchema("incident-value", 2)
			require.True(t, found)
			require.Contains(t, second.Schema.Schema, "u_bytes")
			_, found = registry.GetSchema("incident-value", 3)
			require.False(t, found, "one new column makes one new version")
		})
	}
}
