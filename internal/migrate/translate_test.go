package migrate

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
)

const (
	reader  = "input.servicenow_table."
	first   = reader + "tables.0."
	second  = reader + "tables.1."
	writing = "output.servicenow_table."
	rowsTo  = "output.fallback.0.kafka_franz."
)

func TestEveryKeyOfEverySampleIsMappedOrDropped(t *testing.T) {
	for _, name := range sampleNames(t) {
		done, err := Translate(sampleBytes(t, name), testOptions)
		require.NoError(t, err, name)
		assert.False(t, done.Flagged, done.Summary)
		for key := range sample(t, name, nil) {
			assert.Contains(t, []string{"mapped", "dropped"}, done.fate(key), "%s: %s", name, key)
		}
	}
}

func TestSettingsAndImplicitDefaultsReachThePipeline(t *testing.T) {
	for name, c := range map[string]struct {
		sample        string
		changes, want config
	}{
		"platform source": {"platform-source.json", nil, config{
			reader + "url": "https://acme.service-now.com", reader + "schema_mode": "strings", reader + "timeout": "40s",
			reader + "retry.max_attempts": "6", reader + "tls.truststore.path": "/etc/sn/ca.p12",
			first + "cursor_field": "inc_sys_updated_on", first + "id_field": "inc_sys_id", first + "start_from": "2026-01-31T00:00:00Z",
			first + "page_size": "2000", first + "poll_interval": "5s",
			"output.fallback.0.reject_errored.kafka_franz.create_topics.partitions": "6",
		}},
		"legacy defaults": {"cloud-source.json", config{"output.data.format": "JSON"}, config{
			first + "start_from": "2026-03-04T00:00:00Z", first + "page_size": "10000", first + "poll_interval": "30s",
			first + "exclude_reference_link": "false", reader + "retry.max_attempts": "4", reader + "timeout": "70s",
			rowsTo + "tls.enabled": "true", rowsTo + "sasl.0.mechanism": "PLAIN", rowsTo + "topic": "changes",
		}},
		"a fixed schema in a context": {"cloud-source.json", config{"auto.register.schemas": "false", "schema.context.name": "eu"}, config{
			"pipeline.processors.0.schema_registry_encode.subject":         ":.eu:changes-value",
			"pipeline.processors.0.schema_registry_encode.schema_metadata": unset,
		}},
		"source V2": {"source-v2.json", nil, config{
			reader + "auth.grant": "client_credentials", reader + "auth.scope": unset, reader + "auth.password": unset,
			first + "start_from": "beginning", first + "exclude_reference_link": "false", first + "page_size": "5000",
			first + "poll_interval": "2s", first + "query_no_domain": unset, first + "on_bad_row": "skip",
			second + "alias": "incident-2", second + "page_size": "10000", second + "query_no_domain": "true", second + "query": "priority=1",
			second + "fields": "number,priority", second + "poll_interval": "2500ms", reader + "tables.2": unset,
			rowsTo + "topic_map.incident": "tables.incidents", rowsTo + "topic_map.incident-2": "urgent",
		}},
		"paging terms leave the filter": {"source-v2.json", config{"table2.pagination.query": "active=true^sys_updated_on>${offset}^ORDERBYsys_id"},
			config{second + "query": "active=true"}},
		"per-table settings override": {"snow-source.properties", nil, config{
			reader + "retry.max_attempts": "7", first + "page_size": "500", second + "page_size": "4000", second + "poll_interval": "3s",
			first + "types.priority": "integer", first + "types.state": "string", first + "query": "active=true^short_descriptionLIKEcafé",
		}},
		"a proxy's old default port": {"snow-source.properties", config{"snow.http.proxy.username": unset},
			config{reader + "proxy_url": "http://proxy.example.com:3128"}},
		"a config provider": {"snow-source.properties", config{"snow.url": "${file:/etc/sn:url}"}, config{reader + "url": "${SERVICENOW_URL}"}},
		"platform sink": {"platform-sink.json", nil, config{
			"input.kafka_franz.consumer_group": "connect-tickets", "input.kafka_franz.topics": "tickets,alerts",
			"output_resources.0.kafka_franz.topic": "tickets-done", "output_resources.0.kafka_franz.seed_brokers": "reports.example.com:9092",
		}},
		"cloud sink": {"cloud-sink.json", nil, config{
			"input.kafka_franz.consumer_group": "connect-lcc-abc123", "input.kafka_franz.checkpoint_limit": "200",
			"output_resources.0.kafka_franz.topic": "success-lcc-abc123", "output_resources.1.broker.outputs.0.kafka_franz.topic": "error-lcc-abc123",
		}},
		"reports turned off": {"cloud-sink.json", config{
			"reporter.result.topic.name": "", "reporter.error.topic.name": "", "behavior.on.error": "fail", "errors.deadletterqueue.topic.name": "",
		},
			config{"output_resources": unset, writing + "error_output": unset}},
		"sink policies": {"snow-sink.properties", nil, config{
			"input.kafka_franz.regexp_topics_include": `^(?:sn\..*)$`, writing + "allowed_tables": "change_request,incident",
			writing + "max_concurrent_requests": "4", writing + "on_unknown_field": "send", writing + "on_null": "clear",
			writing + "on_nested": "flatten", writing + "on_not_found": "create", writing + "correlation_field": "correlation_id",
		}},
		"from the second Hermes cluster": {"replicator-from-hermes.json", config{
			"src.kafka.bootstrap.servers": "acme.example.com:4200,acme.example.com:4201", "src.consumer.group.id": "snc.acme.r-4200",
		}, config{
			"input.servicenow_hermes.host": "acme.example.com", "input.servicenow_hermes.cluster_2.ports": "4200,4201",
			"input.servicenow_hermes.cluster_1.consumer_group": "snc.acme.r-4100", "input.servicenow_hermes.cluster_2.consumer_group": "snc.acme.r-4200",
			"output.kafka_franz.topic": "hermes.${! @kafka_topic }", "output.kafka_franz.partitioner": "manual",
		}},
		"JKS on both sides": {"replicator-to-hermes.json", config{
			"src.kafka.ssl.truststore.location": "/etc/ca.jks", "src.kafka.ssl.keystore.location": "/etc/app.jks",
			"src.kafka.ssl.keystore.password": "a", "src.kafka.ssl.key.password": "a",
			"producer.override.ssl.keystore.type": "JKS", "producer.override.ssl.keystore.location": "/etc/hermes.jks",
			"producer.override.ssl.keystore.password": "b", "producer.override.ssl.key.password": "c",
		}, config{
			"input.kafka_franz.truststore.path": "/etc/ca.jks", "input.kafka_franz.keystore.path": "/etc/app.jks",
			"input.kafka_franz.keystore.password": "${KAFKA_KEYSTORE_PASSWORD}", "input.kafka_franz.keystore.key_password": unset,
			"output.servicenow_hermes.keystore.password":     "${HERMES_KEYSTORE_PASSWORD}",
			"output.servicenow_hermes.keystore.key_password": "${HERMES_KEYSTORE_KEY_PASSWORD}",
		}},
		"to Hermes, where the overrides say": {"replicator-to-hermes.json", config{"producer.override.bootstrap.servers": "acme.service-now.com:4010"}, config{
			"input.kafka_franz.consumer_group": "to-hermes", "input.kafka_franz.tls.root_cas_file": unset,
			"output.servicenow_hermes.ports": "4010", "output.servicenow_hermes.preserve_partitions": "false",
			"output.servicenow_hermes.keystore.path": "/etc/hermes/client.pem", "output.servicenow_hermes.create_topics.enabled": "false",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			done := sample(t, c.sample, c.changes).migrate(t)
			for path, want := range c.want {
				assert.Equal(t, want, done.at(t, path), path)
			}
		})
	}
}

func TestWhatCannotBeCarriedOverIsFlagged(t *testing.T) {
	for name, changes := range map[string]config{
		"platform-source.json": {
			"transforms": "mask", "predicates.p.type": "x", "made.up": "", "servicenow.since": "01/02/2026", "batch.max.rows": "lots",
			"servicenow.ssl.keystore.path": "/etc/client.jceks", "exactly.once.support": "required", "value.converter": "com.example.Converter",
			"producer.override.interceptor.classes": "com.example.Tracer", "kafka.topic": "two words", "connector.class": "com.example.SourceConnector",
		},
		"cloud-source.json": {"csfle.enabled": "true", "value.subject.name.strategy": "RecordNameStrategy", "output.key.format": "PROTOBUF"},
		"source-v2.json": {
			"oauth2.token.property": "id_token", "oauth2.client.headers": "Authorization:b", "oauth2.jwt.enabled": "true",
			"table2.pagination.query": "ORDERBYnumber",
			"table1.pagination.query": "active = true", "table2.pagination.query.field": "number", "table1.name": "${file:/t:name}", "table1.colour": "red",
		},
		"snow-source.properties": {"snow.source.typed.fields": "cost:decimal(2)", "snow.source.schema.evolution": "backward", "snow.tls.truststore.type": "BKS"},
		"snow-sink.properties":   {"snow.sink.nested.flatten.delimiter": ".", "snow.sink.field.allowlist": "sys_created_on", "topics.regex": "(?!a).*"},
		"replicator-to-hermes.json": {
			"topic.config.sync": "true", "value.converter": "io.confluent.connect.avro.AvroConverter", "src.kafka.sasl.mechanism": "GSSAPI",
			"src.kafka.ssl.truststore.location": "/etc/ca.jceks", "offset.translator.tasks.max": "2", "producer.override.compression.type": "zstd",
		},
	} {
		for key, value := range changes {
			done := sample(t, name, config{key: value}).migrate(t)
			assert.True(t, done.Flagged, "%s: %s", name, key)
			assert.Equal(t, "FLAGGED", done.fate(key), "%s: %s", name, key)
			assert.Contains(t, done.Summary, "TO DO  "+key)
		}
	}
}

func TestSkippingRecordsWithoutATraceIsFlagged(t *testing.T) {
	done := sample(t, "platform-sink.json", config{"errors.tolerance": "all", "errors.deadletterqueue.topic.name": unset}).migrate(t)
	assert.Equal(t, "FLAGGED", done.fate("errors.tolerance"))
}

func TestSkippingWhatStoppedTheOldSinkIsNoted(t *testing.T) {
	notes := func(name string, changes config) string {
		return strings.Join(strings.Fields(sample(t, name, changes).migrate(t).Summary), " ")
	}
	strict := config{"errors.tolerance": "none", "errors.deadletterqueue.topic.name": ""}
	assert.Contains(t, notes("cloud-sink.json", strict), "cannot be decoded stopped the old task")
	assert.NotContains(t, notes("cloud-sink.json", strict), "No topic keeps it")
	strict["reporter.error.topic.name"] = ""
	assert.Contains(t, notes("cloud-sink.json", strict), "No topic keeps it")
	assert.Contains(t, notes("platform-sink.json", config{"errors.tolerance": "all"}), "although behavior.on.error is fail")
}

func TestConnectorsWithDifferentNamesKeepDifferentCheckpoints(t *testing.T) {
	key := func(name string) string {
		return sample(t, "platform-source.json", config{"name": name}).migrate(t).at(t, reader+"checkpoint_key")
	}
	assert.Equal(t, "incidents.eu", key("incidents.eu"))
	assert.NotEqual(t, key("障害"), key("変更"))
	assert.Equal(t, key("caf\u00e9"), key("cafe\u0301"))
	assert.Regexp(t, `^[\w.-]+$`, key("../a b"))
}

func TestASinkWhoseGroupIsInDoubtIsFlagged(t *testing.T) {
	nameless := sample(t, "platform-sink.json", config{"name": unset, "reporter.result.topic.name": "done"}).migrate(t)
	assert.True(t, nameless.Flagged)
	assert.Equal(t, "${KAFKA_GROUP}", nameless.at(t, "input.kafka_franz.consumer_group"))

	hosted := sample(t, "cloud-sink.json", config{"consumer.override.group.id": unset}).migrate(t)
	assert.Equal(t, "FLAGGED", hosted.fate("name"))
	assert.Equal(t, "connect-requests", hosted.at(t, "input.kafka_franz.consumer_group"))
}

func TestStartFromMovesEveryTableButNoSink(t *testing.T) {
	opts := testOptions
	opts.Start = &capture.Start{At: time.Date(2026, 2, 1, 8, 30, 0, 0, time.UTC)}
	migrated := func(name string) Result {
		done, err := Translate(sampleBytes(t, name), opts)
		require.NoError(t, err)
		return done
	}
	source := migrated("source-v2.json")
	assert.Equal(t, "2026-02-01T08:30:00Z", source.at(t, first+"start_from"))
	assert.Equal(t, "2026-02-01T08:30:00Z", source.at(t, second+"start_from"))
	assert.Equal(t, "dropped", source.fate("table2.start.timestamp"))
	assert.Contains(t, migrated("platform-sink.json").Summary, "--start-from was not used")
}

func TestAConfigThatLacksAnEssentialNamesIt(t *testing.T) {
	for name, keys := range map[string][]string{
		"platform-source.json":      {"servicenow.url", "servicenow.table", "kafka.topic"},
		"source-v2.json":            {"table2.topic"},
		"snow-source.properties":    {"snow.tables", "snow.table.chg.name"},
		"snow-sink.properties":      {"topics.regex", "snow.sink.correlation.field"},
		"replicator-to-hermes.json": {"topic.whitelist", "src.kafka.bootstrap.servers"},
	} {
		for _, key := range keys {
			_, err := Translate(sample(t, name, config{key: unset}).json(t), testOptions)
			assert.ErrorContains(t, err, key)
		}
	}
}

func TestAPathInTheURLIsKeptWholeOrFlagged(t *testing.T) {
	for _, path := range []string{"/x/prod", "/now/prod", "/csm", "/api/now-prod/v1", "/api/sn_gateway", "/servicenow/api"} {
		done := sample(t, "platform-source.json", config{"servicenow.url": "https://gw.example.com" + path + "/"}).migrate(t)
		assert.Equal(t, path, done.at(t, reader+"base_path"))
		assert.False(t, done.Flagged, path)
	}
	for _, address := range []string{"gw.example.com/itsm%20prod", "gw.example.com/itsm/api/now/table", "acme.service-now.com/sp"} {
		done := sample(t, "platform-source.json", config{"servicenow.url": "https://" + address}).migrate(t)
		assert.Equal(t, unset, done.at(t, reader+"base_path"), address)
		assert.Equal(t, "FLAGGED", done.fate("servicenow.url"), address)
	}
}
