package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kversion"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/tests/harness"
)

const gatewayRemedy = "set max_protocol_version"

func TestALaggingGatewayIsNamedAsALikelyCause(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{GatewaySpeaks: kversion.V2_8_0()})
	r.createOnHermes()
	r.createOnKafka()
	r.write(0, 0, 10)
	reader, writer := r.fromHermes(), r.toHermes()
	assert.Contains(t, checkLines(t, 1, harness.RepoPath(t, "config", "hermes-to-kafka.yaml"), r.env), gatewayRemedy)
	reader.WaitForLog(gatewayRemedy)
	writer.WaitForLog(gatewayRemedy)
}

func TestALaggingGatewayThatCutsOffOnlyWritesIsNamedToo(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{GatewaySpeaks: kversion.V4_0_0()})
	r.createOnHermes()
	r.createOnKafka()
	r.write(0, 0, 10)
	r.toHermes().WaitForLog(gatewayRemedy)
}

func TestTheVersionCapGetsEveryClientThroughALaggingGateway(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{GatewaySpeaks: kversion.V2_8_0()})
	r.createOnHermes()
	r.createOnKafka()
	file := harness.WriteFile(t, "replications.yaml", `
hermes:
  instance: acme
  host: ${HERMES_HOST}
  max_protocol_version: 2.8
  ports: ${HERMES_PORTS}
  cluster_1: {ports: '${HERMES_PORTS_1}'}
  cluster_2: {ports: '${HERMES_PORTS_2}'}
  keystore: {path: '${HERMES_KEYSTORE}', password: '${HERMES_PASSWORD}'}
  truststore: {path: '${HERMES_TRUSTSTORE}'}
clusters:
  - name: prod
    seed_brokers: ['${KAFKA_BROKERS}']
    replications:
      - {direction: to_servicenow, topic: events, servicenow_topic: events}
      - {direction: from_servicenow, topic: events, servicenow_topic: events}
`)
	checkLines(t, 0, file, r.env)
	onHermes, onKafka := r.write(2, 0, 40), r.write(0, 40, 80)
	p := harness.StartReplications(t, file, r.env)
	r.awaitOnKafka(p, onHermes)
	r.awaitOnHermes(p, onKafka)
	harness.MustRun(t, harness.Command{Args: []string{"verify", file}, Env: r.env})
	assert.Empty(t, r.Refusals())
}
