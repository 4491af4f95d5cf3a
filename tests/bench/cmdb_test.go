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

const fullCall = 500

// ciLimit is the CIs a second that the model takes when every slot is always busy with a full call.
var ciLimit = slots * fullCall / (writeRequest + fullCall*writeLatency).Seconds()

const cmdbPipeline = `
input:
  kafka_franz:
    seed_brokers: ['${KAFKA_BROKERS}']
    topics: ['${TOPIC}']
    consumer_group: '${TOPIC}'
    checkpoint_limit: ${BATCH}
output:
  servicenow_cmdb:
    url: '${SERVICENOW_URL}'
    auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}
    data_source: ServiceNow
    success_output: ok
output_resources:
  - {label: ok, kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topic: '${SUCCESSES}'}}
`

// ciLoad is a topic of CIs. Shared ones do not count, although the instance spends time on them.
type ciLoad struct {
	name, work             string
	partitions, batch, cis int // cis is those of one message
	body                   func(n int) string
}

func benchServer(n int) string {
	return fmt.Sprintf(`{"className":"cmdb_ci_linux_server","values":{"name":"web%d","cpu_count":4},
		"sys_object_source_info":{"source_native_key":"i-%[1]d"}}`, n)
}

func benchApplication(n int) string {
	return fmt.Sprintf(`{"items":[{"className":"cmdb_ci_appl","values":{"name":"app%d"}},%s,
		{"className":"cmdb_ci_cluster","values":{"name":"cluster%d"},"sys_object_source_info":{"source_native_key":"c-%[3]d"}}],
		"relations":[{"parent":0,"child":1,"type":"Runs on::Runs"},{"parent":2,"child":1,"type":"Members::Member of"}]}`,
		n, benchServer(n), n%benchClusters)
}

const benchClusters = 101

func cmdbWrites(t *testing.T, r *report) {
	for _, load := range []ciLoad{
		{"one", "servers from one partition", 1, 1024, 1, benchServer},
		{"small", "servers from 12 partitions, in batches of 100", 12, 100, 1, benchServer},
		{"related", "applications on servers in 101 shared clusters, from 6 partitions", 6, 1024, 2, benchApplication},
	} {
		measured := step(t, load.name, load.measure)
		r.atLeast(load.work+", against the model's limit", 0.85, measured.rate()/ciLimit, percent, measured.String())
	}
}

// measure counts from producing the CIs to the last report of success. One message goes ahead, to join the consumer group.
func (l ciLoad) measure(t *testing.T) pace {
	const cis = 6144
	in, source, successes := startInstance(t, 0), newTopic(t, ".source", int32(l.partitions)), newTopic(t, ".successes", 1)
	in.slowWrites(t)
	pipeline := harness.StartPipeline(t, cmdbPipeline, in.with(harness.Env{
		"KAFKA_BROKERS": source.broker.Seeds(), "TOPIC": source.name, "SUCCESSES": successes.name, "BATCH": fmt.Sprint(l.batch),
	}))
	records := make([]*kgo.Record, cis/l.cis+1)
	for n := range records {
		records[n] = &kgo.Record{Partition: int32(n % l.partitions), Value: []byte(l.body(n))}
	}
	source.broker.Produce(t, source.name, records[0])
	successes.awaitCount(t, pipeline, 1)

	began := time.Now()
	source.broker.Produce(t, source.name, records[1:]...)
	successes.awaitCount(t, pipeline, len(records))
	took := time.Since(began)

	stop(t, pipeline)
	var count struct{ Rows int }
	require.NoError(t, json.Unmarshal(in.call(t, http.MethodGet, "/fake/count?table=cmdb_ci_linux_server"), &count))
	require.Equal(t, len(records), count.Rows, "each server is created once")
	return pace{cis, took}
}
