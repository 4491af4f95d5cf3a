package tableinput

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/servicenow"
)

func TestPriorityCanBeADefault(t *testing.T) {
	tables, err := parseTables(t, "table_defaults: {priority: low}, tables: [{name: a}, {name: b, priority: normal}]")
	require.NoError(t, err)
	assert.Equal(t, []servicenow.Rank{servicenow.RankLow, servicenow.RankNormal}, []servicenow.Rank{tables[0].Priority, tables[1].Priority})
}

func TestABadMaxPollIntervalIsRefusedByName(t *testing.T) {
	for value, want := range map[string]string{"2s": "less than poll_interval (5s)", "soon": "", "-1m": "", "300": ""} {
		_, err := parseTables(t, "max_poll_interval: '"+value+"', tables: [{name: a}]")
		assert.ErrorContains(t, err, "max_poll_interval", value)
		assert.ErrorContains(t, err, want, value)
	}
}
