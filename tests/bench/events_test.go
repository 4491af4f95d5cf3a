//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

const (
	eventLatency  = 5 * time.Millisecond
	eventsPerCall = 200
)

// eventLimit is the events a second that the model takes when every slot is always busy with a full call.
var eventLimit = slots * eventsPerCall / (writeRequest + eventsPerCall*eventLatency).Seconds()

const eventPipeline = `
input:
  kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topics: ['${TOPIC}'], consumer_group: '${TOPIC}'}
output:
  servicenow_event:
    url: '${SERVICENOW_URL}'
    auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
    success_output: ok
output_resources:
  - {label: ok, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: '${SUCCESSES}'}}
`

func eventWrites(t *testing.T, r *report) {
	for _, partitions := range []int{1, 6} {
		measured := step(t, fmt.Sprint(partitions), func(t *testing.T) pace { return timeEvents(t, partitions) })
		work := fmt.Sprintf("events of 6,000 alerts from %d partitions, against the model's limit", partitions)
		r.atLeast(work, 0.85, measured.rate()/eventLimit, percent, measured.String())
	}
}

// timeEvents counts from producing the events to the last report of success. One goes ahead, to join the consumer group.
func timeEvents(t *testing.T, partitions int) pace {
	const events, alerts = 30_000, 6000
	in, source, successes := startInstance(t, 0), newTopic(t, ".source", int32(partitions)), newTopic(t, ".successes", 1)
	in.steer(t, "latency?request=%v&event=%v&slots=%d", writeRequest, eventLatency, slots)
	pipeline := harness.StartPipeline(t, eventPipeline, in.with(harness.Env{
		"KAFKA_BROKERS": source.broker.Seeds(), "TOPIC": source.name, "SUCCESSES": successes.name,
	}))
	records := make([]*kgo.Record, events+1)
	for n := range records {
		records[n] = &kgo.Record{Partition: int32(n % partitions), Value: fmt.Appendf(nil, `{"source":"bench","node":"web%d",
			"message_key":"disk-%[1]d","severity":"major","time_of_event":"2026-01-31T08:00:00Z","additional_info":{"n":%d}}`, n%alerts, n)}
	}
	source.broker.Produce(t, source.name, records[0])
	successes.awaitCount(t, pipeline, 1)

	began := time.Now()
	source.broker.Produce(t, source.name, records[1:]...)
	successes.awaitCount(t, pipeline, len(records))
	took := time.Since(began)

	stop(t, pipeline)
	for table, want := range map[string]int{"em_event": len(records), "em_alert": alerts} {
		var count struct{ Rows int }
		require.NoError(t, json.Unmarshal(in.call(t, http.MethodGet, "/fake/count?table="+table), &count))
		require.Equal(t, want, count.Rows, table)
	}
	return pace{events, took}
}
