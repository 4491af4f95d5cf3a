//go:build bench

package bench

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

func heavyRows(t *testing.T, r *report) {
	r.atMost("peak RSS, eight tables of 1 MB rows", 400e6, step(t, "tables", peakOfHeavyTables), megabytes, "100 rows each")
	r.atMost("peak RSS, answers of 20 million empty rows", memoryTarget, step(t, "flood", peakOfFlood), megabytes, "")
}

func peakOfHeavyTables(t *testing.T) float64 {
	const tables, rowsEach, rowBytes = 8, 100, 1_000_000
	in, into := startInstance(t, 10*rowsEach, "--heavy-tables", strconv.Itoa(tables)), newTopic(t, tableSuffix, partitions)
	entries := []string{"tables.0.name=u_heavy_1"}
	for i := 2; i <= tables; i++ {
		entries = append(entries, fmt.Sprintf("tables.-.name=u_heavy_%d", i))
	}
	pipeline := startReader(t, in, into, setInput(entries...),
		[]string{"--set", "output.fallback.0.kafka_franz.topic=" + into.name})
	into.awaitCount(t, pipeline, tables*rowsEach)
	peak := pipeline.PeakRSS()
	stop(t, pipeline)

	copied := into.replicate(t, func(record *kgo.Record) { require.Equal(t, rowBytes, len(fieldOf(record, "text"))) })
	copied.drain(t)
	require.Equal(t, tables*rowsEach, len(copied.versions), "rows in the topic")
	require.Zero(t, copied.repeated, "duplicates")
	return float64(peak)
}

// peakOfFlood answers every request with 60 MB of rows, which gzip to 60 KB.
func peakOfFlood(t *testing.T) float64 {
	var body bytes.Buffer
	zipper := gzip.NewWriter(&body)
	_, err := io.WriteString(zipper, `{"result":[`+strings.Repeat("{},", 20_000_000-1)+"{}]}")
	require.NoError(t, err)
	require.NoError(t, zipper.Close())
	var answers atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(body.Bytes()) // The reader may hang up.
		answers.Add(1)
	}))
	defer server.Close()

	env := harness.Env{"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": "kafka", "SERVICENOW_PASSWORD": "unchecked"}
	pipeline := harness.StartPipeline(t, readerIntoDrop, env)
	await(t, pipeline, 100*time.Millisecond, "the third try", func() bool { return answers.Load() >= 3 })
	require.Zero(t, sent(pipeline), "rows that reached the output")
	return float64(pipeline.PeakRSS())
}
