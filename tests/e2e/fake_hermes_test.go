package e2e

import (
	"net/http"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

// fakeHermesCommand is `snconnect fake --hermes`.
type fakeHermesCommand struct {
	t      *testing.T
	dir    string
	url    string
	broker harness.Broker
}

func startFakeHermesCommand(t *testing.T, name string) fakeHermesCommand {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), name)
	env := harness.StartFakeCommand(t, "--rows", "0", "--churn", "0", "--kafka", "127.0.0.1:0", "--hermes", dir)
	return fakeHermesCommand{t, dir, env["SERVICENOW_URL"], harness.Broker{Addrs: []string{env["KAFKA_BROKERS"]}}}
}

func (f fakeHermesCommand) steer(path string) {
	resp, err := http.Post(f.url+"/fake/hermes/"+path, "", nil)
	require.NoError(f.t, err)
	require.NoError(f.t, resp.Body.Close())
	require.Equal(f.t, http.StatusOK, resp.StatusCode)
}

func (f fakeHermesCommand) roundTrip(p *harness.Process, key string) {
	f.broker.Produce(f.t, "to-servicenow", &kgo.Record{Key: []byte(key), Value: []byte("hello")})
	p.WaitUntil(key+" to come back", func() bool { return harness.LatestByKey(f.broker.ReadAll(f.t, "from-servicenow"))[key] == "hello" })
}

func TestTheFakesReplicationFileRunsUneditedThroughAFailoverAndBack(t *testing.T) {
	f := startFakeHermesCommand(t, "it's #1: ${é}")
	file := filepath.Join(f.dir, "replications.yaml")
	require.Contains(t, harness.MustRun(t, harness.Command{Args: []string{"check", file}}), "0 warnings, 0 failed")
	p := harness.StartReplications(t, file, nil)
	f.roundTrip(p, "before")
	f.steer("stop?cluster=1")
	f.steer("failover")
	f.roundTrip(p, "through cluster 2")
	f.steer("start?cluster=1")
	f.steer("failover")
	f.roundTrip(p, "back")
}

func TestTheFakesEnvFileLeadsThePlainPipelinesTheSameWay(t *testing.T) {
	f := startFakeHermesCommand(t, "it's #1: é")
	start := func(name string) *harness.Process {
		return harness.StartPipelineFile(t, harness.RepoPath(t, "config", name), nil, "--env-file", filepath.Join(f.dir, "hermes.env"))
	}
	start("kafka-to-hermes.yaml")
	f.roundTrip(start("hermes-to-kafka.yaml"), "plain")
}
