package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/snconnect/snconnect/tests/harness"
)

// schemasFailingRegistry answers every request with the status, until that is set to 0.
func schemasFailingRegistry(t *testing.T, status int32) (url string, current *atomic.Int32) {
	t.Helper()
	registry := srfake.New()
	t.Cleanup(registry.Close)
	current = new(atomic.Int32)
	current.Store(status)
	registry.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		status := current.Load()
		if status != 0 {
			// As a proxy's debugging page might.
			user, password, _ := r.BasicAuth()
			http.Error(w, user+":"+password, int(status))
		}
		return status != 0
	})
	return registry.URL(), current
}

// schemasCopier has no reject_errored, so a message that the encoder let go would reach the topic.
func schemasCopier(broker harness.Broker, registry, from, to string) string {
	return fmt.Sprintf(`
input:
  kafka_franz: { seed_brokers: [%q], topics: [%s], consumer_group: copier }
pipeline:
  processors:
    - mapping: 'meta schema = {"type": "OBJECT", "name": "row", "children": [{"type": "STRING", "name": "a"}]}'
    - schema_registry_encode:
        url: %q
        subject: rows
        schema_metadata: schema
        basic_auth: { enabled: true, username: app, password: hunter2 }
output:
  kafka_franz: { seed_brokers: [%[1]q], topic: %[4]s }
logger: { level: trace }
shutdown_timeout: 4s
`, broker.Seeds(), from, registry, to)
}

func TestStoppingDuringARegistryOutageNeitherLeaksNorLosesARow(t *testing.T) {
	t.Parallel()
	broker := harness.FakeKafka(t)
	from, to := broker.NewTopic(t, 1), broker.NewTopic(t, 1)
	broker.Produce(t, from, kgo.StringRecord(`{"a":"x"}`))
	registry, status := schemasFailingRegistry(t, http.StatusServiceUnavailable)
	pipeline := schemasCopier(broker.Broker, registry, from, to)

	stopped := harness.StartPipeline(t, pipeline, nil)
	stopped.WaitForLog("Messages are held")
	stopped.Terminate()
	require.Zero(t, broker.Count(t, to))
	require.NotContains(t, stopped.Output(), "hunter2")

	harness.StartPipeline(t, pipeline, nil).WaitForLog("Messages are held")
	status.Store(0)
	require.Equal(t, "\x00\x00\x00\x00\x01\x02x", string(broker.WaitForRecords(t, to, 1)[0].Value))
}

func TestAWrongRegistryPasswordEndsTheRunWithNothingWritten(t *testing.T) {
	t.Parallel()
	broker := harness.FakeKafka(t)
	from, to := broker.NewTopic(t, 1), broker.NewTopic(t, 1)
	broker.Produce(t, from, kgo.StringRecord(`{"a":"x"}`))
	registry, _ := schemasFailingRegistry(t, http.StatusUnauthorized)

	process := harness.StartPipeline(t, schemasCopier(broker.Broker, registry, from, to), nil)
	require.NotZero(t, process.Wait())
	require.Contains(t, process.Output(), "check basic_auth")
	require.NotContains(t, process.Output(), "hunter2")
	require.Zero(t, broker.Count(t, to))
}
