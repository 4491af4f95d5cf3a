//go:build bench

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

// tableSuffix ends the name of the topic that the shipped pipeline fills.
const tableSuffix = ".incident"

// setInput returns the flags that change fields of the input, each given as "name=value".
func setInput(settings ...string) (flags []string) {
	for _, setting := range settings {
		flags = append(flags, "--set", "input.servicenow_table."+setting)
	}
	return flags
}

func onlyFields(fields ...string) (flags []string) {
	for _, field := range fields {
		flags = append(flags, setInput("tables.0.fields.-="+field)...)
	}
	return flags
}

var (
	allSlots = setInput(fmt.Sprint("backfill_parallelism=", slots))
	// oneAtATime is the serial baseline.
	oneAtATime = setInput("backfill_parallelism=1", "max_concurrent_requests=1")
	fromNow    = setInput("tables.0.start_from=now", "poll_interval=1s")
)

// startReader runs the shipped pipeline from the instance into a topic.
func startReader(t *testing.T, in instance, into topic, flags ...[]string) *harness.Process {
	env := in.with(harness.Env{"KAFKA_BROKERS": into.broker.Seeds(), "KAFKA_TOPIC_PREFIX": into.name[:strings.LastIndex(into.name, ".")+1]})
	return harness.StartPipelineFile(t, harness.RepoPath(t, "config", "servicenow-to-kafka.yaml"), env, slices.Concat(flags...)...)
}

// startFollower returns once a reader that starts from now has had time to settle into polling.
func startFollower(t *testing.T, in instance, into topic, flags ...[]string) *harness.Process {
	pipeline := startReader(t, in, into, append(flags, fromNow)...)
	pipeline.WaitReady()
	await(t, pipeline, 100*time.Millisecond, "the first polls", func() bool { return in.stats(t).Reads > 0 })
	time.Sleep(3 * time.Second)
	return pipeline
}

func stop(t *testing.T, pipeline *harness.Process) {
	require.Zero(t, pipeline.Terminate(), "the pipeline's exit code")
}
