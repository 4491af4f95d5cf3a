//go:build integration

package integration

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const (
	replicasTables   = 12
	replicasFailover = 30 * time.Second
	// The coordination settings are the defaults.
	replicasPipeline = `
input:
  servicenow_table:
    url: ${URL}
    auth: {username: '${USERNAME}', password: '${PASSWORD}'}
    tables: [%s]
    poll_interval: 1s
    checkpoint_cache: cursors
    coordination: {seed_brokers: ['${BROKERS}'], consumer_group: '${NAME}'}
output:
  kafka_franz:
    seed_brokers: ['${BROKERS}']
    topic: '${NAME}.${! @table }'
    key: '${! @servicenow_sys_id }'
    create_topics: {enabled: true, partitions: 1}
cache_resources:
  - label: cursors
    redpanda: {seed_brokers: ['${BROKERS}'], topic: '${NAME}.checkpoints'}
`
)

var replicasAssigned = regexp.MustCompile(`(?m)^servicenow_table_assigned\{.*table="(\w+)"\} 1$`)

// replicasSettle waits until the running replicas read every table between them in equal shares, and returns those.
func replicasSettle(t *testing.T, event string, replicas ...*harness.Process) (shares [][]string) {
	t.Helper()
	began := time.Now()
	harness.EventuallyNoError(t, func() error {
		shares = make([][]string, len(replicas))
		for i, replica := range replicas {
			_, metrics := replica.Get("/metrics")
			for _, match := range replicasAssigned.FindAllStringSubmatch(metrics, -1) {
				shares[i] = append(shares[i], match[1])
			}
		}
		uneven := slices.ContainsFunc(shares, func(share []string) bool { return len(share) != replicasTables/len(replicas) })
		if uneven || len(slices.Compact(slices.Sorted(slices.Values(slices.Concat(shares...))))) != replicasTables {
			return fmt.Errorf("after %s, the replicas read %v", event, shares)
		}
		return nil
	})
	took := time.Since(began)
	t.Logf("%s: settled in %v", event, took.Round(100*time.Millisecond))
	assert.Less(t, took, replicasFailover, event)
	return shares
}

func TestReplicasShareTwelveTablesThroughAKillAPauseAndAJoin(t *testing.T) {
	t.Parallel()
	broker, instance := harness.RealKafka(t), fake.New(fake.Options{CountersOnly: true})
	server := instance.Serve()
	t.Cleanup(server.Close)
	var entries []string
	var stopChurns []func()
	for i := range replicasTables {
		table := fmt.Sprintf("u_table_%d", i)
		instance.Define(fake.Table{Name: table, Columns: []fake.Column{{Name: "u_changed"}}})
		instance.Seed(table, fake.Seeding{Rows: 200})
		stop := instance.StartChurn(fake.Churn{
			Table: table, PerSecond: 5, InsertShare: 0.2, DeleteShare: 0.1, LateShare: 0.05, LateBy: 2 * time.Second, TimeField: "u_changed",
		})
		t.Cleanup(stop)
		entries, stopChurns = append(entries, fmt.Sprintf("{name: %s, deletes: tombstone}", table)), append(stopChurns, stop)
	}
	file := harness.WriteFile(t, "pipeline.yaml", fmt.Sprintf(replicasPipeline, strings.Join(entries, ", ")))
	env := harness.Env{"URL": server.URL, "USERNAME": fake.Username, "PASSWORD": fake.Password, "BROKERS": broker.Seeds(), "NAME": harness.UniqueName(t)}
	start := func() *harness.Process { return harness.StartPipelineFile(t, file, env) }

	steady, paused, killed := start(), start(), start()
	before := replicasSettle(t, "the start", steady, paused, killed)

	killed.Kill()
	after := replicasSettle(t, "kill -9", steady, paused)
	assert.Subset(t, after[0], before[0], "a survivor's own tables moved")
	assert.Subset(t, after[1], before[1], "a survivor's own tables moved")

	paused.Pause()
	replicasSettle(t, "a pause", steady)
	paused.Resume()
	paused.WaitForLog("has dropped this replica")
	replicasSettle(t, "the end of the pause", steady, paused)

	joined := start()
	replicasSettle(t, "a join", steady, paused, joined)
	require.Zero(t, steady.Terminate())
	replicasSettle(t, "SIGTERM", paused, joined)

	for _, stop := range stopChurns {
		stop()
	}
	harness.Eventually(t, "the late changes to commit", func() bool { return instance.Uncommitted() == 0 })
	t.Log(harness.MustRun(t, harness.Command{Args: []string{"verify", "--content", "--wait", "30s", file}, Env: env}))
}
