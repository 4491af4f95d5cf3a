package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	fakehermes "github.com/snconnect/snconnect/internal/fake/hermes"
	"github.com/snconnect/snconnect/tests/harness"
)

const (
	handoverInput = `
input:
  kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topics: [updates], consumer_group: g, heartbeat_interval: 200ms,
    fetch_max_wait: 200ms, session_timeout: 6s, auto_replay_nacks: false}
`
	handoverTable = `{servicenow_table: {url: '${SERVICENOW_URL}', table: incident, success_output: ok,
    auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}, retry: {max_interval: 1s}, %s}}`
	handoverResources = `
output_resources:
  - {label: ok, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: ok}}
`
)

// handoverPipeline takes the output with a %s for the table, and that one's further settings.
func handoverPipeline(output, settings string) string {
	return handoverInput + handoverResources + "output: " + fmt.Sprintf(output, fmt.Sprintf(handoverTable, settings)) + "\n"
}

// orDeadLetters is an output for handoverPipeline.
const orDeadLetters = `{fallback: [%s, {kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: dead}}]}`

type handoverRig struct {
	*writeRig
	tickets *harness.Tickets
	updates int
}

func newHandoverRig(t *testing.T, tickets, rounds int, perWrite time.Duration) *handoverRig {
	r := &handoverRig{writeRig: newWriteRig(t), updates: tickets * rounds}
	r.tickets = harness.NewTickets(r.instance, tickets)
	r.instance.Set(func(s *fake.Settings) { s.Latency.PerWrite = perWrite })
	r.broker.CreateTopic(t, "updates", 4)
	r.broker.Produce(t, "updates", r.tickets.Updates(rounds, 4)...)
	return r
}

func (r *handoverRig) awaitMoreWrites(p *harness.Process, n int) {
	written := r.instance.Stats().Writes
	p.WaitUntil("more writes", func() bool { return r.instance.Stats().Writes >= written+n })
}

func (r *handoverRig) awaitOwners(p *harness.Process, n int) {
	admin := r.broker.Admin(r.T)
	p.WaitUntil(fmt.Sprint(n, " owners"), func() bool {
		groups, _ := admin.DescribeGroups(r.Context(), "g") // none, if it fails
		owners := 0
		for _, member := range groups["g"].Members {
			if assigned, ok := member.Assigned.AsConsumer(); ok && len(assigned.Topics) > 0 {
				owners++
			}
		}
		return owners == n
	})
}

func (r *handoverRig) finish(running ...*harness.Process) {
	require.False(r, r.tickets.Finished(), "the last handover came after the last write")
	r.instance.SetFaults(nil)
	r.instance.Set(func(s *fake.Settings) { s.Latency.PerWrite = 0 })
	running[0].WaitUntil("the last states", r.tickets.Finished)
	for _, p := range running {
		assert.Zero(r, p.Terminate())
		assert.NotContains(r, p.Output(), "repeats")
	}
	r.tickets.Check(r.T)
	assert.Equal(r, r.updates, r.broker.Count(r.T, "ok"), "reports")
	assert.Zero(r, r.broker.Count(r.T, "dead"))
}

func TestJoinAndStopInABacklogRepeatNothing(t *testing.T) {
	for name, pipeline := range map[string]string{
		"plain":     handoverPipeline("%s", ""),
		"batch_api": handoverPipeline(orDeadLetters, "batch_api: true"),
		"processors and broker batching": handoverPipeline("{broker: {batching: {count: 500, period: 200ms}, outputs: ["+orDeadLetters+"]}}", "") +
			"pipeline: {processors: [{mapping: root = this}, {split: {size: 30}}]}",
	} {
		t.Run(name, func(t *testing.T) {
			r := newHandoverRig(t, 40, 20, 200*time.Millisecond)
			first := harness.StartPipeline(t, pipeline, r.env)
			r.awaitMoreWrites(first, 10)
			second := harness.StartPipeline(t, pipeline, r.env)
			r.awaitOwners(second, 2)
			r.awaitMoreWrites(second, 10)
			assert.Zero(t, first.Terminate())
			r.awaitMoreWrites(second, 10)
			assert.Zero(t, second.Terminate())
			r.finish(harness.StartPipeline(t, pipeline, r.env))
		})
	}
}

func TestHandoverDuringARetryAfterOverwritesNothing(t *testing.T) {
	// With one batch at a time, those that are handed over wait behind one that stays.
	for _, settings := range []string{"max_in_flight: 64", "max_in_flight: 1"} {
		t.Run(settings, func(t *testing.T) {
			r := newHandoverRig(t, 20, 2, 0)
			r.instance.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1, fake.Fault{Kind: fake.RateLimited, RetryAfter: time.Hour})))
			pipeline := handoverPipeline(orDeadLetters, settings+", max_concurrent_requests: 1")
			first := harness.StartPipeline(t, pipeline, r.env)
			first.WaitForLog("is held")
			written := r.instance.Stats().Writes
			second := harness.StartPipeline(t, pipeline, r.env)
			second.WaitUntil("the writes of its partitions", func() bool { return r.instance.Stats().Writes >= written+20 })
			assert.Zero(t, first.Terminate())
			assert.NotContains(t, first.Output(), "repeats")
			second.WaitUntil("the last states", r.tickets.Finished)
			r.tickets.Check(t)
			assert.Zero(t, r.broker.Count(t, "dead"))
		})
	}
}

func TestStopDuringAnOutagePassesOnTheWritesInDoubt(t *testing.T) {
	r := newHandoverRig(t, 20, 10, 50*time.Millisecond)
	pipeline := handoverPipeline(orDeadLetters, "settle_time: 500ms")
	r.instance.SetFaults(func(req fake.Request) fake.Fault {
		if r.instance.Stats().Writes < 10 {
			return fake.Fault{}
		}
		return fake.Fault{Kind: fake.BadGateway, AfterCommit: req.IsWrite()}
	})
	first := harness.StartPipeline(t, pipeline, r.env)
	first.WaitUntil("the outage", func() bool { return r.instance.Stats().Faults > 0 })
	first.WaitUntil("503", func() bool {
		status, _ := first.Get("/ready")
		return status == http.StatusServiceUnavailable
	})
	assert.Zero(t, first.Terminate())
	r.instance.SetFaults(nil)
	r.finish(harness.StartPipeline(t, pipeline, r.env))
}

func TestReplicaThatWasFrozenAndEvictedStartsNoWrite(t *testing.T) {
	r := newHandoverRig(t, 20, 2, 0)
	r.instance.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1, fake.Fault{Kind: fake.RateLimited, RetryAfter: 4 * time.Second})))
	pipeline := handoverPipeline("%s", "max_concurrent_requests: 1")
	first := harness.StartPipeline(t, pipeline, r.env)
	first.WaitForLog("is held")
	first.Pause()
	second := harness.StartPipeline(t, pipeline, r.env)
	second.WaitUntil("the last states", r.tickets.Finished)
	first.Resume()
	r.awaitOwners(first, 2)
	assert.Zero(t, first.Terminate())
	r.tickets.Check(t)
}

func TestBufferedMessagesAreWrittenAtAStop(t *testing.T) {
	r := newHandoverRig(t, 20, 5, 100*time.Millisecond)
	p := harness.StartPipeline(t, handoverPipeline("%s", "max_in_flight: 1")+"buffer: {memory: {}}", r.env)
	r.awaitMoreWrites(p, 30)
	assert.Zero(t, p.Terminate())
	r.tickets.Check(t)
}

func TestHermesInputHandsOverToo(t *testing.T) {
	h := newHermesRig(t, fakehermes.Options{})
	h.createOnHermes(1, 2)
	instance := fake.New(fake.Options{Settings: fake.Settings{Latency: fake.Latency{PerWrite: 200 * time.Millisecond}}})
	server := instance.Serve()
	t.Cleanup(server.Close)
	maps.Copy(h.env, harness.Env{"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_PASSWORD": fake.Password})
	tickets := []*harness.Tickets{harness.NewTickets(instance, 20), harness.NewTickets(instance, 20)}
	for i, ts := range tickets {
		h.side(i+1).Produce(t, hermesFullTopic, ts.Updates(20, hermesPartitions)...)
	}
	shipped, err := os.ReadFile(harness.RepoPath(t, "config", "hermes-to-kafka.yaml"))
	require.NoError(t, err)
	input, _, _ := strings.Cut(string(shipped), "\noutput:")
	pipeline := input + handoverResources + "output: " + fmt.Sprintf(handoverTable, "")
	start := func() *harness.Process {
		return harness.StartPipeline(t, pipeline, h.env, "--set", "input.servicenow_hermes.session_timeout=6s")
	}

	first := start()
	first.WaitUntil("writes", func() bool { return instance.Stats().Writes > 10 })
	second := start()
	second.WaitUntil("its first write", func() bool {
		_, metrics := second.Get("/metrics")
		return regexp.MustCompile(`(?m)^servicenow_writes_total\{.*\} [1-9]`).MatchString(metrics)
	})
	assert.Zero(t, first.Terminate())
	require.False(t, tickets[0].Finished() && tickets[1].Finished(), "the stop came after the last write")
	instance.Set(func(s *fake.Settings) { s.Latency.PerWrite = 0 })
	for _, ts := range tickets {
		second.WaitUntil("the last states", ts.Finished)
		ts.Check(t)
	}
}
