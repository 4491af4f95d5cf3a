package capture_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func named(ids ...string) checkpoint.Selection {
	return checkpoint.Selection{From: servicenow.Beginning, IDs: ids}
}

func TestAMissingRowIsSentAsTheDeleteThatTheSettingsCallFor(t *testing.T) {
	for name, c := range map[string]struct {
		deletes       capture.Deletes
		exits, insist bool
		want          map[string]string // bodies by id
	}{
		"no deletes":     {want: map[string]string{}},
		"insisted on":    {insist: true, want: map[string]string{"gone": "", "left": ""}},
		"tombstones":     {deletes: capture.DeletesTombstone, want: map[string]string{"gone": ""}},
		"events":         {deletes: capture.DeletesEvent, want: map[string]string{"gone": `{"sys_id":"gone"}`}},
		"exits":          {exits: true, want: map[string]string{"left": `{"sys_id":"left"}`}},
		"both, insisted": {deletes: capture.DeletesTombstone, exits: true, insist: true, want: map[string]string{"gone": "", "left": ""}},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, fake.Options{}, func(r *rig) {
				r.filter("kind=a")
				r.table().Deletes, r.table().DeleteOnFilterExit = c.deletes, c.exits
				for _, id := range []string{"gone", "left", "hidden", "other"} {
					r.in.Insert(items, fake.Row{"sys_id": id, "kind": "a"}, fake.At(r.in.Now().Add(-time.Hour)))
				}
				run := r.following()
				r.in.Delete(items, "gone", fake.Unaudited())
				r.in.Update(items, "left", fake.Row{"kind": "b"}, fake.Unstamped())
				r.in.Hide(items, "hidden")
				selection := named("gone", "left", "hidden")
				selection.DeleteMissing = c.insist
				resend := r.resend(run, selection)
				r.wait(10 * time.Second)

				got := map[string]string{}
				for _, event := range r.take() {
					assert.EqualValues(t, "delete", event.Operation)
					got[event.ID] = string(event.Body)
				}
				assert.Equal(t, c.want, got)
				assert.Equal(t, checkpoint.Tally{Rows: 3, Hidden: 1, Deleted: len(c.want), Skipped: 2 - len(c.want)}, r.stateOf(resend).Tally)
			})
		})
	}
}

func TestARowOutsideTheRestOfTheSelectionHasNotGone(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		selection := named(r.seed(2)...)
		selection.Query, selection.DeleteMissing = "kind=none", true
		resend := r.resend(r.following(), selection)
		r.wait(time.Minute)
		assert.Empty(t, r.take())
		assert.Equal(t, checkpoint.Tally{Rows: 2, Skipped: 2}, r.stateOf(resend).Tally)
	})
}

// lagBehind makes the table look as it did before a time, for a while from now on.
func (r *rig) lagBehind(appeared time.Time, lasting time.Duration) {
	until := time.Now().Add(lasting)
	r.in.SetFaults(func(req fake.Request) (fault fake.Fault) {
		if req.Table == items && time.Now().Before(until) {
			fault.Lag = time.Since(appeared) + 10*time.Second
		}
		return fault
	})
}

func TestALaggingReplicaMakesNoResendDeleteThatLasts(t *testing.T) {
	const history = 6 * time.Minute
	insert := func(r *rig) string { return r.in.Insert(items, nil) }
	restore := func(r *rig) string {
		id := r.in.Rows(items)[0]["sys_id"]
		r.pause()
		r.wait(noticed)
		r.in.Delete(items, id)
		r.wait(time.Minute)
		r.in.Restore(items, id, fake.Unstamped())
		r.resume()
		return id
	}
	for name, c := range map[string]struct {
		appear  func(r *rig) string
		lag     time.Duration
		deletes int
	}{
		"of a new row, briefly":  {insert, 15 * time.Second, 0},
		"of a new row, for long": {insert, 3 * time.Minute, 1},
		"of a restored row":      {restore, 3 * time.Minute, 0},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, fake.Options{History: history}, func(r *rig) {
				r.table().Deletes = capture.DeletesTombstone
				r.seed(3)
				r.wait(history)
				run := r.following()
				id := c.appear(r)
				appeared := time.Now()
				r.wait(2 * time.Minute)
				events := r.take()
				require.Equal(t, "insert "+id, summary(events)[len(events)-1])

				r.lagBehind(appeared, c.lag)
				resend := r.resend(run, named(id))
				r.wait(10 * time.Second)
				require.Equal(t, 1, r.stateOf(resend).Missing)
				r.wait(2 * capture.DefaultLateCommitWindow)
				assert.Equal(t, checkpoint.ResendState{
					Receipt: checkpoint.Receipt{ID: resend, Tally: checkpoint.Tally{Rows: 1, Deleted: c.deletes}}, Stage: checkpoint.Done, Total: 1,
				}, r.stateOf(resend))
				events = r.take()
				assert.Contains(t, []string{"read " + id, "insert " + id}, summary(events)[len(events)-1])
			})
		})
	}
}

func TestTheDeleteOfARecentRowWaitsSecondsRatherThanTheWindow(t *testing.T) {
	for name, leave := range map[string]func(r *rig, id string){
		"gone":            func(r *rig, id string) { r.in.Delete(items, id, fake.Unaudited()) },
		"left":            func(r *rig, id string) { r.in.Update(items, id, fake.Row{"kind": "b"}) },
		"left, unstamped": func(r *rig, id string) { r.in.Update(items, id, fake.Row{"kind": "b"}, fake.Unstamped()) },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, fake.Options{}, func(r *rig) {
				r.filter("kind=a")
				r.in.Insert(items, fake.Row{"kind": "a"})
				run := r.following()
				id := r.in.Insert(items, fake.Row{"kind": "a"})
				r.wait(time.Minute)
				r.take()
				leave(r, id)
				selection := named(id)
				selection.DeleteMissing = true
				r.resend(run, selection)
				r.wait(25 * time.Second)
				assert.Equal(t, []string{"delete " + id}, summary(r.take()))
				r.wait(2 * capture.DefaultLateCommitWindow)
				assert.Empty(t, r.take())
			})
		})
	}
}

func TestAResendByIDDoesNotLeaveARowToALatePass(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.seed(1)
		run := r.following()
		r.wait(time.Minute)
		id := r.in.Insert(items, nil, fake.At(r.in.Now().Add(-8*time.Minute)))
		resend := r.resend(run, named(id))
		r.wait(5 * time.Second)
		require.Equal(t, checkpoint.Done, r.stateOf(resend).Stage)
		assert.Equal(t, []string{"insert " + id}, summary(r.take()))
		r.wait(2 * capture.DefaultLateCommitWindow)
		assert.Empty(t, r.take())
	})
}

func TestAResendTakesItsDeletesToTheClassThatItNames(t *testing.T) {
	withClasses(t, fake.Options{}, func(r *rig) {
		longAgo := fake.At(r.in.Now().Add(-time.Hour))
		for _, id := range []string{"gone", "moved", "stayed"} {
			r.in.Insert(linux, fake.Row{"sys_id": id}, longAgo)
		}
		run := r.following()
		r.in.Delete(items, "gone", fake.Unaudited())
		r.in.Reclassify(items, "moved", printers, nil, longAgo)
		selection := named("gone", "moved", "stayed")
		selection.DeleteMissing, selection.Class = true, linux
		resend := r.resend(run, selection)
		r.wait(10 * time.Second)

		byID := map[string][]delivered{}
		for _, event := range r.take() {
			byID[event.ID] = append(byID[event.ID], event)
		}
		assert.Equal(t, []string{"delete " + linux}, classSummary(byID["gone"]))
		assert.Equal(t, []string{"delete " + linux, "read " + printers}, classSummary(byID["moved"]))
		assert.Equal(t, []string{"read " + linux}, classSummary(byID["stayed"]))
		assert.Equal(t, checkpoint.Tally{Rows: 3, Deleted: 2}, r.stateOf(resend).Tally)
	})
}

func TestAMissingRowIsStillDeletedAfterARestart(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().Deletes = capture.DeletesTombstone
		ids := r.seed(2)
		run := r.following()
		r.in.Delete(items, ids[0], fake.Unaudited())
		resend := r.resend(run, named(ids...))
		r.wait(time.Second)
		run.stop()
		require.Equal(t, 1, r.stateOf(resend).Missing)
		r.start()
		r.wait(time.Minute)
		assert.Equal(t, []string{"read " + ids[1], "delete " + ids[0]}, summary(r.take()))
	})
}
