package capture_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestARowThatChangesBetweenTheTwoReadsEndsRight(t *testing.T) {
	races := map[string]struct {
		change func(r *rig, id string)
		sent   bool
	}{
		"updated":           {func(r *rig, id string) { r.in.Update(servers, id, fake.Row{"os": "new"}) }, true},
		"moved to a child":  {func(r *rig, id string) { r.in.Reclassify(items, id, linux, nil) }, true},
		"moved to a cousin": {func(r *rig, id string) { r.in.Reclassify(items, id, printers, nil) }, true},
		"moved unstamped":   {func(r *rig, id string) { r.in.Reclassify(items, id, printers, nil, fake.Unstamped()) }, true},
		"out of the filter": {func(r *rig, id string) { r.in.Update(items, id, fake.Row{"kind": "out"}) }, false},
		"hidden":            {func(r *rig, id string) { r.in.Hide(items, id) }, false},
		"deleted":           {func(r *rig, id string) { r.in.Delete(items, id) }, false},
	}
	readers := map[string]func(*rig) (id string){
		"backfill": func(r *rig) string { return r.in.Seed(servers, fake.Seeding{Rows: 1})[0] },
		"full refresh": func(r *rig) string {
			r.table().FullRefresh = 24 * time.Hour
			return r.in.Seed(servers, fake.Seeding{Rows: 1})[0]
		},
		"tail":      func(r *rig) string { return r.in.Insert(servers, nil, fake.Late(time.Second)) },
		"late pass": func(r *rig) string { return r.in.Insert(servers, nil, fake.Late(2*time.Minute)) },
	}
	for reader, prepare := range readers {
		for name, race := range races {
			t.Run(reader+"/"+name, func(t *testing.T) {
				withClasses(t, fake.Options{}, func(r *rig) {
					r.filter("kind!=out")
					r.seed(1)
					id := prepare(r)
					r.beforeFirstRead(servers, func() { race.change(r, id) })
					r.start()
					r.wait(20 * time.Minute)
					events := only(r.take(), func(d delivered) bool { return d.ID == id })
					require.Positive(t, r.requestsTo(servers))
					if race.sent {
						require.Len(t, events, 1)
						r.requireWhole(events)
					} else {
						assert.Empty(t, events)
					}
					assert.NotContains(t, r.log.text(), "WARN")
				})
			})
		}
	}
}

func TestARowThatChangesAtEveryRequestIsStillRefreshed(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		r.table().FullRefresh = time.Hour
		id := r.in.Insert(servers, fake.Row{"os": "Linux"})
		r.in.SetFaults(func(fake.Request) fake.Fault {
			r.in.Update(items, id, nil)
			return fake.Fault{}
		})
		require.NoError(t, r.export())
		require.Len(t, r.events, 1)
		assert.Equal(t, "Linux", r.events[0].field("os"))
	})
}

func TestARowThatALaggingReplicaKeptFromItsClassGetsItsColumnsLater(t *testing.T) {
	withClasses(t, fake.Options{History: time.Hour}, func(r *rig) {
		r.seed(1)
		r.following()
		r.in.SetFaults(fake.When(func(req fake.Request) bool { return req.Table == servers },
			func(fake.Request) fake.Fault { return fake.Fault{Lag: 5 * time.Minute} }))
		r.in.Insert(servers, fake.Row{"os": "Linux"})
		r.wait(twoPolls)
		require.Len(t, r.take(), 1)
		r.wait(20 * time.Minute)
		require.Len(t, r.events, 1)
		r.requireWhole(r.events)
	})
}

func TestARowThatIsReclassifiedOutOfTheTableIsAnExit(t *testing.T) {
	for name, prepare := range map[string]func(*rig){
		"alone":                func(*rig) {},
		"with a query":         func(r *rig) { r.filter("kind!=out") },
		"with subclass_fields": func(r *rig) { r.table().SubclassFields = true },
		"without deletes":      func(r *rig) { r.table().Deletes = capture.DeletesOff },
	} {
		t.Run(name, func(t *testing.T) {
			withClasses(t, fake.Options{}, func(r *rig) {
				r.watchServers()
				prepare(r)
				ids := r.in.Seed(servers, fake.Seeding{Rows: 3})
				run := r.start()
				r.wait(time.Minute)
				r.take()

				r.in.Insert(printers, nil) // A new row has had no other class.
				r.in.Reclassify(items, ids[0], printers, nil)
				r.in.Reclassify(items, ids[1], items, nil, fake.Late(2*time.Minute))
				r.in.Reclassify(items, ids[2], linux, nil)
				r.wait(twoPolls)
				assert.ElementsMatch(t, []string{"delete " + ids[0], "update " + ids[2]}, summary(r.take()))
				run.stop()
				r.start()
				r.wait(6 * time.Minute)
				assert.Equal(t, []string{"delete " + ids[1]}, summary(r.take()))

				r.in.Reclassify(items, ids[0], linux, nil)
				r.wait(time.Hour)
				assert.Equal(t, []string{"update " + ids[0]}, summary(r.take()))
			})
		})
	}
}

func TestARowThatIsReclassifiedAndDeletedWhileStoppedGetsATombstone(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		r.watchServers()
		r.table().SubclassFields = true
		id := r.in.Seed(servers, fake.Seeding{Rows: 2})[0]
		require.NoError(t, r.export())
		r.take()
		r.in.Reclassify(items, id, printers, nil)
		r.in.Delete(items, id)
		r.wait(time.Hour)
		require.NoError(t, r.export())
		require.Equal(t, []string{"delete " + id}, summary(r.events))
		assert.Nil(t, r.events[0].Body)
		assert.Empty(t, r.events[0].Class, "the class that it was deleted from is not one of this table's")
	})
}

func TestWithoutOnFilterExitTheRootTableIsLeftAlone(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		r.watchServers()
		r.table().DeleteOnFilterExit = false
		id := r.in.Seed(servers, fake.Seeding{Rows: 2})[0]
		r.following()
		r.in.Reclassify(items, id, printers, nil)
		r.wait(time.Minute)
		assert.Empty(t, r.take())
		assert.Zero(t, r.requestsTo(items))
	})
}

func TestARootTableThatTheUserCannotReadStopsNothingAndIsReported(t *testing.T) {
	for _, access := range []fake.Access{{Denied: true}, {DeniedAsEmpty: true}} {
		withClasses(t, fake.Options{}, func(r *rig) {
			r.watchServers()
			r.in.SetAccess(items, func(a *fake.Access) { *a = access })
			id := r.in.Seed(servers, fake.Seeding{Rows: 2})[0]
			r.following()
			r.wait(time.Hour)
			r.in.Update(servers, id, nil)
			r.wait(twoPolls)
			assert.Equal(t, []string{"update " + id}, summary(r.take()))
			assert.Contains(t, r.log.text(), "on_filter_exit misses the rows that are reclassified out of this table")
		})
	}
}
