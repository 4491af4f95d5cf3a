//go:build bench

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// classBackfill counts from the start of the process to the last CI's arrival in Kafka. Its limit is what the instance
// would take to serve only the values that are delivered, in full pages.
func classBackfill(t *testing.T, r *report) {
	in := startInstance(t, 0, "--class-rows", fmt.Sprint(backlogRows))
	into := newTopic(t, ".cmdb_ci", partitions)
	var sample struct{ Result []map[string]json.RawMessage }
	require.NoError(t, json.Unmarshal(in.call(t, http.MethodGet, "/api/now/table/u_class_1?sysparm_limit=1"), &sample))
	columns := len(sample.Result[0])
	in.slowReads(t)
	in.steer(t, "reset")

	began := time.Now()
	pipeline := startReader(t, in, into, allSlots, setInput("tables.0.name=cmdb_ci", "tables.0.subclass_fields=true"))
	into.awaitCount(t, pipeline, backlogRows)
	ours := pace{backlogRows, time.Since(began)}
	stop(t, pipeline)

	served := in.stats(t)
	require.GreaterOrEqual(t, served.Values, backlogRows*columns, "values served")
	copied := into.replicate(t, func(record *kgo.Record) {
		if !bytes.Contains(record.Value, []byte(`"`+fieldOf(record, "sys_class_name")+`_field_1"`)) {
			t.Fatalf("a row lacks the columns of its class: %s", record.Value)
		}
	})
	copied.drain(t)
	require.Len(t, copied.versions, backlogRows)
	require.Zero(t, copied.repeated, "duplicates")
	limit := slots * pageSize / (readLatency + time.Duration(pageSize*columns)*valueLatency).Seconds()
	r.atLeast("CIs of 50 classes: share of the limit", 0.8, ours.rate()/limit, percent,
		fmt.Sprintf("%v and %d requests; the limit is %s/s at %d values a row", ours, served.Requests, whole(limit), columns))
}
