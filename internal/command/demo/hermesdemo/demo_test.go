package hermesdemo

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDemoCopiesBothWaysWhateverTheUsersEnvironmentHolds(t *testing.T) {
	t.Setenv("KAFKA_TOPIC_PREFIX", "elsewhere.")
	var out strings.Builder
	require.NoError(t, Run(t.Context(), &out), out.String())
	assert.Contains(t, out.String(), "OK: 10000 records each way")
	t.Log(out.String())
}
