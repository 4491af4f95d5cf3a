//go:build bench

package bench

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

const (
	cpuRows   = 400_000
	stockRows = 50_000
)

var encodings = []struct {
	name      string
	fakeFlags []string
}{{"gzip", nil}, {"plain", []string{"--no-gzip"}}}

const readerIntoDrop = `
input:
  servicenow_table:
    url: ${SERVICENOW_URL}
    auth: { type: basic, username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}' }
    tables: [{ name: incident }]
    checkpoint_cache: checkpoints
output:
  drop: {}
cache_resources:
  - label: checkpoints
    bolt: { path: ./checkpoints.db }
`

// stockIntoDrop pages by offset, which spares it parsing each page once more to find the last id.
const stockIntoDrop = `
input:
  http_client:
    url: '${SERVICENOW_URL}/api/now/table/incident?sysparm_query=ORDERBYsys_id&sysparm_limit=1000&sysparm_offset=${! (counter() - 1) * 1000 }&sysparm_no_count=true&sysparm_exclude_reference_link=true'
    verb: GET
    timeout: 1m
    headers: { Accept: application/json }
    basic_auth: { enabled: true, username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}' }
pipeline:
  processors:
    - mapping: root = this.result
    - unarchive: { format: json_array }
output:
  drop: {}
`

func cpuIntoDrop(t *testing.T, r *report) {
	for _, encoding := range encodings {
		measure := func(name, pipeline string, rows int) pace {
			return step(t, name+"-"+encoding.name, func(t *testing.T) pace {
				return cpuOfDropping(t, startInstance(t, rows, encoding.fakeFlags...), pipeline, rows)
			})
		}
		ours, stock := measure("ours", readerIntoDrop, cpuRows), measure("stock", stockIntoDrop, stockRows)
		r.atLeast("rows per CPU-second, "+encoding.name, 50_000, ours.rate(), whole, ours.String()+" of CPU")
		r.atLeast("against http_client and unarchive, "+encoding.name, 3, ours.rate()/stock.rate(), times, against(ours, stock))
	}
}

// cpuOfDropping can only count the rows, since looking at them would be part of the cost. cpuIntoKafka checks each.
func cpuOfDropping(t *testing.T, in instance, yaml string, rows int) pace {
	pipeline := harness.StartPipeline(t, yaml, in.env)
	await(t, pipeline, 200*time.Millisecond, "every row", func() bool { return sent(pipeline) >= rows })
	require.Equal(t, rows, sent(pipeline), "rows that reached the output")
	stop(t, pipeline)
	require.GreaterOrEqual(t, in.stats(t).Rows, rows, "rows served")
	return pace{rows, pipeline.CPUTime()}
}

// sent reads the engine's own count of delivered messages.
func sent(pipeline *harness.Process) int {
	_, metrics := pipeline.Get("/metrics")
	for line := range strings.Lines(metrics) {
		if words := strings.Fields(line); strings.HasPrefix(line, "output_sent{") {
			count, _ := strconv.ParseFloat(words[len(words)-1], 64)
			return int(count)
		}
	}
	return 0
}

func cpuIntoKafka(t *testing.T, r *report) {
	for _, encoding := range encodings {
		ours := step(t, encoding.name, func(t *testing.T) pace {
			in, into := startInstance(t, cpuRows, encoding.fakeFlags...), newTopic(t, tableSuffix, partitions)
			pipeline := startReader(t, in, into)
			into.awaitCount(t, pipeline, cpuRows)
			stop(t, pipeline)
			into.replicate(t, nil).requireExact(t, in.versions(t, ""))
			return pace{cpuRows, pipeline.CPUTime()}
		})
		r.atLeast("rows per CPU-second, "+encoding.name, 25_000, ours.rate(), whole, ours.String()+" of CPU")
	}
}
