package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// replicasPipeline takes the input's further fields, the output and the cache, each as one line of YAML.
func replicasPipeline(t *testing.T, instance *fake.Instance, fields, output, cache string) string {
	server := instance.Serve()
	t.Cleanup(server.Close)
	return fmt.Sprintf(`
input:
  servicenow_table: {url: %q, auth: {username: %q, password: %q}, checkpoint_cache: cursors, poll_interval: 1s, %s}
output: {%s}
cache_resources: [{label: cursors, %s}]
`, server.URL, fake.Username, fake.Password, fields, output, cache)
}

const replicasThreeTables = "tables: [{name: incident}, {name: change_request}, {name: cmdb_ci}]"

func TestShardsExportEachRowOnceAndOneWithNoTableSucceeds(t *testing.T) {
	t.Parallel()
	instance := fake.New(fake.Options{})
	var want, got []string
	for _, table := range []string{"incident", "change_request", "cmdb_ci"} {
		want = append(want, instance.Seed(table, fake.Seeding{Rows: 20})...)
	}
	pipeline := replicasPipeline(t, instance, replicasThreeTables+", stop_when_caught_up: true, shard: {index: ${INDEX}, count: 5}",
		"stdout: {}, processors: [{mapping: 'root = @servicenow_sys_id'}]", "memory: {}")
	var shards []*harness.Process
	for index := range 5 {
		shards = append(shards, harness.StartPipeline(t, pipeline, harness.Env{"INDEX": fmt.Sprint(index)}))
	}
	var logs string
	for _, shard := range shards {
		require.Zero(t, shard.Wait())
		got, logs = append(got, strings.Fields(shard.Stdout())...), logs+shard.Stderr()
	}
	assert.ElementsMatch(t, want, got)
	assert.Contains(t, logs, "has none of the 3 tables")
}

func TestShardWithNoTableIsReadyAndReportsTheTablesAsOthers(t *testing.T) {
	t.Parallel()
	instance := fake.New(fake.Options{})
	shard := harness.StartPipeline(t, replicasPipeline(t, instance, "tables: [{name: incident}], shard: {index: 99, count: 100}", "drop: {}", "memory: {}"), nil)
	shard.WaitReady()
	_, metrics := shard.Get("/metrics")
	assert.Regexp(t, `servicenow_table_assigned\{.*table="incident"\} 0`, metrics)
	assert.Empty(t, instance.Requests())
	assert.Zero(t, shard.Terminate())
}

func TestReplicaSettingsThatCannotWorkAreRefusedByName(t *testing.T) {
	t.Parallel()
	broker := harness.FakeKafka(t)
	group := fmt.Sprintf("coordination: {seed_brokers: [%q]", broker.Seeds())
	shared := fmt.Sprintf("redpanda: {seed_brokers: [%q], topic: checkpoints}", broker.Seeds())
	for _, c := range []struct{ fields, cache, want string }{
		{"shard: {index: 2, count: 2}", shared, "shards count from 0"},
		{"shard: {count: 0}", shared, "shard.count: 0 is too small"},
		{"shard: {count: 2}, " + group + "}", shared, "cannot be combined with shard"},
		{"stop_when_caught_up: true, " + group + "}", shared, "cannot be combined with stop_when_caught_up"},
		{group + ", session_timeout: 2s}", shared, "group.min.session.timeout.ms"},
		{"coordination: {consumer_group: mine}", shared, "seed_brokers"},
		{group + "}", "bolt: {path: cursors.db}", "cursors is a bolt cache, which belongs to one process"},
		{group + "}", "memory: {}", "cursors is a memory cache"},
		{group + "}", "lru: {}", "cursors is a lru cache"},
		{group + "}", "ttlru: {}", "cursors is a ttlru cache"},
	} {
		t.Run(c.want, func(t *testing.T) {
			replica := harness.StartPipeline(t, replicasPipeline(t, fake.New(fake.Options{}), replicasThreeTables+", "+c.fields, "drop: {}", c.cache), nil)
			assert.Equal(t, 1, replica.Wait())
			assert.Contains(t, replica.Output(), c.want)
		})
	}
}

func TestReplicaThatCannotJoinSaysSoAndReadsNothingUntilItCan(t *testing.T) {
	t.Parallel()
	instance, port := fake.New(fake.Options{}), harness.FreePort(t)
	fields := fmt.Sprintf("%s, coordination: {seed_brokers: ['127.0.0.1:%d']}", replicasThreeTables, port)
	replica := harness.StartPipeline(t, replicasPipeline(t, instance, fields, "drop: {}", "file: {directory: .}"), nil)

	replica.WaitForLog("cursors is a file cache, which other replicas may not see")
	replica.WaitForLog("cannot join the consumer group snconnect-tables")
	replica.WaitUntil("/ready to give the cause", func() bool {
		status, body := replica.Get("/ready")
		return status == http.StatusServiceUnavailable && strings.Contains(body, "connection refused")
	})
	assert.Empty(t, instance.Requests())

	broker := harness.FakeKafka(t, kfake.Ports(port))
	replica.WaitReady()
	replica.WaitForLog("Table incident: assigned to this replica")

	assert.Zero(t, replica.Terminate())
	groups, err := broker.Admin(t).DescribeGroups(t.Context(), "snconnect-tables")
	require.NoError(t, err)
	assert.Empty(t, groups["snconnect-tables"].Members, "a replica that stops should leave the group")
}

// replicasCompacted is a compacted topic over HTTP, where a write can be held up on its way in.
type replicasCompacted struct {
	mu     sync.Mutex
	latest map[string]string
	// The first write of "stale" waits here.
	held            sync.Once
	arrived, arrive chan struct{}
	landed          chan struct{}
}

func (c *replicasCompacted) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var rows []struct {
		ID   string `json:"sys_id"`
		Text string `json:"short_description"`
	}
	if err := json.NewDecoder(r.Body).Decode(&rows); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	first := false
	if rows[0].Text == "stale" {
		c.held.Do(func() { first = true })
	}
	if first {
		close(c.arrived)
		<-c.arrive
		defer close(c.landed)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, row := range rows {
		c.latest[row.ID] = row.Text
	}
}

func (c *replicasCompacted) holds(want map[string]string) func() bool {
	return func() bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		return assert.ObjectsAreEqual(want, c.latest)
	}
}

func TestRowsThatAPausedReplicaOverwritesAreSentAgainByTheNewOwner(t *testing.T) {
	t.Parallel()
	instance, broker := fake.New(fake.Options{}), harness.FakeKafka(t)
	updated, deleted := instance.Insert("incident", fake.Row{"short_description": "stale"}), instance.Insert("incident", fake.Row{"short_description": "stale"})
	topic := &replicasCompacted{latest: map[string]string{}, arrived: make(chan struct{}), arrive: make(chan struct{}), landed: make(chan struct{})}
	server := httptest.NewServer(topic)
	t.Cleanup(server.Close)
	letIn := sync.OnceFunc(func() { close(topic.arrive) })
	t.Cleanup(letIn)
	pipeline := replicasPipeline(t, instance,
		fmt.Sprintf("tables: [{name: incident, deletes: event}], coordination: {seed_brokers: [%q], session_timeout: 6s}", broker.Seeds()),
		fmt.Sprintf("http_client: {url: %q, timeout: 5m}, processors: [{archive: {format: json_array}}]", server.URL),
		fmt.Sprintf("redpanda: {seed_brokers: [%q], topic: checkpoints}", broker.Seeds()))

	paused := harness.StartPipeline(t, pipeline, nil)
	paused.WaitUntil("its first batch", replicasClosed(topic.arrived))
	paused.Pause()
	instance.Update("incident", updated, fake.Row{"short_description": "current"})
	instance.Delete("incident", deleted)
	current := topic.holds(map[string]string{updated: "current", deleted: ""})
	successor := harness.StartPipeline(t, pipeline, nil)
	successor.WaitUntil("the successor's rows", current)

	letIn()
	successor.WaitUntil("the held batch", replicasClosed(topic.landed))
	require.False(t, current(), "the held batch should have overwritten the rows")
	paused.Resume()
	successor.WaitUntil("the repair", current)
	successor.WaitForLog("repeating the changes since")
	paused.WaitForLog("gives this replica 0 of its 1 tables")
	paused.WaitReady()
}

func replicasClosed(ch <-chan struct{}) func() bool {
	return func() bool {
		select {
		case <-ch:
			return true
		default:
			return false
		}
	}
}
