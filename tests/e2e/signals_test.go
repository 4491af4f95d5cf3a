package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

// startSlowly returns a process that is in the middle of building its stream, and stays there until finish is called.
func startSlowly(t *testing.T, command string) (p *harness.Process, finish func()) {
	t.Helper()
	pipe := filepath.Join(t.TempDir(), "schema.json")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	file := harness.WriteFile(t, "p.yaml", `
input: {generate: {interval: 1h, mapping: 'root = 1'}}
pipeline: {threads: 1, processors: [json_schema: {schema_path: 'file://`+pipe+`'}]}
output: {drop: {}}`)
	p = harness.Start(t, harness.Command{Args: []string{command, "--set", "http.enabled=false", file}})
	var schema *os.File
	p.WaitUntil("the schema to be opened", func() bool {
		var err error
		schema, err = os.OpenFile(pipe, os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return err == nil
	})
	t.Cleanup(func() { _ = schema.Close() })
	return p, func() {
		_, err := schema.WriteString("{}")
		require.NoError(t, err)
		require.NoError(t, schema.Close())
	}
}

func TestASignalDuringTheStartStopsInGoodOrder(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"run", "streams"} {
		for name, signal := range map[string]syscall.Signal{"SIGTERM": syscall.SIGTERM, "SIGINT": syscall.SIGINT} {
			p, finish := startSlowly(t, command)
			p.Signal(signal)
			p.WaitForLog("Asked to stop while starting")
			finish()
			assert.Zero(t, p.Wait(), "%s after %s", command, name)
			assert.Contains(t, p.Output(), "Received "+name+", the service is closing")
		}
	}
}

func TestASecondSignalEndsAStartThatHangs(t *testing.T) {
	t.Parallel()
	p, _ := startSlowly(t, "run")
	p.Signal(syscall.SIGTERM)
	p.WaitForLog("Asked to stop while starting")
	assert.Equal(t, -1, p.Terminate())
}
