package capture_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

// seedDeletes files deletes in the audit, spread over the tables. The rows themselves never were.
func (r *rig) seedDeletes(seeding fake.Seeding, tables ...string) {
	seeding.Values = func(i int) fake.Row {
		return fake.Row{"tablename": tables[i%len(tables)], "documentkey": fmt.Sprintf("dead%028x", i)}
	}
	r.in.Seed(audit, seeding)
}

func TestAFloodOfDeletesFromAnUnwatchedTableIsNotFetched(t *testing.T) {
	withRig(t, quickAnswers(), func(r *rig) {
		r.table().Deletes = capture.DeletesTombstone
		r.defineTable(others)
		ids := r.seed(3)
		r.in.Delete(items, ids[0])
		r.following()
		r.in.ResetJournal()

		r.seedDeletes(fake.Seeding{Rows: 100_000, From: r.in.Now()}, others)
		r.in.Delete(items, ids[1])
		r.in.Update(items, ids[2], nil)
		r.wait(twoPolls + time.Second)
		assert.ElementsMatch(t, []string{"delete " + ids[1], "update " + ids[2]}, summary(r.take()))
		r.wait(2 * capture.DefaultLateCommitWindow)
		assert.Less(t, r.rowsServedFrom(audit), 1000)
		assert.Empty(t, r.take())
	})
}

func TestAfterALongStopTheAuditIsReadOnceForAllTables(t *testing.T) {
	const deletes = 20_000
	withRig(t, quickAnswers(), func(r *rig) {
		r.table().Deletes = capture.DeletesTombstone
		r.in.Delete(items, r.seed(2)[0])
		tables := []string{items}
		for i := range 9 {
			tables = append(tables, fmt.Sprint("u_more", i))
			r.addTable(tables[i+1], 1)
		}
		r.following().stop()
		r.seedDeletes(fake.Seeding{Rows: deletes, From: r.in.Now(), Span: 30 * time.Minute}, tables...)
		r.wait(time.Hour)

		r.in.ResetJournal()
		r.start()
		r.wait(2 * capture.DefaultLateCommitWindow)
		ids := idsOf(r.take())
		assert.Equal(t, deletes, len(ids))
		assert.Equal(t, deletes, len(slices.Compact(slices.Sorted(slices.Values(ids)))))
		assert.Less(t, r.rowsServedFrom(audit), deletes*5/4)
	})
}

func TestASubclassMadeLaterHasItsDeletesHoweverTheAuditsFilterIsTreated(t *testing.T) {
	for _, denial := range []fake.Denial{fake.TermHonoured, fake.QueryForbidden, fake.TermDropped, fake.NoRows, fake.OrderIgnored} {
		for when, atStart := range map[string]bool{"from the start": true, "later": false} {
			t.Run(string(denial)+" "+when, func(t *testing.T) {
				withRig(t, fake.Options{}, func(r *rig) {
					deny := func() {
						r.in.SetAccess(audit, func(a *fake.Access) { a.NoMatchFields, a.QueryDenial = []string{"tablename"}, denial })
					}
					r.table().Deletes = capture.DeletesTombstone
					r.defineTable(others)
					ids := r.seed(3)
					r.in.Delete(items, ids[0])
					if atStart {
						deny()
					}
					r.following()
					deny()

					r.in.Define(fake.Table{Name: subItems, Parent: items})
					newcomer := r.in.Insert(subItems, nil)
					r.in.Delete(subItems, newcomer)
					r.in.Delete(items, ids[1])
					r.in.Delete(others, r.in.Insert(others, nil))
					r.wait(time.Hour)
					assert.ElementsMatch(t, []string{"delete " + newcomer, "delete " + ids[1]}, summary(r.take()))
					if denial == fake.TermHonoured {
						filtered := func(req fake.Request) bool { return req.Table == audit && strings.Contains(req.Query, "tablenameIN") }
						assert.NotEmpty(t, r.served(filtered))
					}
				})
			})
		}
	}
}

func TestASubclassMadeJustBeforeALongStopHasItsDeletes(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().Deletes = capture.DeletesTombstone
		r.in.Delete(items, r.seed(2)[0])
		run := r.following()
		r.in.Define(fake.Table{Name: subItems, Parent: items})
		id := r.in.Insert(subItems, nil)
		r.in.Delete(subItems, id)
		r.wait(twoPolls) // The position may pass the delete before the class is known.
		run.stop()
		r.wait(time.Hour)
		require.NoError(t, r.export())
		assert.Equal(t, []string{"delete " + id}, summary(r.take()))
	})
}
