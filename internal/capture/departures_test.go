package capture_test

import (
	"maps"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

// withServers runs test with a rig that watches three servers, beside printers that were never in its table.
func withServers(t *testing.T, test func(r *rig, ids, strangers []string)) {
	t.Helper()
	withClasses(t, fake.Options{}, func(r *rig) {
		r.watchServers()
		test(r, r.in.Seed(servers, fake.Seeding{Rows: 3}), r.in.Seed(printers, fake.Seeding{Rows: 10}))
	})
}

// disturb updates the first of two rows and deletes the second.
func (r *rig) disturb(ids []string) {
	r.in.Update(items, ids[0], nil)
	r.in.Delete(items, ids[1])
}

// crash leaves the cache as it was before the reader stopped.
func (r *rig) crash(run *running) {
	var before map[string][]byte
	r.cache.change(func() { before = maps.Clone(r.cache.values) })
	run.stop()
	r.cache.change(func() { r.cache.values = before })
}

func TestOnlyARowThatWasInTheTableDrawsADelete(t *testing.T) {
	withServers(t, func(r *rig, ids, strangers []string) {
		run := r.start()
		r.wait(time.Minute)
		r.take()
		r.disturb(strangers)
		r.wait(time.Hour)
		assert.Empty(t, r.take())

		run.stop()
		r.disturb(strangers[2:])
		r.in.Reclassify(items, ids[0], printers, nil)
		r.wait(time.Hour)
		r.in.ResetJournal()
		r.start()
		r.wait(time.Minute)
		r.disturb(strangers[4:])
		r.in.Reclassify(items, ids[1], printers, nil)
		r.in.Delete(items, ids[1])
		r.wait(time.Hour)
		assert.Equal(t, []string{"delete " + ids[0], "delete " + ids[1]}, summary(r.take()))
	})
}

func TestAfterACrashNoDepartureIsMissedAndTheNeedlessDeletesEnd(t *testing.T) {
	withServers(t, func(r *rig, ids, strangers []string) {
		run := r.start()
		r.wait(time.Hour)
		r.take()
		r.crash(run)
		r.in.Reclassify(items, ids[0], printers, nil)
		r.wait(time.Hour)
		run = r.start()
		r.wait(time.Minute)
		assert.Equal(t, []string{"delete " + ids[0]}, summary(r.take()))

		run.stop()
		r.start()
		r.wait(2 * capture.DefaultLateCommitWindow)
		r.disturb(strangers)
		r.in.Reclassify(items, ids[1], printers, nil)
		r.wait(time.Hour)
		assert.Equal(t, []string{"delete " + ids[1]}, summary(r.take()))
	})
}

func TestACheckpointThatDidNotFollowDeparturesDrawsNoNeedlessDelete(t *testing.T) {
	withServers(t, func(r *rig, ids, strangers []string) {
		r.table().DeleteOnFilterExit = false
		require.NoError(t, r.export())
		r.take()
		r.disturb(strangers)
		r.table().DeleteOnFilterExit = true
		r.start()
		r.wait(time.Minute)
		r.disturb(strangers[2:])
		r.in.Reclassify(items, ids[0], printers, nil)
		r.wait(time.Hour)
		assert.Equal(t, []string{"delete " + ids[0]}, summary(r.take()))
	})
}

func TestTheLastRowOfATableIsFoundToHaveLeft(t *testing.T) {
	withServers(t, func(r *rig, ids, _ []string) {
		r.in.Delete(items, ids[1])
		r.in.Delete(items, ids[2])
		require.NoError(t, r.export())
		r.take()
		r.in.Reclassify(items, ids[0], printers, nil)
		r.wait(time.Hour)
		require.NoError(t, r.export())
		assert.Equal(t, []string{"delete " + ids[0]}, summary(r.take()))
	})
}

func TestWhileTheRootFailsOnlyDeparturesWait(t *testing.T) {
	for name, outage := range map[string]bool{"an outage": true, "a refusal": false} {
		t.Run(name, func(t *testing.T) {
			withServers(t, func(r *rig, ids, strangers []string) {
				run := r.start()
				r.wait(time.Minute)
				r.take()
				if outage {
					r.in.SetFaults(fake.When(func(req fake.Request) bool { return req.Table == items },
						func(fake.Request) fake.Fault { return fake.Fault{Kind: fake.ServerError} }))
				} else {
					r.in.SetAccess(items, func(a *fake.Access) { a.Denied = true })
				}
				r.in.Reclassify(items, ids[0], printers, nil)
				r.disturb(strangers)
				for range 2 {
					r.in.Update(servers, ids[1], nil)
					r.wait(twoPolls)
					assert.Equal(t, []string{"update " + ids[1]}, summary(r.take()))
					r.wait(time.Hour)
					if assert.NoError(t, run.Status()[0].Problem); outage {
						assert.ErrorContains(t, run.Status()[0].DeletesProblem, "reclassified out of this table wait for u_item")
					}
					run.stop()
					run = r.start()
				}

				r.wait(time.Minute)
				r.in.SetFaults(nil)
				r.in.SetAccess(items, func(a *fake.Access) { a.Denied = false })
				r.wait(11 * time.Minute)
				assert.Equal(t, []string{"delete " + ids[0]}, summary(r.take()))
				assert.NoError(t, run.Status()[0].DeletesProblem)
			})
		})
	}
}

func TestStoredMembersAreHonoured(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		r.watchServers()
		old := fake.At(time.Now().Add(-time.Hour))
		r.in.Insert(servers, fake.Row{"sys_id": "stays"}, old)
		r.in.Insert(printers, fake.Row{"sys_id": "member"}, old)
		r.in.Insert(printers, fake.Row{"sys_id": "stranger"}, old)
		r.table().Alias, r.table().Deletes = items, capture.DeletesOff
		r.cache.values[itemsKey] = golden(t, "checkpoint-v1-members.json")
		r.wait(time.Minute)
		r.in.Update(items, "member", nil)
		r.in.Update(items, "stranger", nil)
		require.NoError(t, r.export())
		assert.Equal(t, []string{"delete member"}, summary(r.take()))
	})
}
