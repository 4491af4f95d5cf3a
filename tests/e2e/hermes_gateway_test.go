package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func TestTheVersionCapGetsEveryClientThroughALaggingGateway(t *testing.T) {
	r := newHermesRig(t, fakehermes.Options{GatewaySpeaks: kversion.V2_8_0()})
	r.createOnHermes()
	r.createOnKafka()
	capped := func(name string) string {
		shipped, err := os.ReadFile(harness.RepoPath(t, "config", name))
		require.NoError(t, err)
		const component = "  servicenow_hermes:\n"
		path := harness.WriteFile(t, name, strings.Replace(string(shipped), component, component+"    max_protocol_version: 2.8\n", 1))
		checkLines(t, 0, path, r.env)
		return path
	}
	onHermes, onKafka := r.write(2, 0, 40), r.write(0, 40, 80)
	reader := harness.StartPipelineFile(t, capped("hermes-to-kafka.yaml"), r.env)
	writer := harness.StartPipelineFile(t, capped("kafka-to-hermes.yaml"), r.env)
	r.awaitOnKafka(reader, onHermes)
	r.awaitOnHermes(writer, onKafka)
	assert.Empty(t, r.Refusals())
}
