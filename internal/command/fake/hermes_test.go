package fake

import (
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// startAndStop writes the files of --hermes.
func startAndStop(t *testing.T, dir string) error {
	stopped, stop := context.WithCancel(t.Context())
	stop()
	return run(stopped, io.Discard, "--listen :0 --kafka :0 --rows 0 --hermes "+dir)
}

func contentOf(t *testing.T, dir, name string) string {
	content, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	return string(content)
}

func TestARestartReplacesOnlyTheFakesOwnUntouchedFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "dir")
	require.NoError(t, startAndStop(t, dir))
	first := contentOf(t, dir, "keystore.p12")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "mine.yaml"), []byte("mine"), 0o600))
	require.NoError(t, startAndStop(t, dir))
	second := contentOf(t, dir, "keystore.p12")
	assert.NotEqual(t, first, second)
	assert.Equal(t, "mine", contentOf(t, dir, "mine.yaml"))

	require.NoError(t, os.WriteFile(filepath.Join(dir, replicationsFile), []byte("edited"), 0o600))
	assert.ErrorContains(t, startAndStop(t, dir), "it would replace replications.yaml, which")
	assert.Equal(t, "edited", contentOf(t, dir, replicationsFile))
	assert.Equal(t, second, contentOf(t, dir, "keystore.p12"))
}

func TestAUsersOwnKeystoreIsLeftAlone(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "keystore.p12"), []byte("real"), 0o600))
	assert.ErrorContains(t, startAndStop(t, dir), "it would replace keystore.p12, which")
	assert.Equal(t, "real", contentOf(t, dir, "keystore.p12"))
	assert.NoFileExists(t, filepath.Join(dir, replicationsFile))
}

func TestHermesIsSteeredThroughTheControlEndpoints(t *testing.T) {
	printed := start(t, "--listen :0 --kafka :0 --rows 0 --hermes "+t.TempDir())
	post := func(path string) string {
		resp, err := http.Post(printed["SERVICENOW_URL"]+"/fake/hermes/"+path, "", nil)
		require.NoError(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		require.NoError(t, err)
		return string(body)
	}
	assert.JSONEq(t, `{"near":2}`, post("failover"))
	assert.JSONEq(t, `{"near":2}`, post("stop?cluster=1"))
	assert.JSONEq(t, `{"near":1}`, post("failover"))
	assert.Contains(t, post("start?cluster=3"), "cluster must be 1 or 2")
}
