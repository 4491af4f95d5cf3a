package capture_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestACappedLimitLosesNoRowBehindHiddenOnes(t *testing.T) {
	for name, settings := range map[string]fake.Settings{
		"with the rows scanned in a header": {MaxLimit: 100},
		"without":                           {MaxLimit: 100, OmitUncountedTotal: true},
	} {
		t.Run(name, func(t *testing.T) {
			inBothPhases(t, fake.Options{Settings: settings}, func(r *rig, stamp time.Time) {
				ids := r.in.Seed(items, fake.Seeding{Rows: 3000, From: stamp, Values: orderedIDs})
				r.in.Hide(items, ids[1000:1300]...)
				require.NoError(r.t, r.export())
				r.requireEachOnce("")

				inspectors, err := capture.NewInspectors(r.connected())
				require.NoError(r.t, err)
				_, err = inspectors[0].Probe(r.t.Context())
				require.NoError(r.t, err)
				require.NoError(r.t, inspectors[0].Scan(r.t.Context(), capture.Rows{}, func(batch *emit.Batch) error {
					batch.Ack = func() {}
					r.deliver(batch)
					return nil
				}))
				r.requireEachOnce("")
			})
		})
	}
}

func TestACapThatAppearsWhileFollowingLosesNoRow(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.seed(5)
		r.following()
		r.in.Set(func(s *fake.Settings) { s.MaxLimit = 100 })
		ids := r.in.Seed(items, fake.Seeding{Rows: 3000, From: r.in.Now(), Values: orderedIDs})
		r.in.Hide(items, ids[1000:1300]...)
		r.wait(time.Hour)
		r.requireEachOnce("sys_updated_on>=2000-01-01 00:00:00")
	})
}

func TestACappedLimitLosesNoDelete(t *testing.T) {
	withRig(t, fake.Options{Settings: fake.Settings{MaxLimit: 100}}, func(r *rig) {
		r.table().Deletes = capture.DeletesTombstone
		ids := r.seed(1000)
		r.following()
		var want []string
		for i, id := range ids[:600] {
			r.in.Delete(items, id)
			if i%3 == 0 {
				want = append(want, id)
			} else {
				r.in.Restore(items, id, fake.Unstamped())
			}
		}
		r.wait(time.Hour)
		deletes := only(r.take(), func(event delivered) bool { return event.Operation == emit.OpDelete })
		assert.ElementsMatch(t, want, idsOf(deletes))
	})
}

func TestHiddenRowsAreNotTakenForACap(t *testing.T) {
	withRig(t, fake.Options{Settings: fake.Settings{OmitUncountedTotal: true}}, func(r *rig) {
		ids := r.in.Seed(items, fake.Seeding{Rows: 20_000, Values: orderedIDs})
		r.in.Hide(items, ids[100:1300]...)
		require.NoError(t, r.export())
		r.requireEachOnce("")
		assert.NotContains(t, r.log.text(), "sysparm_limit")
		assert.Less(t, r.in.Stats().Requests, 150, "pages of 100 rows would take 200")
	})
}

func TestALoweredLimitIsFoundThoughRowsAreHiddenWhereItIsLookedFor(t *testing.T) {
	for limit, runs := range map[int][][2]int{40: {{40, 80}, {500, 755}}, 25: {{0, 30}, {500, 780}}, 100: {{100, 200}}} {
		withRig(t, fake.Options{Settings: fake.Settings{MaxLimit: limit, OmitUncountedTotal: true}}, func(r *rig) {
			ids := r.in.Seed(items, fake.Seeding{Rows: 1500, Values: orderedIDs})
			for _, run := range runs {
				r.in.Hide(items, ids[run[0]:run[1]]...)
			}
			require.NoError(t, r.export())
			r.requireEachOnce("")
			assert.Contains(t, r.log.text(), "lowers sysparm_limit")
		})
	}
}
