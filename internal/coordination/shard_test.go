package coordination

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

// These values must never change: during an upgrade, two releases would read one table and leave another unread.
func TestShardsAreTheSameInEveryRelease(t *testing.T) {
	counts := []int{1, 2, 3, 5, 16, 100}
	for alias, want := range map[string][]int{
		"incident":       {0, 0, 0, 0, 12, 89},
		"change_request": {0, 1, 2, 4, 6, 77},
		"cmdb_ci":        {0, 1, 2, 2, 2, 96},
		"problem":        {0, 0, 2, 2, 14, 51},
		"sys_user":       {0, 0, 0, 0, 10, 55},
		"sc_req_item":    {0, 1, 1, 1, 7, 30},
		"task_sla":       {0, 0, 0, 3, 8, 32},
		"p1.incidents":   {0, 0, 0, 0, 0, 55},
	} {
		for i, count := range counts {
			assert.Equal(t, want[i], ShardOf(alias, count), "%s among %d shards", alias, count)
		}
	}
}

func TestANewShardTakesItsShareAndNothingElseMoves(t *testing.T) {
	const tables = 2000
	for count := 1; count < 8; count++ {
		moved := 0
		for i := range tables {
			alias := fmt.Sprintf("u_table_%d", i)
			if after := ShardOf(alias, count+1); after != ShardOf(alias, count) {
				assert.Equal(t, count, after, "%s moved between old shards", alias)
				moved++
			}
		}
		assert.InEpsilon(t, tables/(count+1), moved, 0.2, "from %d shards", count)
	}
}
