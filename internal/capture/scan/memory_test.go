package scan

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture/health"
)

func TestASnapshotGivesUpItsTurnAtItsFirstPage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const slots, turns = 2, 2 + spareTurns
		memory, monitor := NewMemory(slots, 1), health.NewMonitor(health.Config{}, health.Backfilling)
		begun := make(chan context.Context, turns+2)
		for range turns + 2 {
			go func() {
				if ctx, _, err := memory.AwaitTurn(t.Context(), monitor); err == nil {
					begun <- ctx
				}
			}()
		}
		synctest.Wait()
		require.Len(t, begun, turns)
		require.Equal(t, health.OnMemory, monitor.LongestWait().On)

		worker := memory.ForSnapshot(<-begun)
		ReleasePage(worker)
		ReleasePage(worker)
		synctest.Wait()
		require.Len(t, begun, turns, "one has left, and exactly one has taken its place")
	})
}
