//go:build integration

package integration

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const writeHandoverPipeline = `
input:
  kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topics: ['${TOPIC}'], consumer_group: '${TOPIC}',
    fetch_max_wait: 200ms, heartbeat_interval: 300ms}
output:
  servicenow_table:
    url: '${SERVICENOW_URL}'
    auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
    table: incident
    retry: {max_interval: 1s}
    max_concurrent_requests: 100
    error_output: dead
output_resources:
  - label: dead
    kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: '${DEAD_TOPIC}'}
`

func TestUpdatesLandOnceAndInOrderThroughARollingRestartAJoinAndThrottling(t *testing.T) {
	const keys, rounds, partitions = 200, 50, 12
	t.Parallel()
	broker := harness.RealKafka(t)
	topic, dead := broker.NewTopic(t, partitions), broker.NewTopic(t, 1)
	instance := fake.New(fake.Options{Settings: fake.Settings{Latency: fake.Latency{PerWrite: 200 * time.Millisecond}}})
	server := instance.Serve()
	t.Cleanup(server.Close)
	tickets := harness.NewTickets(instance, keys)
	start := func() *harness.Process {
		return harness.StartPipeline(t, writeHandoverPipeline, harness.Env{
			"KAFKA_BROKERS": broker.Seeds(), "TOPIC": topic, "DEAD_TOPIC": dead,
			"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password,
		})
	}
	began := time.Now()
	replicas := []*harness.Process{start(), start(), start()}
	awaitWrites := func(n int) {
		replicas[0].WaitUntil("more writes", func() bool { return instance.Stats().Writes >= n })
	}
	stop := func(p *harness.Process) {
		assert.Zero(t, p.Terminate())
		assert.NotContains(t, p.Output(), "repeats")
		t.Logf("stopped a replica after %v, at write %d", time.Since(began).Round(time.Millisecond), instance.Stats().Writes)
	}
	broker.Produce(t, topic, tickets.Updates(rounds, partitions)...)

	for i := range replicas {
		awaitWrites((i + 1) * 2000)
		stop(replicas[i])
		replicas[i] = start()
	}

	// A replica joins and another stops while all are told to wait, as in a rolling update at a bad time.
	awaitWrites(8500)
	throttledUntil := time.Now().Add(time.Minute)
	instance.SetFaults(fake.When(fake.Request.IsWrite, func(fake.Request) fake.Fault {
		if left := time.Until(throttledUntil); left > 0 {
			return fake.Fault{Kind: fake.RateLimited, RetryAfter: left}
		}
		return fake.Fault{}
	}))
	broker.Produce(t, topic, tickets.Updates(1, partitions)...) // So that no partition has run out of work.
	replicas = append(replicas, start())
	replicas[3].WaitForLog("is held")
	stop(replicas[1])
	replicas[1] = start()
	require.False(t, tickets.Finished(), "the last handover came after the last write")

	replicas[0].WaitUntil("the last states", tickets.Finished)
	for _, p := range replicas {
		stop(p)
	}
	tickets.Check(t)
	assert.Zero(t, broker.Count(t, dead))
}
