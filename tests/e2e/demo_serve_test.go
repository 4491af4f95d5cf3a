package e2e

import (
	"os"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestDemoServeHasWhatItPromisesAndStopsCleanly(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := harness.Start(t, harness.Command{Args: []string{"demo", "--serve"}, Dir: dir, Env: harness.Env{"TMPDIR": dir}})
	p.WaitForLog("Ctrl-C stops the demo.")
	address := regexp.MustCompile(`The console is at http://(127\.0\.0\.1:\d+)/servicenow/`).FindStringSubmatch(p.Stdout())
	require.NotNil(t, address)
	p.HTTPAddr = address[1]

	awaitReport(p, "live changes, a backfill, a parked table and held messages", func(report status.Report) bool {
		tables := map[string]status.Table{}
		for _, table := range report.Tables {
			tables[table.Alias] = table
		}
		holding := len(report.Outputs) == 1 && len(report.Outputs[0].Held) == 1 && report.Outputs[0].Held[0].Messages == 3
		return holding && tables["change_request"].Rows > 300 && len(tables["cmdb_ci"].Snapshots) == 1 &&
			tables["sc_task"].Phase == "parked"
	})

	began := time.Now()
	assert.Zero(t, p.Terminate())
	assert.Less(t, time.Since(began), 3*time.Second, "that is when a stop gives up waiting for held writes")
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}
