package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

const (
	dedupeStep      = `dedupe: {cache: seen, key: '${! @kafka_partition }-${! @kafka_offset }'}`
	dedupePipeline  = "pipeline: {processors: [" + dedupeStep + "]}\n"
	finishedWarning = "finished rather than given back"
)

// seenCache outlasts a process, and several can share it.
func seenCache(t *testing.T) string {
	return fmt.Sprintf("cache_resources: [{label: seen, file: {directory: '%s'}}]\n", t.TempDir())
}

func TestStopLosesNothingBehindAStepThatRemembers(t *testing.T) {
	plain := handoverPipeline("%s", "")
	for name, start := range map[string]func(r *handoverRig, cache string) *harness.Process{
		"dedupe": func(r *handoverRig, cache string) *harness.Process {
			return harness.StartPipeline(r.T, plain+dedupePipeline+cache, r.env)
		},
		"add and drop in a file of resources": func(r *handoverRig, cache string) *harness.Process {
			resources := harness.WriteFile(r.T, "resources.yaml", cache+`processor_resources:
  - {label: once, cache: {resource: seen, operator: add, key: '${! @kafka_partition }-${! @kafka_offset }', value: x}}`)
			steps := "pipeline: {processors: [resource: once, mapping: 'root = if errored() { deleted() }']}"
			return harness.StartPipeline(r.T, plain+steps, r.env, "-r", resources)
		},
		"watcher": func(r *handoverRig, cache string) *harness.Process {
			return harness.StartPipeline(r.T, plain+dedupePipeline+cache, r.env, "-w")
		},
		"streams": func(r *handoverRig, cache string) *harness.Process {
			stream := harness.WriteFile(r.T, "stream.yaml", strings.Replace(plain, handoverResources, "", 1)+dedupePipeline)
			root := harness.WriteFile(r.T, "root.yaml", "http: {enabled: false}")
			resources := harness.WriteFile(r.T, "resources.yaml", cache+handoverResources)
			return harness.Start(r.T, harness.Command{Args: []string{"streams", "-o", root, "-r", resources, stream}, Env: r.env})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newHandoverRig(t, 20, 5, 100*time.Millisecond)
			cache := seenCache(t)
			stopping, letThrough := context.WithCancel(t.Context())
			var writing atomic.Bool
			r.instance.SetFaults(fake.When(fake.Request.IsWrite, func(fake.Request) fake.Fault {
				writing.Store(true)
				<-stopping.Done()
				return fake.Fault{}
			}))
			first := start(r, cache)
			first.WaitUntil("a write", writing.Load)
			first.Signal(syscall.SIGTERM)
			letThrough()
			assert.Zero(t, first.Wait())
			assert.Equal(t, 1, strings.Count(first.Output(), finishedWarning))
			start(r, cache).WaitUntil("the last states", r.tickets.Finished)
			r.tickets.Check(t)
		})
	}
}

func TestShippedWriterGivesBackUnlessItMayBeReloaded(t *testing.T) {
	for flag, warnings := range map[string]int{"--watcher=false": 0, "--watcher": 1} {
		t.Run(flag, func(t *testing.T) {
			r := newWriteRig(t)
			r.env["SERVICENOW_TABLE"] = "incident"
			r.produce(`{"short_description": "a"}`)
			p := harness.StartPipelineFile(t, harness.RepoPath(t, "config", "kafka-to-servicenow.yaml"), r.env, flag)
			r.records(p, "ok", 1)
			assert.Zero(t, p.Terminate())
			assert.Equal(t, warnings, strings.Count(p.Output(), finishedWarning))
		})
	}
}

func TestRebalanceLosesNothingBehindDedupe(t *testing.T) {
	r := newHandoverRig(t, 20, 10, 200*time.Millisecond)
	pipeline := handoverPipeline("%s", "max_in_flight: 1") + dedupePipeline + seenCache(t)
	first := harness.StartPipeline(t, pipeline, r.env)
	r.awaitMoreWrites(first, 1)
	second := harness.StartPipeline(t, pipeline, r.env)
	r.awaitOwners(second, 2)
	second.WaitUntil("the last states", r.tickets.Finished)
	r.tickets.Check(t)
}

func TestOnHandoverOverridesWhatWasFound(t *testing.T) {
	r := newHandoverRig(t, 20, 20, 200*time.Millisecond)
	pipeline := handoverPipeline("%s", "") + seenCache(t) +
		"pipeline: {processors: [cache: {resource: seen, operator: set, key: last, value: x}]}"
	assert.Regexp(t, `warning traps kafka_franz .*cache \(pipeline.processors.0\) remembers`,
		checkLines(t, 0, harness.WriteFile(t, "pipeline.yaml", pipeline), r.env))

	pipeline = strings.Replace(pipeline, "consumer_group: g,", "consumer_group: g, on_handover: give_back,", 1)
	assert.NotContains(t, checkLines(t, 0, harness.WriteFile(t, "pipeline.yaml", pipeline), r.env), finishedWarning)
	first := harness.StartPipeline(t, pipeline, r.env)
	r.awaitMoreWrites(first, 10)
	assert.Zero(t, first.Terminate())
	assert.NotContains(t, first.Output(), finishedWarning)
	r.finish(harness.StartPipeline(t, pipeline, r.env))
}

func TestTwoJobsInOneGroupBothStopAtTheEnd(t *testing.T) {
	r := newHandoverRig(t, 20, 20, 500*time.Millisecond)
	start := func() *harness.Process {
		return harness.StartPipeline(t, handoverPipeline("%s", ""), r.env, "--set", "input.kafka_franz.stop_at_end=true")
	}
	first, second := start(), start()
	r.awaitOwners(second, 2)
	r.instance.Set(func(s *fake.Settings) { s.Latency.PerWrite = 0 })
	assert.Zero(t, first.Wait())
	assert.True(t, r.tickets.Finished(), "a job ended before the group had written everything")
	assert.Zero(t, second.Wait())
	r.tickets.Check(t)
}
