//go:build integration

package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/tests/harness"
)

// An in-process broker takes any version of a request. Apache Kafka 4 takes none from before 2.1.
func TestReplicationsWorkOnARealBrokerUnderAVersionCap(t *testing.T) {
	t.Parallel()
	const records, partitions = 50, 2
	broker := harness.RealKafka(t)
	hermes, err := fakehermes.Start(fakehermes.Options{})
	require.NoError(t, err)
	t.Cleanup(hermes.Close)
	env, err := hermes.Env(t.TempDir())
	require.NoError(t, err)
	for _, release := range []string{"2.1", "2.8"} {
		t.Run(release, func(t *testing.T) {
			t.Parallel()
			source, destination := broker.NewTopic(t, partitions, "max.message.bytes=2000000"), harness.UniqueName(t)
			require.NoError(t, hermes.CreateTopic(source, partitions))
			broker.Produce(t, source, fakehermes.Samples(0, records, partitions)...)
			path := harness.WriteFile(t, "replications.yaml", fmt.Sprintf(`
hermes:
  instance: ${HERMES_INSTANCE}
  host: ${HERMES_HOST}
  ports: '${HERMES_PORTS}'
  cluster_1: {ports: '${HERMES_PORTS_1}'}
  cluster_2: {ports: '${HERMES_PORTS_2}'}
  keystore: {path: '${HERMES_KEYSTORE}', password: '${HERMES_PASSWORD}'}
  truststore: {path: '${HERMES_TRUSTSTORE}'}
clusters:
  - name: prod
    seed_brokers: ['%s']
    max_protocol_version: %s
    replications:
      - {direction: to_servicenow, topic: %s, servicenow_topic: %[3]s}
      - {direction: from_servicenow, servicenow_topic: %[3]s, topic: %s}
`, broker.Seeds(), release, source, destination))
			run := func(command string) string {
				return harness.MustRun(t, harness.Command{Args: []string{command, path}, Env: env})
			}

			run("check")
			p := harness.StartReplications(t, path, env)
			p.WaitForLog("Created topic " + destination)
			p.WaitUntil("the records", func() bool { return broker.Count(t, destination) >= records })
			assert.Zero(t, p.Terminate())
			assert.Contains(t, run("verify"), fmt.Sprintf("%s [prod]: %d records, %[2]d copied\n", destination, records))
		})
	}
}
