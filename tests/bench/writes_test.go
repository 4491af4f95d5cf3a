//go:build bench

package bench

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

func writes(t *testing.T, r *report) {
	measure := func(name string, records int, settings ...string) pace {
		return step(t, name, func(t *testing.T) pace { return timeWrites(t, records, name == "upserts", settings) })
	}
	serial := measure("serial", 80, "max_concurrent_requests=1")
	parallel := measure("parallel", 1200, "batch_api=false")
	batched := measure("batched", 4000, "batch_api=true")
	upserts := measure("upserts", 4000, "batch_api=true", "operation=upsert", "correlation_field=correlation_id",
		"references.caller_id=email", "references.assignment_group=name")
	r.atLeast("one partition, against one request at a time", 7, parallel.rate()/serial.rate(), times, against(parallel, serial))
	r.atLeast("the same with batch_api", 18, batched.rate()/serial.rate(), times, against(batched, serial))
	r.atLeast("upserts by business key with two references, against those creates", 0.7, upserts.rate()/batched.rate(), times,
		against(upserts, batched))
}

// timeWrites counts from producing new incidents to the last report of success. One goes ahead of the others, so that
// joining the consumer group does not weigh on the short serial run.
func timeWrites(t *testing.T, count int, withReferences bool, settings []string) pace {
	in, source, successes := startInstance(t, 0), newTopic(t, ".source", 1), newTopic(t, ".successes", 1)
	references := func(int) string { return "" }
	if withReferences {
		references = addCallers(t, in)
	}
	var flags []string
	for _, setting := range settings {
		flags = append(flags, "--set", "output.servicenow_table."+setting)
	}
	in.slowWrites(t)
	pipeline := harness.StartPipelineFile(t, harness.RepoPath(t, "config", "kafka-to-servicenow.yaml"), in.with(harness.Env{
		"KAFKA_BROKERS": source.broker.Seeds(), "KAFKA_TOPIC": source.name, "KAFKA_CONSUMER_GROUP": source.name,
		"KAFKA_SUCCESS_TOPIC": successes.name, "KAFKA_DEAD_LETTER_TOPIC": nameTopic(t, ".dead").name,
	}), flags...)
	var records []*kgo.Record
	var want []string
	for n := range count + 1 {
		want = append(want, fmt.Sprintf("alert-%05d", n))
		body := fmt.Sprintf(`{"correlation_id":%q,"short_description":"Disk almost full","urgency":"2"%s}`, want[n], references(n))
		records = append(records, kgo.StringRecord(body))
	}
	source.broker.Produce(t, source.name, records[0])
	successes.awaitCount(t, pipeline, 1)

	began := time.Now()
	source.broker.Produce(t, source.name, records[1:]...)
	successes.awaitCount(t, pipeline, len(records))
	took := time.Since(began)

	stop(t, pipeline)
	require.Equal(t, want, slices.Sorted(maps.Values(in.column(t, "correlation_id", ""))), "each incident is created once")
	if withReferences {
		require.Len(t, in.column(t, "caller_id", "caller_id.emailSTARTSWITHcaller^assignment_group.name=Network"), len(want))
	}
	return pace{count, took}
}

// addCallers makes so many users that most of a run's first messages need a look-up, and returns the references of a message.
func addCallers(t *testing.T, in instance) func(n int) string {
	const callers = 1000
	for n := range callers {
		in.send(t, http.MethodPost, "/api/now/table/sys_user", fmt.Sprintf(`{"email":"caller%d@example.com"}`, n))
	}
	return func(n int) string {
		return fmt.Sprintf(`,"caller_id":"caller%d@example.com","assignment_group":"Network"`, n%callers)
	}
}
