package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/tests/harness"
)

// replicateHead ends where the replications of the cluster prod begin.
const replicateHead = `hermes:
  instance: acme
  host: 127.0.0.1
  ports: ${HERMES_PORTS}
  cluster_1: {ports: '${HERMES_PORTS_1}'}
  cluster_2: {ports: '${HERMES_PORTS_2}'}
  keystore: {path: '${HERMES_KEYSTORE}', password: '${HERMES_PASSWORD}'}
  truststore: {path: '${HERMES_TRUSTSTORE}'}
  session_timeout: 6s
clusters:
  - name: prod
    seed_brokers: ['${KAFKA_BROKERS}']
    fetch_max_wait: 500ms
    heartbeat_interval: 500ms
    replications:
`

// replicateRig is a hermesRig with a replication file, which is behind a link as in a Kubernetes ConfigMap.
type replicateRig struct {
	*hermesRig
	dir, path string
}

func newReplicateRig(t *testing.T) *replicateRig {
	r := &replicateRig{hermesRig: newHermesRig(t, fakehermes.Options{SyncTopics: true}), dir: t.TempDir()}
	r.path = filepath.Join(r.dir, "replications.yaml")
	require.NoError(t, os.Symlink("..data/replications.yaml", r.path))
	return r
}

func replicateEntry(direction, topic, serviceNowTopic string, more ...string) string {
	fields := []string{"direction: " + direction + "_servicenow", "topic: " + topic, "servicenow_topic: " + serviceNowTopic}
	return "      - {" + strings.Join(append(fields, more...), ", ") + "}\n"
}

// save swaps the link, as Kubernetes does.
func (r *replicateRig) save(entries ...string) {
	version, err := os.MkdirTemp(r.dir, "..version")
	require.NoError(r.t, err)
	require.NoError(r.t, os.WriteFile(filepath.Join(version, "replications.yaml"), []byte(replicateHead+strings.Join(entries, "")), 0o600))
	require.NoError(r.t, os.Symlink(version, filepath.Join(r.dir, "..next")))
	require.NoError(r.t, os.Rename(filepath.Join(r.dir, "..next"), filepath.Join(r.dir, "..data")))
}

func (r *replicateRig) replicate() *harness.Process {
	return harness.StartReplications(r.t, r.path, r.env)
}

func (r *replicateRig) writeLocal(topic string, from, to int) []*kgo.Record {
	records := fakehermes.Samples(from, to, hermesPartitions)
	require.NoError(r.t, fakehermes.Write(r.t.Context(), r.kafka.Addrs, topic, records))
	return records
}

// awaitCopies waits until a topic holds the records unchanged, but for addedHeader, and none of them twice.
func (r *replicateRig) awaitCopies(b harness.Broker, topic, addedHeader string, logs ...[]*kgo.Record) {
	r.t.Helper()
	copies := b.WaitForRecords(r.t, topic, len(slices.Concat(logs...)))
	repeats, err := fakehermes.Compare(logs, copies, addedHeader)
	require.NoError(r.t, err)
	require.Zero(r.t, repeats, "records repeated in %s", topic)
}

func replicateReport(p *harness.Process) (report status.Report) {
	_, body := p.Get("/servicenow/status")
	_ = json.Unmarshal([]byte(body), &report) // It is empty until the process listens.
	return report
}

func replicateAwaitState(p *harness.Process, name string, states ...string) (found status.Replication) {
	p.WaitUntil(fmt.Sprint(name, " to be ", states), func() bool {
		for _, found = range replicateReport(p).Replications {
			if found.Name == name {
				return slices.Contains(states, found.State)
			}
		}
		return false
	})
	return found
}

// replicateAwaitRefusal takes "" for none.
func replicateAwaitRefusal(p *harness.Process, text string) {
	p.WaitUntil("the refusal "+text, func() bool {
		report := replicateReport(p)
		if text == "" {
			return report.Running && len(report.Failures) == 0
		}
		return len(report.Failures) == 1 && strings.Contains(report.Failures[0].Message, text)
	})
}
