package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/internal/verify/copies"
	"github.com/snconnect/snconnect/tests/harness"
)

// The two replications of the topic events, open for more fields. Their groups are named so that a test can commit for them.
const (
	copiesFrom     = "{direction: from_servicenow, servicenow_topic: events, topic: events, consumer_group: copier"
	copiesTo       = "{direction: to_servicenow, topic: events, servicenow_topic: events, consumer_group: copier"
	copiesFromName = "events [SN] -> events [prod]"
	copiesToName   = "events [prod] -> events [SN]"
)

// copiesRig has a replication file for check and verify. Tests do the copying themselves, so that they can get it wrong.
// Clusters are numbered as in hermesRig: 0 is the local one.
type copiesRig struct {
	*hermesRig
	path string
}

// newCopiesRig takes the replications of the cluster prod, each without its closing brace.
func newCopiesRig(t *testing.T, replications ...string) *copiesRig {
	r := &copiesRig{hermesRig: newHermesRig(t, fakehermes.Options{}), path: filepath.Join(t.TempDir(), "replications.yaml")}
	r.configure("", replications...)
	return r
}

func (r *copiesRig) configure(moreClusters string, replications ...string) {
	text := `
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
    seed_brokers: ['${KAFKA_BROKERS}']
    replications:
      - ` + strings.Join(replications, "}\n      - ") + "}\n" + moreClusters
	require.NoError(r.t, os.WriteFile(r.path, []byte(text), 0o600))
}

func (r *copiesRig) place(cluster int) (broker harness.Broker, topic string) {
	if cluster == 0 {
		return r.kafka.Broker, hermesTopic
	}
	return r.side(cluster), hermesFullTopic
}

// put stores a copy of each record.
func (r *copiesRig) put(cluster int, records ...*kgo.Record) {
	broker, topic := r.place(cluster)
	var fresh []*kgo.Record
	for _, from := range records {
		fresh = append(fresh,
			&kgo.Record{Partition: from.Partition, Key: from.Key, Value: from.Value, Headers: from.Headers, Timestamp: from.Timestamp})
	}
	broker.Produce(r.t, topic, fresh...)
}

func (r *copiesRig) group(cluster int) string {
	if cluster == 0 {
		return "copier"
	}
	return fakehermes.Prefix + "copier"
}

// commit moves the group to the end of each cluster's topic, as if all had been copied.
func (r *copiesRig) commit(clusters ...int) {
	for _, cluster := range clusters {
		broker, topic := r.place(cluster)
		admin := broker.Admin(r.t)
		ends, err := admin.ListEndOffsets(r.t.Context(), topic)
		require.NoError(r.t, err)
		offsets := kadm.Offsets{}
		ends.Each(func(end kadm.ListedOffset) { offsets.AddOffset(topic, end.Partition, end.Offset, -1) })
		require.NoError(r.t, admin.CommitAllOffsets(r.t.Context(), r.group(cluster), offsets))
	}
}

func (r *copiesRig) run(code int, args ...string) harness.Result {
	r.t.Helper()
	result := harness.Run(r.t, harness.Command{Args: slices.Insert(args, 1, r.path), Env: r.env})
	require.Equal(r.t, code, result.Code, result.Output)
	return result
}

func (r *copiesRig) verify(code int, flags ...string) (report copies.Report) {
	r.t.Helper()
	result := r.run(code, append([]string{"verify", "--json", "--wait", "0s"}, flags...)...)
	require.NoError(r.t, json.Unmarshal([]byte(result.Stdout), &report))
	return report
}

// verifyOne is for a run that compares one replication.
func (r *copiesRig) verifyOne(code int, flags ...string) copies.ReplicationReport {
	r.t.Helper()
	report := r.verify(code, flags...)
	require.Len(r.t, report.Replications, 1)
	return report.Replications[0]
}

// copiesAbsent lists the records that were not found, as "state cluster partition/offset".
func copiesAbsent(report copies.ReplicationReport) (lines []string) {
	for _, a := range report.Absent {
		lines = append(lines, fmt.Sprintf("%s %s %d/%d", a.State, a.Cluster, a.Partition, a.Offset))
	}
	return lines
}

// copiesEpoch is in whole seconds, as --since and --until are.
var copiesEpoch = time.Now().Truncate(time.Second)

func copiesRecord(key, value string, age time.Duration) *kgo.Record {
	return &kgo.Record{Key: []byte(key), Value: []byte(value), Timestamp: copiesEpoch.Add(-age)}
}

func copiesAgo(age time.Duration) string { return copiesEpoch.Add(-age).UTC().Format(time.DateTime) }
