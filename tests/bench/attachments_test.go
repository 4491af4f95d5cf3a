//go:build bench

package bench

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/tests/harness"
)

const largeFiles, largeFileBytes = 20, 30_000_000

const attachmentLogin = `url: '${SERVICENOW_URL}', auth: {username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}'}`

const (
	downloadFiles = `
input:
  servicenow_table: {` + attachmentLogin + `, tables: [{name: sys_attachment}], checkpoint_cache: checkpoints}
pipeline:
  processors:
    - servicenow_attachment: {` + attachmentLogin + `}
cache_resources:
  - {label: checkpoints, memory: {}}
`
	intoDirectory = `
output:
  file: {path: '${DIR}/${! @servicenow_table_sys_id }', codec: all-bytes}
`
	fromDirectory = `
input:
  file: {paths: ['${DIR}/*'], scanner: {to_the_end: {}}}
output:
  servicenow_attachment: {` + attachmentLogin + `, table: incident, sys_id: '${! @path.filepath_split().index(1) }', file_name: again.bin}
`
	fromKafka = `
input:
  kafka_franz: {seed_brokers: ['${KAFKA_BROKERS}'], topics: [files], consumer_group: files}
output:
  servicenow_attachment: {` + attachmentLogin + `, table: incident, sys_id: '${! @kafka_key }', file_name: again.bin}
`
	ontoTheSameRecord = `
output:
  servicenow_attachment: {` + attachmentLogin + `, table: incident, sys_id: '${! @servicenow_table_sys_id }', file_name: copy.bin}
`
)

func largeAttachments(t *testing.T, r *report) {
	const work, target = "20 files of 30 MB", 400e6
	dir, broker := t.TempDir(), harness.FakeKafka(t)
	peakOf := func(pipelineYAML string, done func(*testing.T, instance) bool) func(*testing.T) float64 {
		return func(t *testing.T) float64 {
			in := startInstance(t, largeFiles, "--attachments", strconv.Itoa(largeFiles), "--attachment-bytes", strconv.Itoa(largeFileBytes))
			// A watching process outlives its input, so that its peak can be read.
			pipeline := harness.StartPipeline(t, pipelineYAML, in.with(harness.Env{"DIR": dir, "KAFKA_BROKERS": broker.Seeds()}), "--watcher")
			await(t, pipeline, 100*time.Millisecond, "every file", func() bool { return done(t, in) })
			peak := pipeline.PeakRSS()
			stop(t, pipeline)
			return float64(peak)
		}
	}
	downloaded := func(t *testing.T, _ instance) bool { return wholeFilesIn(t, dir) == largeFiles }
	r.atMost("peak RSS, downloading", target, step(t, "download", peakOf(downloadFiles+intoDirectory, downloaded)), megabytes, work)
	r.atMost("peak RSS, uploading files", target, step(t, "upload", peakOf(fromDirectory, uploaded)), megabytes, work)
	produceFiles(t, broker, dir)
	r.atMost("peak RSS, uploading from Kafka", target, step(t, "kafka", peakOf(fromKafka, uploaded)), megabytes, work)
	r.atMost("peak RSS, both in one pipeline", target, step(t, "copy", peakOf(downloadFiles+ontoTheSameRecord, uploaded)), megabytes, work)
}

func produceFiles(t *testing.T, broker harness.FakeBroker, dir string) {
	broker.CreateTopic(t, "files", 3, "max.message.bytes=40000000")
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for i, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		broker.Produce(t, "files", &kgo.Record{Partition: int32(i % 3), Key: []byte(entry.Name()), Value: content})
	}
}

func wholeFilesIn(t *testing.T, dir string) (n int) {
	paths, err := filepath.Glob(filepath.Join(dir, "*"))
	require.NoError(t, err)
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Size() == largeFileBytes {
			n++
		}
	}
	return n
}

// uploaded reports whether each record has a second file, and fails unless that has the first one's hash.
func uploaded(t *testing.T, in instance) bool {
	if in.stats(t).Writes < largeFiles {
		return false
	}
	var page struct{ Result []map[string]string }
	require.NoError(t, json.Unmarshal(in.call(t, http.MethodGet, "/api/now/attachment"), &page))
	copies := map[string]int{}
	for _, row := range page.Result {
		copies[row["table_sys_id"]+" "+row["hash"]]++
	}
	require.Len(t, copies, largeFiles)
	for row, n := range copies {
		require.Equal(t, 2, n, row)
	}
	return true
}
