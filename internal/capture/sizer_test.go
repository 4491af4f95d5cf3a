package capture_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestAnswersCutAtRandomDoNotWearThePageSizeDown(t *testing.T) {
	const rows, pageSize = 20_000, 100
	cut := fake.Fault{Kind: fake.CutJSON}
	everyThird := func(req fake.Request) fake.Fault { return map[bool]fake.Fault{true: cut}[req.Seq%3 == 0] }
	for name, hook := range map[string]fake.Hook{"one in ten": fake.Sometimes(1, 0.1, cut), "every third": everyThird} {
		t.Run(name, func(t *testing.T) {
			withRig(t, fake.Options{}, func(r *rig) {
				r.table().PageSize, r.conf.BackfillParallelism = pageSize, 1
				r.seed(rows)
				r.in.SetFaults(hook)
				require.NoError(t, r.export())
				r.requireEachOnce("")
				assert.Less(t, len(r.in.Requests()), 5*rows/pageSize)
			})
		})
	}
}

func TestASizeThatIsAlwaysCancelledIsRarelyTriedAgain(t *testing.T) {
	withRig(t, fake.Options{Settings: fake.Settings{CancelAbove: 60}}, func(r *rig) {
		r.table().PageSize, r.conf.BackfillParallelism = 400, 1
		r.seed(20_000)
		require.NoError(t, r.export())
		r.requireEachOnce("")
		cancelled := 0
		for _, req := range r.in.Requests() {
			if req.Fault != "" {
				cancelled++
			}
		}
		assert.InDelta(t, 10, cancelled, 5, "of about 400 pages")
	})
}
