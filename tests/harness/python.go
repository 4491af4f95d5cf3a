package harness

import (
	"bytes"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// makingPython keeps parallel tests from installing into one environment at once.
var makingPython sync.Mutex

// Python returns one that has a suite's requirements.txt installed, making its environment under .cache on first use.
func Python(t testing.TB, environment, suite string) string {
	t.Helper()
	makingPython.Lock()
	defer makingPython.Unlock()
	requirements := RepoPath(t, "tests", suite, "requirements.txt")
	venv := RepoPath(t, ".cache", environment)
	python, stamp := filepath.Join(venv, "bin", "python3"), filepath.Join(venv, "requirements.txt")
	want, err := os.ReadFile(requirements)
	require.NoError(t, err)
	if installed, _ := os.ReadFile(stamp); bytes.Equal(installed, want) {
		return python
	}
	if _, err := os.Stat(python); err != nil {
		MustRun(t, Command{Program: "python3", Args: []string{"-m", "venv", venv}})
	}
	MustRun(t, Command{Program: python, Args: []string{"-m", "pip", "install", "--quiet", "-r", requirements}})
	require.NoError(t, os.WriteFile(stamp, want, 0o600))
	return python
}
