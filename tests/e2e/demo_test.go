package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/tests/harness"
)

func TestDemoPassesAndLeavesTheUsersSystemsAndDirectoriesAlone(t *testing.T) {
	t.Parallel()
	users := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the demo sent %s to the user's own instance", r.URL)
	}))
	defer users.Close()
	dir := t.TempDir()

	output := harness.MustRun(t, harness.Command{Args: []string{"demo"}, Dir: dir, Env: harness.Env{
		"TMPDIR":               dir,
		"SERVICENOW_URL":       users.URL,
		"SERVICENOW_TABLE":     "no_such_table",
		"SERVICENOW_QUERY":     "active=false",
		"KAFKA_BROKERS":        users.Listener.Addr().String(),
		"KAFKA_SASL_MECHANISM": "PLAIN",
		"KAFKA_TOPIC_PREFIX":   "elsewhere.",
		"CHECKPOINT_PATH":      "mine.db",
	}})

	t.Log(output)
	assert.Contains(t, output, "(tombstone)")
	assert.Contains(t, output, "OK: the last record of each key equals its row")
	assert.Contains(t, output, "OK: each of the 100 alerts became exactly one incident")
	assert.Regexp(t, `[1-9]\d* answers were lost`, output)
	assert.Contains(t, output, "The demo passed.")
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestDemoNamesItsChoicesWhenAskedForAnUnknownOne(t *testing.T) {
	t.Parallel()
	result := harness.Run(t, harness.Command{Args: []string{"demo", "kafka"}})
	assert.Equal(t, 1, result.Code)
	assert.Contains(t, result.Output, "snconnect demo hermes")
}
