//go:build bench

package bench

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

func writes(t *testing.T, r *report) {
	measure := func(name string, records int, setting string) pace {
		return step(t, name, func(t *testing.T) pace { return timeWrites(t, records, setting) })
	}
	serial := measure("serial", 80, "max_concurrent_requests=1")
	parallel := measure("parallel", 1200, "batch_api=false")
	batched := measure("batched", 4000, "batch_api=true")
	r.atLeast("one partition, against one request at a time", 7, parallel.rate()/serial.rate(), times, against(parallel, serial))
	r.atLeast("the same with batch_api", 18, batched.rate()/serial.rate(), times, against(batched, serial))
}

// timeWrites counts from producing new incidents to the last report of success. One goes ahead of the others, so that
// joining the consumer group does not weigh on the short serial run.
func timeWrites(t *testing.T, count int, setting string) pace {
	in, source, successes := startInstance(t, 0), newTopic(t, ".source", 1), newTopic(t, ".successes", 1)
	in.slowWrites(t)
	pipeline := harness.StartPipelineFile(t, harness.RepoPath(t, "config", "kafka-to-servicenow.yaml"), in.with(harness.Env{
		"KAFKA_BROKERS": source.broker.Seeds(), "KAFKA_TOPIC": source.name, "KAFKA_CONSUMER_GROUP": source.name,
		"KAFKA_SUCCESS_TOPIC": successes.name, "KAFKA_DEAD_LETTER_TOPIC": nameTopic(t, ".dead").name,
	}), "--set", "output.servicenow_table."+setting)
	var records []*kgo.Record
	var want []string
	for n := range count + 1 {
		want = append(want, fmt.Sprintf("alert-%05d", n))
		records = append(records, kgo.SliceRecord(fmt.Appendf(nil, `{"correlation_id":%q,"short_description":"Disk almost full","urgency":"2"}`, want[n])))
	}
	source.broker.Produce(t, source.name, records[0])
	successes.awaitCount(t, pipeline, 1)

	began := time.Now()
	source.broker.Produce(t, source.name, records[1:]...)
	successes.awaitCount(t, pipeline, len(records))
	took := time.Since(began)

	stop(t, pipeline)
	require.Equal(t, want, slices.Sorted(maps.Values(in.column(t, "correlation_id", ""))), "each incident is created once")
	return pace{count, took}
}
