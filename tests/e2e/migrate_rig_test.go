package e2e

import (
	"encoding/json"
	"maps"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const (
	migrateJSON = "org.apache.kafka.connect.json.JsonConverter"
	migrateAvro = "io.confluent.connect.avro.AvroConverter"
)

type migrateConfig map[string]string

// migrateRig is an instance, a broker and a registry for a migrated pipeline to run against.
type migrateRig struct {
	*testing.T
	instance *fake.Instance
	url      string
	broker   harness.FakeBroker
	registry *srfake.Registry
	pipeline string
	process  *harness.Process
}

func newMigrateRig(t *testing.T) *migrateRig {
	t.Parallel()
	r := &migrateRig{T: t, instance: fake.New(fake.Options{}), broker: harness.FakeKafka(t), registry: srfake.New()}
	server := r.instance.Serve()
	t.Cleanup(server.Close)
	t.Cleanup(r.registry.Close)
	r.url = server.URL
	return r
}

// migrated returns the pipeline for a config that must migrate without a TO DO.
func migrated(t *testing.T, config migrateConfig, flags ...string) string {
	document, err := json.Marshal(map[string]migrateConfig{"config": config})
	require.NoError(t, err)
	return harness.MustRun(t, harness.Command{Args: append([]string{"migrate", "-"}, flags...), Stdin: string(document)})
}

func (r *migrateRig) env() harness.Env {
	return harness.Env{
		"SERVICENOW_PASSWORD": fake.Password, "SERVICENOW_CLIENT_SECRET": fake.ClientSecret, "KAFKA_BROKERS": r.broker.Seeds(),
		"KAFKA_USERNAME": "key", "KAFKA_PASSWORD": "secret",
		"SCHEMA_REGISTRY_URL": r.registry.URL(), "SCHEMA_REGISTRY_USERNAME": "key", "SCHEMA_REGISTRY_PASSWORD": "secret",
	}
}

// confluent and snow add the keys that lead each product to the rig's instance.
func (r *migrateRig) confluent(class string, config migrateConfig) migrateConfig {
	maps.Copy(config, migrateConfig{
		"name": "old", "connector.class": class, "servicenow.url": r.url, "servicenow.user": fake.Username, "servicenow.password": "left out",
	})
	return config
}

func (r *migrateRig) snow(config migrateConfig) migrateConfig {
	maps.Copy(config, migrateConfig{"name": "old", "snow.url": r.url, "snow.auth.username": fake.Username, "snow.auth.password": "left out"})
	return config
}

// run migrates and starts a config. `snconnect run` lints first.
func (r *migrateRig) run(config migrateConfig, flags ...string) {
	r.pipeline = migrated(r.T, config)
	r.process = harness.StartPipeline(r.T, r.pipeline, r.env(), flags...)
}

// passes requires that check or verify is content with the pipeline.
func (r *migrateRig) passes(command string) {
	harness.MustRun(r.T, harness.Command{Args: []string{command, harness.WriteFile(r.T, "pipeline.yaml", r.pipeline)}, Env: r.env()})
}

// migrateWithoutLogin takes Confluent Cloud's TLS and SASL off the Kafka clients at these paths.
func migrateWithoutLogin(paths ...string) (flags []string) {
	for _, path := range paths {
		flags = append(flags, "--set", path+".tls.enabled=false", "--set", path+".sasl.0.mechanism=none")
	}
	return flags
}

func (r *migrateRig) records(topic string, n int) []*kgo.Record {
	r.process.WaitUntil("records in "+topic, func() bool { return r.broker.Count(r.T, topic) >= n })
	records := r.broker.ReadAll(r.T, topic)
	require.Len(r, records, n, topic)
	return records
}

func migrateHeaders(record *kgo.Record) map[string]string {
	headers := map[string]string{}
	for _, h := range record.Headers {
		headers[h.Key] = string(h.Value)
	}
	return headers
}

func migrateDecode[T any](t testing.TB, data []byte) (value T) {
	require.NoError(t, json.Unmarshal(data, &value), string(data))
	return value
}
