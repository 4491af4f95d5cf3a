package command

import (
	"context"
	"os"
	"runtime/debug"
	"time"

	"github.com/snconnect/snconnect/internal/status/live"
	"github.com/snconnect/snconnect/internal/wait"
)

// From largeEstate tables on, most of the heap is their state, which Go's default of 100 would double.
const largeEstate, largeEstateGCPercent = 500, 40

// collectSoonerForLargeEstates trades some CPU for memory, unless the user has chosen. It keeps looking, since streams
// and reloads add tables.
func collectSoonerForLargeEstates(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	for wait.Sleep(ctx, time.Second) == nil {
		tables := 0
		for _, in := range live.Process.Inputs() {
			tables += len(in.Config.Tables)
		}
		if tables >= largeEstate {
			debug.SetGCPercent(largeEstateGCPercent)
			return
		}
	}
}
