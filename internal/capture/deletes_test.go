package capture_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/fake"
)

const audit = "sys_audit_delete"

func TestADeleteIsAnEventOrATombstone(t *testing.T) {
	for mode, body := range map[capture.Deletes][]byte{capture.DeletesEvent: []byte(`{"sys_id":"a"}`), capture.DeletesTombstone: nil} {
		withRig(t, fake.Options{}, func(r *rig) {
			r.table().Deletes = mode
			r.in.Insert(items, fake.Row{"sys_id": "a"})
			r.following()
			r.in.Delete(items, "a") // the table's last row, and the audit's first
			r.wait(time.Hour)
			events := r.take()
			require.Equal(t, []string{"delete a"}, summary(events))
			assert.Equal(t, body, events[0].Body)
			assert.Less(t, events[0].at.Sub(events[0].Stamp.Time()), 12*time.Second)
		})
	}
}

func TestDeletesFromSevenHundredSubclassesAndALaterOneArrive(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().Deletes = capture.DeletesEvent
		classes := []string{items}
		for i := range 720 {
			classes = append(classes, fmt.Sprintf("u_class_with_a_long_name_%d", i))
			r.in.Define(fake.Table{Name: classes[i+1], Parent: classes[i/9]})
		}
		r.in.Define(itemTable("u_item_unrelated", ""))
		r.seed(1)
		r.following()

		r.in.Define(fake.Table{Name: "u_newcomer", Parent: classes[700]})
		var want []string
		for _, class := range append(classes, "u_newcomer") {
			id := r.in.Insert(class, nil)
			r.in.Delete(class, id)
			want = append(want, "delete "+id)
		}
		r.in.Delete("u_item_unrelated", r.in.Insert("u_item_unrelated", nil))
		r.wait(time.Hour)
		assert.ElementsMatch(t, want, summary(r.take()))
	})
}

func TestARestoredRowIsSentAgainEvenWithItsOldStamp(t *testing.T) {
	for name, c := range map[string]struct {
		gap     time.Duration
		options []fake.ChangeOption
		want    []emit.Operation
	}{
		"at once":                   {0, []fake.ChangeOption{fake.Unstamped()}, []emit.Operation{emit.OpInsert}},
		"after the delete went out": {time.Minute, []fake.ChangeOption{fake.Unstamped()}, []emit.Operation{emit.OpDelete, emit.OpInsert}},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, fake.Options{}, func(r *rig) {
				r.table().Deletes = capture.DeletesTombstone
				id := r.seed(2)[0]
				r.following()
				r.in.Delete(items, id)
				r.wait(c.gap)
				r.in.Restore(items, id, c.options...)
				r.wait(time.Hour)
				var got []emit.Operation
				for _, event := range r.take() {
					got = append(got, event.Operation)
				}
				assert.Equal(t, c.want, got)
			})
		})
	}
}

func TestTheLastLookAtAnEarlierDeleteDoesNotUndoALaterRestore(t *testing.T) {
	withRig(t, fake.Options{History: capture.DefaultLateCommitWindow}, func(r *rig) {
		r.table().Deletes = capture.DeletesTombstone
		ids := r.seed(3)
		restored, companion := ids[0], ids[1]
		r.following()
		r.in.Delete(items, companion)
		var whileGone time.Time
		for _, then := range []time.Duration{7 * time.Minute, time.Minute} {
			r.in.Delete(items, restored)
			whileGone = r.in.Now().Add(time.Second)
			r.wait(2 * time.Second)
			r.in.Restore(items, restored, fake.Unstamped())
			r.wait(then)
		}
		// Only the first delete is looked up together with the companion's.
		r.in.SetFaults(fake.When(func(req fake.Request) bool { return strings.Contains(req.Query, companion) },
			func(fake.Request) fake.Fault { return fake.Fault{Lag: r.in.Now().Sub(whileGone)} }))
		r.wait(time.Hour)
		events := only(r.take(), func(event delivered) bool { return event.ID == restored })
		assert.Equal(t, emit.OpInsert, events[len(events)-1].Operation)
	})
}

func TestALaggingReplicaThatStillShowsARowOnlyDelaysItsDelete(t *testing.T) {
	withRig(t, fake.Options{History: time.Minute}, func(r *rig) {
		r.table().Deletes = capture.DeletesTombstone
		id := r.seed(2)[0]
		r.following()
		r.in.SetFaults(func(req fake.Request) fake.Fault {
			return fake.Fault{Lag: map[string]time.Duration{items: 30 * time.Second}[req.Table]}
		})
		r.in.Delete(items, id)
		r.wait(90 * time.Second)
		events := r.take()
		require.NotEmpty(t, events)
		assert.Equal(t, emit.OpDelete, events[len(events)-1].Operation)
	})
}

func TestAnUnreadableAuditStopsTheTable(t *testing.T) {
	for name, deny := range map[string]func(*fake.Instance){
		"403":           func(in *fake.Instance) { in.SetAccess(audit, func(a *fake.Access) { a.Denied = true }) },
		"hidden rows":   func(in *fake.Instance) { in.HideWhere(audit, func(*fake.Record) bool { return true }) },
		"hidden column": func(in *fake.Instance) { in.HideField(audit, "documentkey") },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, fake.Options{}, func(r *rig) {
				r.table().Deletes = capture.DeletesEvent
				r.in.Delete(items, r.seed(2)[0])
				deny(r.in)
				require.ErrorContains(t, r.export(), audit)
				assert.Empty(t, r.take())
			})
		})
	}
}

func TestAnAuditThatOnlyLooksEmptyLosesNoDelete(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().Deletes = capture.DeletesEvent
		id := r.seed(2)[0]
		r.in.SetAccess(audit, func(a *fake.Access) { a.DeniedAsEmpty = true })
		r.following()
		assert.Contains(t, r.log.text(), "WARN Table sys_audit_delete: sys_audit_delete shows no rows")
		r.in.Delete(items, id)
		r.wait(3 * time.Hour)
		r.in.SetAccess(audit, func(a *fake.Access) { a.DeniedAsEmpty = false })
		r.wait(time.Minute)
		assert.Equal(t, []string{"delete " + id}, summary(r.take()))
	})
}

func TestAnAuditPrunedPastThePositionIsReported(t *testing.T) {
	for _, pruned := range []bool{true, false} {
		withRig(t, fake.Options{}, func(r *rig) {
			r.table().Deletes = capture.DeletesEvent
			ids := r.seed(4)
			r.in.Delete(items, ids[0])
			r.following().stop()
			r.in.Delete(items, ids[1])
			r.wait(48 * time.Hour)
			if pruned {
				r.in.PruneAudit(r.in.Now().Add(-time.Hour))
			}
			r.in.Delete(items, ids[2])
			require.NoError(t, r.export())
			if pruned {
				assert.Regexp(t, "ERROR .*pruned.*verify --repair", r.log.text())
				assert.Equal(t, ids[2:3], idsOf(r.take()))
			} else {
				assert.NotContains(t, r.log.text(), "ERROR")
				assert.Equal(t, ids[1:3], idsOf(r.take()))
			}
		})
	}
}

func TestWithoutTheClassTableDeletesWorkOnlyWhereThereAreNoSubclasses(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().Deletes = capture.DeletesEvent
		r.in.Define(fake.Table{Name: subItems, Parent: items})
		r.in.SetAccess("sys_db_object", func(a *fake.Access) { a.Denied = true })
		id := r.seed(2)[0]
		r.following().stop()
		r.in.Delete(items, id)
		require.NoError(t, r.export())
		assert.Equal(t, []string{"delete " + id}, summary(r.take()))

		r.in.Insert(subItems, nil)
		require.ErrorContains(t, r.export(), "sys_db_object")
	})
}
