package hermesdemo

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDemoCopiesBothWaysWhateverTheUsersEnvironmentHolds(t *testing.T) {
	t.Setenv("HERMES_INSTANCE", "other")
	t.Setenv("HERMES_PASSWORD", "other")
	var out strings.Builder
	require.NoError(t, Run(t.Context(), &out), out.String())
	assert.Contains(t, out.String(), "OK: 10000 records each way")
	assert.Contains(t, out.String(), "events [local] -> events [SN]")
	t.Log(out.String())
}
