package e2e

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/tests/harness"
)

var migrateStamp = time.Date(2026, 2, 1, 8, 0, 0, 0, time.UTC)

// incident inserts one whose caller is a reference.
func (r *migrateRig) incident(description string, at time.Time) (id, caller string) {
	caller = r.instance.Insert("sys_user", fake.Row{"name": "Service Desk Agent 7"})
	return r.instance.Insert("incident", fake.Row{"short_description": description, "caller_id": caller, "priority": "1"}, fake.At(at)), caller
}

func TestAMigratedPlatformSourceKeepsStringsAndJsonConvertersForm(t *testing.T) {
	r := newMigrateRig(t)
	r.incident("before the start", migrateStamp.AddDate(0, 0, -5))
	id, caller := r.incident("wanted", migrateStamp)
	r.run(r.confluent("io.confluent.connect.servicenow.ServiceNowSourceConnector", migrateConfig{
		"servicenow.table": "incident", "kafka.topic": "rows", "servicenow.since": "2026-02-01", "key.converter": migrateJSON, "value.converter": migrateJSON,
	}))

	record := r.records("rows", 1)[0]
	assert.Equal(t, `{"schema":{"type":"string","optional":false},"payload":"`+id+`"}`, string(record.Key))
	type described struct {
		Field, Type string
		Optional    bool
	}
	value := migrateDecode[struct {
		Schema struct {
			Type   string
			Fields []described
		}
		Payload map[string]string
	}](t, record.Value)
	assert.Equal(t, caller, value.Payload["caller_id"])
	assert.Equal(t, "struct", value.Schema.Type)
	assert.Len(t, value.Schema.Fields, len(value.Payload))
	assert.Contains(t, value.Schema.Fields, described{"priority", "string", true})
	r.passes("verify")
	r.passes("check")
}

func TestAMigratedCloudSourceWritesEachRegistryFormat(t *testing.T) {
	for format, want := range map[string]sr.SchemaType{"AVRO": sr.TypeAvro, "JSON_SR": sr.TypeJSON, "PROTOBUF": sr.TypeProtobuf} {
		t.Run(format, func(t *testing.T) {
			r := newMigrateRig(t)
			id, _ := r.incident("wanted", migrateStamp)
			r.registry.SeedSchema("rows-key", 1, 7, sr.Schema{Schema: `"string"`})
			r.run(r.confluent("ServiceNowSource", migrateConfig{
				"servicenow.table": "incident", "kafka.topic": "rows", "servicenow.since": "2026-02-01", "output.data.format": format, "output.key.format": "AVRO",
			}), migrateWithoutLogin("output.fallback.0.reject_errored.kafka_franz")...)

			record := r.records("rows", 1)[0]
			assert.Equal(t, "\x00\x00\x00\x00\x07\x40"+id, string(record.Key))
			registered, found := r.registry.GetSchema("rows-value", 1)
			require.True(t, found)
			assert.Equal(t, want, registered.Type)
			schemaID, body, err := new(sr.ConfluentHeader).DecodeID(record.Value)
			require.NoError(t, err)
			assert.Equal(t, registered.ID, schemaID)
			assert.Contains(t, string(body), "wanted")
		})
	}
}

func TestAMigratedSourceV2RoutesTablesAndKeepsItsQueryAsText(t *testing.T) {
	r := newMigrateRig(t)
	const awkward = `it's ${HOME} "here" #1`
	id, caller := r.incident(awkward, migrateStamp)
	r.incident("another", migrateStamp)
	r.run(r.confluent("ServiceNowSourceV2", migrateConfig{
		"oauth2.client.id": fake.ClientID, "oauth2.client.secret": "left out", "output.data.format": "JSON", "tables.num": "2",
		"table1.name": "incident", "table1.topic": "all", "table2.name": "incident", "table2.topic": "${connector}.some",
		"table2.pagination.query": "short_description=" + awkward, "table2.allowlisted.fields": "caller_id",
	}), migrateWithoutLogin("output.fallback.0.kafka_franz")...)

	r.records("all", 2)
	record := r.records("old.some", 1)[0]
	assert.Equal(t, id, string(record.Key))
	row := migrateDecode[struct {
		Caller      struct{ Link, Value string } `json:"caller_id"`
		Description *string                      `json:"short_description"`
	}](t, record.Value)
	assert.Equal(t, caller, row.Caller.Value)
	assert.NotEmpty(t, row.Caller.Link)
	assert.Nil(t, row.Description)
	assert.Positive(t, r.instance.Stats().Tokens)
}

func TestAMigratedSourceLogsInToKafkaAsItsOverridesSaid(t *testing.T) {
	r := newMigrateRig(t)
	ca := pki.NewCA("Kafka CA")
	client, password := ca.Client("connector"), `p'"a #$\`
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(1, "rows"), kfake.TLS(ca.MutualTLS()),
		kfake.EnableSASL(), kfake.Superuser("PLAIN", "connector", password))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	r.incident("wanted", migrateStamp)
	pipeline := migrated(t, r.snow(migrateConfig{
		"snow.tables": "inc", "snow.table.inc.name": "incident", "snow.table.inc.topic": "rows",
		"producer.override.bootstrap.servers": cluster.ListenAddrs()[0], "producer.override.security.protocol": "SASL_SSL",
		"producer.override.sasl.jaas.config":               `org.apache.kafka.common.security.plain.PlainLoginModule required username="connector" password="left out";`,
		"producer.override.ssl.truststore.certificates":    string(ca.CertPEM()),
		"producer.override.ssl.keystore.certificate.chain": string(client.CertPEM()), "producer.override.ssl.keystore.key": "left out",
	}))

	harness.StartPipeline(t, pipeline, harness.Env{
		"SERVICENOW_PASSWORD": fake.Password, "KAFKA_USERNAME": "connector", "KAFKA_PASSWORD": password, "KAFKA_KEY_PEM": string(client.KeyPEM()),
	}).WaitUntil("the row", func() bool { return cluster.PartitionInfos("rows")[0].HighWatermark == 1 })
}

func TestAMigratedSnowSourceKeepsItsEnvelopeHeadersAndRecordTime(t *testing.T) {
	r := newMigrateRig(t)
	r.instance.Set(func(s *fake.Settings) { s.DisplayLayout = "02/01/2006 15:04" })
	id, _ := r.incident("wanted", migrateStamp)
	r.run(r.snow(migrateConfig{
		"snow.tables": "inc", "snow.table.inc.name": "incident", "snow.table.inc.topic": "rows", "snow.table.inc.display.value": "true",
		"snow.source.emit.envelope": "true", "value.converter": migrateJSON, "value.converter.schemas.enable": "false",
	}))

	record := r.records("rows", 1)[0]
	assert.Equal(t, id, string(record.Key))
	assert.True(t, migrateStamp.Equal(record.Timestamp))
	headers := migrateHeaders(record)
	assert.Subset(t, headers, map[string]string{"snow.table": "incident", "snow.source.operation": "UPSERT", "snow.schema.mode": "schemaless"})
	_, err := strconv.ParseInt(headers["snow.extracted_at"], 10, 64)
	assert.NoError(t, err)
	value := migrateDecode[struct {
		After, Source map[string]string
		Op            string
		Time          int64 `json:"ts_ms"`
	}](t, record.Value)
	assert.Subset(t, value.After, map[string]string{"caller_id": "Service Desk Agent 7", "sys_updated_on": fake.Stamp(migrateStamp)})
	assert.Equal(t, map[string]string{"table": "incident", "instance": headers["snow.instance"]}, value.Source)
	assert.Equal(t, "u", value.Op)
	assert.Equal(t, migrateStamp.UnixMilli(), value.Time)
	r.passes("verify")
}

func TestAMigratedTypedEnvelopeFitsItsSchema(t *testing.T) {
	for converter, want := range map[string]string{migrateAvro: "wanted", migrateJSON: `"priority":1,"short_description":"wanted","state":"1"`} {
		t.Run(converter, func(t *testing.T) {
			r := newMigrateRig(t)
			r.incident("wanted", migrateStamp)
			r.run(r.snow(migrateConfig{
				"snow.tables": "inc,users", "snow.table.inc.name": "incident", "snow.table.inc.topic": "rows",
				"snow.table.inc.fields": "priority,short_description,state", "snow.table.users.name": "sys_user", "snow.table.users.topic": "people",
				"snow.source.emit.envelope": "true", "snow.source.schema.mode": "typed", "snow.source.typed.fields": "priority:int32", "value.converter": converter,
			}))
			assert.Contains(t, string(r.records("rows", 1)[0].Value), want)
			assert.Equal(t, converter == migrateAvro, r.registry.SubjectExists("rows-value"))
			r.records("people", len(r.instance.Rows("sys_user")))
			r.passes("verify")
		})
	}
}
