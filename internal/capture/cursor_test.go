package capture_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestRowsThatTheCountSawAndThePageDidNotAreBackfilled(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		ids := r.seed(10)
		r.conf.BackfillParallelism = 1
		asked := 0
		r.in.SetFaults(func(req fake.Request) fake.Fault {
			if isPoll := strings.HasPrefix(req.Query, "sys_updated_on>="); isPoll || len(req.Fields) > 0 {
				return fake.Fault{}
			}
			if asked++; asked <= 2 { // the first page, and the counted one that would prove the end
				r.in.Hide(items, ids...)
			} else {
				r.in.Unhide(items, ids...)
			}
			return fake.Fault{}
		})
		require.NoError(t, r.export())
		r.requireEachOnce("")
	})
}
