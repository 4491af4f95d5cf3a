package released

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/snconnect/snconnect/internal/fake"
	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/tests/harness"
)

var (
	metricType   = regexp.MustCompile(`(?m)^# TYPE ((?:servicenow|kafka)_\w+) (\w+)$`)
	metricSeries = regexp.MustCompile(`(?m)^((?:servicenow|kafka)_\w+)\{(.*)\} \S+$`)
	metricLabel  = regexp.MustCompile(`(\w+)="([^"]*)"`)
	// The values of these labels differ from run to run.
	varyingLabels = []string{"host", "status", "reason"}

	shownMessage = regexp.MustCompile(`(?m)^shown (\{.*\})\n`)
)

// showing returns a processor that turns a message into a line for addMessages. body is a Bloblang query.
func showing(name, body string) string {
	return fmt.Sprintf(`{mapping: 'root = "shown " + {"name": "%s", "metadata": metadata(), "body": %s}.string()'}`, name, body)
}

// addJSON adds the path and type of everything in a decoded value, leaving out what is inside the keys named opaque.
func (f facts) addJSON(path string, value any, opaque ...string) {
	switch value := value.(type) {
	case map[string]any:
		f.add(path, "object")
		for key, member := range value {
			if slices.Contains(opaque, key) {
				f.add(path+"."+key, "present")
			} else {
				f.addJSON(path+"."+key, member, opaque...)
			}
		}
	case []any:
		f.add(path, "array")
		for _, element := range value {
			f.addJSON(path+"[]", element, opaque...)
		}
	case float64:
		f.add(path, "number")
	case nil:
		f.add(path, "null")
	default:
		f.add(path, "%T", value)
	}
}

func (f facts) addMessages(t *testing.T, stdout string) {
	for _, line := range shownMessage.FindAllStringSubmatch(stdout, -1) {
		var message struct {
			Name           string
			Metadata, Body any
		}
		require.NoError(t, json.Unmarshal([]byte(line[1]), &message))
		f.addJSON(message.Name+" metadata", message.Metadata, "schema")
		if message.Body != nil {
			f.addJSON(message.Name+" body", message.Body, "request_body", "metadata")
		}
	}
}

func (f facts) addMetrics(page string) {
	for _, metric := range metricType.FindAllStringSubmatch(page, -1) {
		f.add("metric "+metric[1], "%s", metric[2])
	}
	for _, series := range metricSeries.FindAllStringSubmatch(page, -1) {
		for _, label := range metricLabel.FindAllStringSubmatch(series[2], -1) {
			switch name := label[1]; {
			case name == "label" || name == "path": // The engine's.
			case slices.Contains(varyingLabels, name):
				f.add("metric "+series[1], "label %s", name)
			default:
				f.add("metric "+series[1], "label %s=%s", name, label[2])
			}
		}
	}
}

// awaitShown checks the messages that a pipeline shows, and its metrics.
func awaitShown(t *testing.T, name string, p *harness.Process) {
	t.Helper()
	awaitKept(t, name, func(today facts) {
		require.True(t, p.Running(), "the pipeline has exited")
		_, page := p.Get("/metrics")
		today.addMetrics(page)
		today.addMessages(t, p.Stdout())
	})
}

// serveInstance returns a fake instance, and the variables that lead a pipeline to it.
func serveInstance(t *testing.T) (*fake.Instance, harness.Env) {
	instance := fake.New(fake.Options{Seed: 1})
	server := instance.Serve()
	t.Cleanup(server.Close)
	return instance, harness.Env{
		"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password,
	}
}

func TestReadingATable(t *testing.T) {
	t.Parallel()
	instance, env := serveInstance(t)
	ids := instance.Seed("incident", fake.Seeding{Rows: 2})
	registry := srfake.New()
	t.Cleanup(registry.Close)
	identity := pki.NewCA("root").Client("kafka")

	p := harness.StartPipeline(t, fmt.Sprintf(`
input:
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
    tls: {keystore: {pem: %q, key_pem: %q}}
    tables: [{name: incident, alias: tickets, deletes: tombstone}]
    schema_mode: typed
    poll_interval: 200ms
    checkpoint_cache: cursors
pipeline:
  processors:
    - schema_registry_encode: {url: %[3]q, subject: tickets, schema_metadata: schema, format: avro}
    - schema_registry_decode: {url: %[3]q}
    - %s
output: {stdout: {}}
cache_resources: [{label: cursors, memory: {}}]
`, identity.CertPEM(), identity.KeyPEM(), registry.URL(),
		showing(`" + @operation + "`, "null")), env)
	p.WaitUntil("the backfill", func() bool { return strings.Count(p.Stdout(), "shown ") >= len(ids) })
	instance.Insert("incident", fake.Row{"short_description": "Disk full"})
	instance.Update("incident", ids[0], fake.Row{"state": "2"})
	instance.Delete("incident", ids[1])
	awaitShown(t, "reading.txt", p)
}

func TestWritingFromKafka(t *testing.T) {
	t.Parallel()
	instance, env := serveInstance(t)
	instance.SetAccess("incident", func(a *fake.Access) {
		a.MandatoryFields, a.ProtectedFields = []string{"short_description"}, []string{"description"}
	})
	broker := harness.FakeKafka(t)
	env["KAFKA_BROKERS"] = broker.Seeds()
	broker.CreateTopic(t, "in", 1)
	broker.Produce(t, "in",
		kgo.KeyStringRecord("taken", `{"short_description": "Disk full", "description": "dropped"}`),
		kgo.KeyStringRecord("refused", `{"state": "2"}`),
		kgo.KeyStringRecord("not text", "\xff"),
	)

	p := harness.StartPipeline(t, fmt.Sprintf(`
input:
  kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topics: [in], consumer_group: g, topic_lag_refresh_period: 200ms}
output:
  broker:
    outputs:
      - {stdout: {}, processors: [%s]}
      - servicenow_table:
          url: '${SERVICENOW_URL}'
          auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
          table: incident
          report_request_body: true
          success_output: successes
          error_output: failures
output_resources:
  - {label: successes, stdout: {}, processors: [%s]}
  - {label: failures, stdout: {}, processors: [%s]}
`, showing("kafka_franz", "null"), showing("success_output", "this"), showing("error_output", "this")), env)
	p.WaitReady()
	awaitShown(t, "writing.txt", p)
}

// serveHermes returns a fake Hermes with one record in the topic events, and the variables that lead a pipeline to it.
func serveHermes(t *testing.T) (*fakehermes.Hermes, harness.Env) {
	hermes, err := fakehermes.Start(fakehermes.Options{})
	require.NoError(t, err)
	t.Cleanup(hermes.Close)
	require.NoError(t, hermes.CreateTopic("events", 1))
	require.NoError(t, hermes.CreateTopic("copies", 1))
	cluster := harness.Broker{Addrs: hermes.Cluster(1).ListenAddrs()}
	cluster.Produce(t, fakehermes.Prefix+"events", kgo.KeyStringRecord("key", "value"))
	env, err := hermes.Env(t.TempDir())
	require.NoError(t, err)
	return hermes, env
}

func TestCopyingThroughHermes(t *testing.T) {
	t.Parallel()
	_, env := serveHermes(t)
	p := harness.StartPipeline(t, fmt.Sprintf(`
input:
  servicenow_hermes:
    instance: '${HERMES_INSTANCE}'
    host: '${HERMES_HOST}'
    keystore: &keystore {path: '${HERMES_KEYSTORE}', password: '${HERMES_PASSWORD}'}
    truststore: &truststore {path: '${HERMES_TRUSTSTORE}'}
    cluster_1: {ports: '${HERMES_PORTS_1}'}
    cluster_2: {ports: '${HERMES_PORTS_2}'}
    topics: [events, absent] # The absent one brings out the metrics of errors.
    consumer_group: g
output:
  broker:
    outputs:
      - {stdout: {}, processors: [%s]}
      - servicenow_hermes:
          instance: '${HERMES_INSTANCE}'
          host: '${HERMES_HOST}'
          keystore: *keystore
          truststore: *truststore
          ports: '${HERMES_PORTS}'
          topic: copies
`, showing("servicenow_hermes", "null")), env)
	p.WaitForLog("shown ")
	awaitShown(t, "hermes.txt", p)
}
