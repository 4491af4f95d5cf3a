//go:build bench

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

const peerRows = 20_000

// readerIntoFile does what peer.py does: it writes each row as a line of JSON.
const readerIntoFile = `
input:
  servicenow_table:
    url: ${SERVICENOW_URL}
    auth: { type: basic, username: '${SERVICENOW_USERNAME}', password: '${SERVICENOW_PASSWORD}' }
    tables: [{ name: incident, fields: [${FIELDS}] }]
    checkpoint_cache: checkpoints
output:
  file: { path: '${ROWS_FILE}', codec: lines }
cache_resources:
  - label: checkpoints
    bolt: { path: ./checkpoints.db }
`

// export is what one program made of copying a table into a file.
type export struct {
	pace
	cpu  time.Duration
	peak int64
}

func (e export) String() string {
	return fmt.Sprintf("%v, %.1f s of CPU, %s", e.pace, e.cpu.Seconds(), megabytes(float64(e.peak)))
}

func againstPeer(t *testing.T, r *report) {
	python, script := harness.Python(t, "venv-bench", "bench"), harness.RepoPath(t, "tests", "bench", "peer.py")
	startOurs := func(t *testing.T, env harness.Env) *harness.Process {
		return harness.StartPipeline(t, readerIntoFile, env, allSlots...)
	}
	startPeer := func(t *testing.T, env harness.Env) *harness.Process {
		return harness.Start(t, harness.Command{Program: python, Args: []string{script}, Env: env})
	}
	for _, hidden := range []float64{0, 0.1} {
		name := fmt.Sprintf("%.0f%% hidden", 100*hidden)
		ours := step(t, "ours, "+name, func(t *testing.T) export { return timeExport(t, hidden, startOurs) })
		peer := step(t, "snowloader, "+name, func(t *testing.T) export { return timeExport(t, hidden, startPeer) })
		ratio := peer.took.Seconds() / ours.took.Seconds()
		r.add("against snowloader, "+name, "> "+times(1), times(ratio), fmt.Sprintf("%v against %v", ours, peer), ratio > 1)
	}
}

// timeExport counts from the start of a process to the last row's arrival in its file.
func timeExport(t *testing.T, hidden float64, start func(*testing.T, harness.Env) *harness.Process) export {
	in := startInstance(t, peerRows, "--hidden-share", fmt.Sprint(hidden))
	path, want := harness.WriteFile(t, "rows.jsonl", ""), in.versions(t, "")
	env := in.with(harness.Env{"ROWS_FILE": path, "FIELDS": strings.Join(in.modelledFields(t), ",")})
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	in.slowReads(t)

	var written bytes.Buffer
	var result export
	began, process := time.Now(), start(t, env)
	await(t, process, 10*time.Millisecond, "every row", func() bool {
		before := written.Len()
		_, err := written.ReadFrom(file)
		require.NoError(t, err)
		result.rows += bytes.Count(written.Bytes()[before:], []byte("\n"))
		return result.rows >= len(want)
	})
	result.took, result.peak = time.Since(began), process.PeakRSS()
	stop(t, process)
	result.cpu = process.CPUTime()

	require.Equal(t, len(want), result.rows, "rows in the file")
	for line := range bytes.Lines(written.Bytes()) {
		var row map[string]json.RawMessage
		require.NoError(t, json.Unmarshal(line, &row))
		require.Len(t, row, modelFields)
		delete(want, strings.Trim(string(row["sys_id"]), `"`))
	}
	require.Zero(t, len(want), "rows that the file lacks")
	return result
}
