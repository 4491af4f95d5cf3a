//go:build integration

package integration

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

var installing sync.Mutex

// testPython returns a Python that has requirements.txt installed, making its environment on first use.
func testPython(t *testing.T) string {
	t.Helper()
	installing.Lock()
	defer installing.Unlock()
	requirements := harness.RepoPath(t, "tests", "integration", "requirements.txt")
	venv := harness.RepoPath(t, ".cache", "venv")
	python, stamp := filepath.Join(venv, "bin", "python3"), filepath.Join(venv, "requirements.txt")
	want, err := os.ReadFile(requirements)
	require.NoError(t, err)
	if installed, _ := os.ReadFile(stamp); bytes.Equal(installed, want) {
		return python
	}
	if _, err := os.Stat(python); err != nil {
		harness.MustRun(t, harness.Command{Program: "python3", Args: []string{"-m", "venv", venv}})
	}
	harness.MustRun(t, harness.Command{Program: python, Args: []string{"-m", "pip", "install", "--quiet", "-r", requirements}})
	require.NoError(t, os.WriteFile(stamp, want, 0o600))
	return python
}
