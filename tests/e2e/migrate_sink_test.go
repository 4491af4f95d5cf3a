package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/snconnect/snconnect/internal/fake"
)

const migratePlatformSink = "io.confluent.connect.servicenow.ServiceNowSinkConnector"

// migrateRecord takes "" for a null key or value, and headers as names and values in turn.
func migrateRecord(key, value string, headers ...string) *kgo.Record {
	record := &kgo.Record{}
	if key != "" {
		record.Key = []byte(key)
	}
	if value != "" {
		record.Value = []byte(value)
	}
	for pair := range slices.Chunk(headers, 2) {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
	}
	return record
}

func (r *migrateRig) produce(topic string, records ...*kgo.Record) {
	r.broker.CreateTopic(r.T, topic, 1)
	r.broker.Produce(r.T, topic, records...)
}

func (r *migrateRig) descriptions(table string) (texts []string) {
	for _, row := range r.instance.Rows(table) {
		texts = append(texts, row["short_description"])
	}
	return texts
}

type migrateConfluentReport struct {
	RequestMethod  string `json:"requestMethod"`
	StatusCode     int    `json:"statusCode"`
	ResponseString string `json:"responseString"`
}

func TestAMigratedPlatformSinkResumesItsGroupAndKeepsItsRules(t *testing.T) {
	r := newMigrateRig(t)
	kept, gone := r.instance.Insert("incident", nil), r.instance.Insert("incident", nil)
	value := func(payload string) string {
		return `{"schema":{"type":"struct","fields":[{"field":"due_date","type":"int64","name":"org.apache.kafka.connect.data.Timestamp"}]},"payload":` + payload + `}`
	}
	key := func(id string) string { return `{"schema":{"type":"struct"},"payload":{"sysId":"` + id + `"}}` }
	r.produce("in",
		migrateRecord("", value(`{"short_description":"written by the old connector"}`)),
		migrateRecord("any text", value(`{"short_description":"created","u_unknown":1}`)),
		migrateRecord(key(kept), value(`{"short_description":"updated","due_date":1769932800500,"correlation_id":12345678901234567890}`)),
		migrateRecord("bad", "not JSON", "trace", "t-1"),
		migrateRecord(key(gone), ""))
	var done kadm.Offsets
	done.AddOffset("in", 0, 1, -1)
	require.NoError(t, r.broker.Admin(t).CommitAllOffsets(t.Context(), "connect-old", done))
	r.run(r.confluent(migratePlatformSink, migrateConfig{
		"topics": "in", "servicenow.table": "incident", "key.converter": migrateJSON, "value.converter": migrateJSON,
		"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dlq", "errors.deadletterqueue.context.headers.enable": "true",
	}))

	reports := map[string]migrateConfluentReport{}
	for _, record := range r.records("old-success", 3) {
		reports[string(record.Key)] = migrateDecode[migrateConfluentReport](t, record.Value)
	}
	assert.Equal(t, "PUT", reports[kept].RequestMethod)
	assert.Equal(t, 200, reports[kept].StatusCode)
	assert.Contains(t, reports[kept].ResponseString, kept)
	assert.Equal(t, "DELETE", reports[gone].RequestMethod)
	assert.ElementsMatch(t, []string{"created", "updated"}, r.descriptions("incident"))
	assert.Subset(t, r.instance.Get("incident", kept), fake.Row{"due_date": "2026-02-01 08:00:00", "correlation_id": "12345678901234567890"})

	assert.Contains(t, string(r.records("old-error", 1)[0].Value), "not a JSON object")
	letter := r.records("dlq", 1)[0]
	assert.Equal(t, "bad=not JSON", string(letter.Key)+"="+string(letter.Value))
	assert.Subset(t, migrateHeaders(letter), map[string]string{"trace": "t-1", "__connect.errors.offset": "3"})
	assert.NotContains(t, migrateHeaders(letter), "original_value")
}

func TestAMigratedSinkThatFailedOnErrorsReportsOnceAndHolds(t *testing.T) {
	r := newMigrateRig(t)
	late := strings.Repeat("a", 32)
	r.produce("in", migrateRecord(`{"sysId":"`+late+`"}`, `{"short_description":"held"}`))
	r.run(r.confluent(migratePlatformSink, migrateConfig{"topics": "in", "servicenow.table": "incident"}))

	assert.Equal(t, 404, migrateDecode[migrateConfluentReport](t, r.records("old-error", 1)[0].Value).StatusCode)
	r.process.WaitUntil("a second try", func() bool {
		return strings.Count(r.process.Output(), "Sending a message to failures") >= 2
	})
	r.instance.Insert("incident", fake.Row{"sys_id": late})
	r.records("old-success", 1)
	assert.Equal(t, []string{"held"}, r.descriptions("incident"))
	r.records("old-error", 1)
	r.passes("check")
}

func TestAMigratedCloudSinkDecodesAvroKeysAndValues(t *testing.T) {
	migrateCloudSinkWithAvroKeys(t, "AVRO")
}

func TestAMigratedCloudSinkDecodesKeysThatItsConfigDoesNotMention(t *testing.T) {
	migrateCloudSinkWithAvroKeys(t, "")
}

func migrateCloudSinkWithAvroKeys(t *testing.T, keyFormat string) {
	r := newMigrateRig(t)
	kept, gone := r.instance.Insert("incident", nil), r.instance.Insert("incident", nil)
	r.registry.SeedSchema("in-key", 1, 1, sr.Schema{Schema: `{"type":"record","name":"k","fields":[{"name":"sysId","type":"string"}]}`})
	r.registry.SeedSchema("in-value", 1, 2, sr.Schema{Schema: `{"type":"record","name":"v","fields":[{"name":"short_description","type":["null","string"]}]}`})
	const key, value = "\x00\x00\x00\x00\x01\x40", "\x00\x00\x00\x00\x02\x02\x0e"
	r.produce("in", migrateRecord(map[string]string{"": "plain text"}[keyFormat], value+"created"),
		migrateRecord(key+kept, value+"updated"), migrateRecord(key+gone, ""))
	r.run(r.confluent("ServiceNowSink", migrateConfig{
		"topics": "in", "servicenow.table": "incident", "input.data.format": "AVRO", "input.key.format": keyFormat,
		"consumer.override.group.id": "connect-lcc-abc123", "reporter.error.topic.name": "",
	}), migrateWithoutLogin("input.kafka_franz", "output_resources.0.kafka_franz", "output_resources.1.kafka_franz")...)

	r.records("success-lcc-abc123", 3)
	assert.ElementsMatch(t, []string{"created", "updated"}, r.descriptions("incident"))
}

func TestAMigratedSnowSinkKeepsItsHeadersIdsAndReports(t *testing.T) {
	r := newMigrateRig(t)
	byKey, byValue := r.instance.Insert("incident", nil), r.instance.Insert("incident", nil)
	gone := r.instance.Insert("incident", nil)
	const table, operation = "snow.table", `it's "${HOME}"`
	r.produce("in",
		migrateRecord(" "+strings.ToUpper(byKey), `{"title":"by key","internal":"x"}`, table, "incident"),
		migrateRecord("", `{"title":"by value","sys_id":"`+byValue+`"}`, table, "incident", operation, "Update"),
		migrateRecord("", `{"title":"ignored"}`, table, "incident", operation, "delete", "snow.sys_id", gone),
		migrateRecord("", `{"title":"created"}`, table, "change_request"),
		migrateRecord(byKey, `{"title":"two ids","sys_id":"`+byValue+`"}`, table, "incident"),
		migrateRecord("", `{"title":"not allowed"}`, table, "sys_user"),
		migrateRecord(strings.Repeat("1", 32), `{"title":"no such record"}`, table, "incident"))
	r.run(r.snow(migrateConfig{
		"topics": "in", "snow.sink.routing.mode": "header", "snow.sink.table.allowlist": "incident,change_request",
		"snow.sink.operation.header": operation, "snow.sink.field.rename": "title:short_description", "snow.sink.field.denylist": "internal",
		"snow.sink.reporter.success.topic": "ok", "snow.sink.reporter.error.topic": "refused", "snow.sink.reporter.bootstrap.servers": r.broker.Seeds(),
		"behavior.on.api.errors": "log",
	}))

	type report struct {
		Operation, Classification string
		Source                    struct{ Offset int }
	}
	outcomes := map[int]string{}
	for _, record := range slices.Concat(r.records("ok", 4), r.records("refused", 3)) {
		got, headers := migrateDecode[report](t, record.Value), migrateHeaders(record)
		assert.Equal(t, []string{"in", got.Operation, got.Classification}, []string{headers["snow.source.topic"], headers["snow.operation"], headers["snow.classification"]})
		if outcomes[got.Source.Offset] = got.Classification; got.Classification == "" {
			outcomes[got.Source.Offset] = got.Operation
		}
	}
	assert.Equal(t, map[int]string{0: "PATCH", 1: "PATCH", 2: "DELETE", 3: "CREATE", 4: "RECORD_ERROR", 5: "RECORD_ERROR", 6: "NOT_FOUND"}, outcomes)
	assert.ElementsMatch(t, []string{"by key", "by value"}, r.descriptions("incident"))
	assert.Equal(t, []string{"created"}, r.descriptions("change_request"))
}

func TestAMigratedSnowSinkRoutesByTopicAndFindsByCorrelation(t *testing.T) {
	r := newMigrateRig(t)
	r.instance.Insert("incident", fake.Row{"correlation_id": "alert-1"})
	r.produce("sn.alerts",
		migrateRecord("", "not JSON"),
		migrateRecord("", `{"correlation_id":"alert-1","short_description":"patched","extra":1}`),
		migrateRecord("", `{"correlation_id":"alert-2","short_description":"created"}`))
	r.run(r.snow(migrateConfig{
		"topics.regex": `sn\..*`, "snow.sink.routing.mode": "topic_map", "snow.sink.topic.sn.alerts.table": "incident",
		"snow.sink.create.ambiguous.behavior": "correlation_lookup", "snow.sink.correlation.field": "correlation_id",
		"snow.sink.field.allowlist": "correlation_id,short_description", "snow.sink.reporter.success.topic": "ok", "behavior.on.api.errors": "ignore",
	}))

	r.records("ok", 2)
	assert.ElementsMatch(t, []string{"patched", "created"}, r.descriptions("incident"))
}
