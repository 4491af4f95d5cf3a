//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// restartableCache is a cache whose server a test can kill and bring back with its data.
type restartableCache struct {
	config        string
	failureLog    string // what the pipeline logs while the server is down
	kill, restart func()
}

func TestCheckpointsSurviveRestartsOfRedis(t *testing.T) {
	t.Parallel()
	server := startRedis(t)
	requireNothingLostWhileTheCacheIsDown(t, restartableCache{
		config:     fmt.Sprintf("redis: {url: %q, retries: {max_elapsed_time: 1s}}", server.url()),
		failureLog: "redis cache at",
		kill:       func() { server.Kill() },
		restart:    func() { server.start(t) },
	})
}

func TestCheckpointsSurviveRestartsOfKafka(t *testing.T) {
	t.Parallel()
	// A broker of its own, so that rows can reach their topic while it is down.
	broker := harness.StartApacheKafka(t, harness.ApacheConfig{Properties: map[string]string{
		// A killed broker cannot register again until its old session has run out.
		"broker.session.timeout.ms": "4000", "broker.heartbeat.interval.ms": "250",
	}})
	requireNothingLostWhileTheCacheIsDown(t, restartableCache{
		config:     fmt.Sprintf("redpanda: {seed_brokers: [%q], topic: checkpoints}", broker.Seeds()),
		failureLog: "redpanda cache, topic checkpoints",
		kill:       broker.Kill,
		restart:    func() { broker.Restart(t) },
	})
}

func requireNothingLostWhileTheCacheIsDown(t *testing.T, cache restartableCache) {
	t.Helper()
	instance := fake.New(fake.Options{Seed: 1})
	ids := instance.Seed("incident", fake.Seeding{Rows: 200})
	server := instance.Serve()
	t.Cleanup(server.Close)
	broker := harness.RealKafka(t)
	topic := broker.NewTopic(t, 1)
	pipeline := fmt.Sprintf(`
input:
  servicenow_table:
    url: %s
    auth: { username: %s, password: %s }
    tables: [{ name: incident, fields: [short_description] }]
    poll_interval: 200ms
    checkpoint_cache: cursors
output:
  kafka_franz: { seed_brokers: [%q], topic: %s, key: '${! @servicenow_sys_id }' }
cache_resources: [{ label: cursors, %s }]
`, server.URL, fake.Username, fake.Password, broker.Seeds(), topic, cache.config)

	// Each round changes rows of its own, so that a later change cannot make up for a lost one.
	untouched := ids
	change := func(text string) {
		for _, id := range untouched[:20] {
			instance.Update("incident", id, fake.Row{"short_description": text})
		}
		untouched = untouched[20:]
		instance.Insert("incident", fake.Row{"short_description": text})
	}
	topicEqualsTable := func() bool {
		table, copied := map[string]string{}, map[string]string{}
		for _, row := range instance.Rows("incident") {
			table[row["sys_id"]] = row["short_description"]
		}
		for id, value := range harness.LatestByKey(broker.ReadAll(t, topic)) {
			var row fake.Row
			require.NoError(t, json.Unmarshal([]byte(value), &row))
			copied[id] = row["short_description"]
		}
		return maps.Equal(table, copied)
	}

	first := harness.StartPipeline(t, pipeline, nil)
	first.WaitUntil("the backfill", topicEqualsTable)
	require.Zero(t, first.Terminate())

	// No process runs across this restart, so only the server can have kept the checkpoint.
	cache.kill()
	change("changed between runs")
	second := harness.StartPipeline(t, pipeline, nil)
	cache.restart()
	second.WaitUntil("the changes made between runs", topicEqualsTable)

	logged := len(second.Output())
	cache.kill()
	change("changed during the outage")
	second.WaitUntil("the outage to be logged", func() bool { return strings.Contains(second.Output()[logged:], cache.failureLog) })
	cache.restart()
	change("changed after the outage")
	second.WaitUntil("the changes made during and after the outage", topicEqualsTable)
	require.NotContains(t, second.Output(), redisPassword)

	sent := map[string]int{}
	for _, record := range broker.ReadAll(t, topic) {
		sent[string(record.Key)]++
	}
	for _, id := range untouched {
		require.Equal(t, 1, sent[id], "a row was sent again, as after a lost checkpoint")
	}
}
