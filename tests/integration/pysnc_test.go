//go:build integration

package integration

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestServiceNowsOwnClientWorksAgainstTheFake(t *testing.T) {
	t.Parallel()
	python, ca := harness.Python(t, "venv", "integration"), filepath.Join(t.TempDir(), "ca.pem")
	env := harness.StartFakeCommand(t, "--tls", ca, "--rows", "25", "--churn", "0")
	env["REQUESTS_CA_BUNDLE"], env["NO_PROXY"] = ca, "127.0.0.1"
	script := harness.RepoPath(t, "tests", "integration", "testdata", "pysnc_client.py")
	for _, login := range []string{"basic", "password", "client_credentials"} {
		assert.JSONEq(t, `{"read":25,"created":"first","updated":"second","deleted":true,"batch_updated":3,"batch_left":0}`,
			harness.MustRun(t, harness.Command{Program: python, Args: []string{script, login}, Env: env}), login)
	}
}
