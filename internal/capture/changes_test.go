package capture_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/fake"
)

// following starts a reader, and returns once the rows so far have been delivered and forgotten.
func (r *rig) following() *running {
	run := r.start()
	r.wait(time.Minute)
	r.take()
	return run
}

func TestOperationTellsReadInsertAndUpdate(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		old := r.seed(1)[0]
		r.start()
		r.wait(time.Minute)
		r.in.Insert(items, fake.Row{"sys_id": "new"})
		r.wait(time.Minute)
		r.in.Update(items, "new", nil)
		r.wait(time.Hour)
		assert.Equal(t, []string{"read " + old, "insert new", "update new"}, summary(r.take()))
	})
}

func TestALateRowIsSentWithinTwiceItsLatenessAndTwoPolls(t *testing.T) {
	for _, poll := range []time.Duration{time.Second, 5 * time.Second} {
		withRig(t, fake.Options{CountersOnly: true}, func(r *rig) {
			r.table().PollInterval = poll
			r.seed(1)
			run := r.following()
			lateness := map[string]time.Duration{}
			for late := time.Second; late <= 10*time.Minute; late += late/10 + time.Second {
				for range 3 {
					lateness[r.in.Insert(items, nil, fake.Late(late))] = late
					r.wait(3700 * time.Millisecond)
				}
			}
			r.wait(30 * time.Minute)
			events := r.take()
			require.Len(t, events, len(lateness))
			for _, event := range events {
				// Two seconds are for stamps being whole ones, and read only once closed.
				assert.LessOrEqual(t, event.at.Sub(event.Stamp.Time()), 2*lateness[event.ID]+2*poll+2*time.Second, "late by %v", lateness[event.ID])
			}
			assert.Greater(t, run.Status()[0].Late, int64(len(events)*3/4))
		})
	}
}

func TestABulkUpdateInsideTheWindowIsSentOnceEvenAcrossARestart(t *testing.T) {
	withRig(t, fake.Options{CountersOnly: true}, func(r *rig) {
		const rows = 200_000
		r.seed(rows)
		r.table().Fields, r.table().Start, r.table().PageSize = []string{"n"}, capture.Start{Now: true}, 10_000
		r.conf.LateCommitWindow = time.Minute
		run := r.following()
		r.in.BulkUpdate(items, rows, fake.Row{"n": "1"})
		r.wait(20 * time.Second)
		run.stop()
		r.start()
		r.wait(2 * time.Minute)
		r.requireEachOnce("")
	})
}

func TestPastItsMemoryTheReaderRepeatsRowsOnceAndLosesNone(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		ids := r.seed(100)
		r.conf.MaxRemembered = 40
		r.following()
		r.in.BulkUpdate(items, 100, fake.Row{"n": "1"})
		late := r.in.Insert(items, nil, fake.Late(time.Minute))
		r.wait(time.Hour)
		got := idsOf(r.take())
		assert.Subset(t, got, append(ids, late))
		assert.Len(t, got, 100+60+1)
		assert.Contains(t, r.log.text(), "max_remembered_rows")
	})
}

func TestANewVersionWaitsUntilTheOldOneIsAcknowledged(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.in.Insert(items, fake.Row{"sys_id": "a"})
		run := r.startIdle()
		first := <-run.Batches()
		r.in.Insert(items, fake.Row{"sys_id": "b"})
		assert.Equal(t, "b", (<-run.Batches()).Events[0].ID, "other keys do not wait")

		r.in.Update(items, "a", nil)
		select {
		case <-run.Batches():
			require.Fail(t, "the update overtook the insert")
		case <-time.After(time.Hour):
		}
		assert.GreaterOrEqual(t, run.Status()[0].OldestUnacked, time.Hour)
		first.Ack()
		assert.Equal(t, emit.OpUpdate, (<-run.Batches()).Events[0].Operation)
	})
}

func TestAStalledOutputStopsTheReading(t *testing.T) {
	withRig(t, fake.Options{CountersOnly: true}, func(r *rig) {
		r.seed(100_000)
		run := r.startIdle()
		go func() {
			for {
				select {
				case <-run.Batches():
				case <-run.done:
					return
				}
			}
		}()
		r.wait(time.Hour)
		assert.Less(t, r.in.Stats().Rows, 30_000)
	})
}

func TestTenIdleTablesWithDeletesStayWithinTheRequestBudget(t *testing.T) {
	for _, c := range []struct{ window, poll, span time.Duration }{
		{10 * time.Minute, 5 * time.Second, time.Hour},
		{10 * time.Minute, time.Second, 30 * time.Second},
		{5 * time.Second, time.Second, time.Minute},
		{time.Hour, time.Minute, 10 * time.Hour},
	} {
		withRig(t, fake.Options{}, func(r *rig) {
			r.conf.Tables, r.conf.LateCommitWindow = nil, c.window
			for i := range 10 {
				name := fmt.Sprint("u_idle", i)
				r.in.Define(itemTable(name, ""))
				r.in.Seed(name, fake.Seeding{Rows: 5 * i})
				// Each table has only just gone idle, which is when it is still being re-listed.
				r.in.Delete(name, r.in.Insert(name, nil))
				if i > 0 {
					r.in.Insert(name, nil)
				}
				r.conf.Tables = append(r.conf.Tables, capture.TableConfig{Name: name, PollInterval: c.poll, Deletes: capture.DeletesTombstone})
			}
			run := r.start()
			r.wait(3 * c.poll)
			r.in.ResetJournal()
			r.wait(c.span)

			polls, stats := float64(c.span/c.poll), r.in.Stats()
			t.Logf("%+v: %.2f requests a table a poll, of which the audit %.2f", c, float64(stats.Requests)/polls/10, float64(stats.ByTable["sys_audit_delete"])/polls/10)
			assert.LessOrEqual(t, float64(stats.Requests), 1.5*10*polls)
			assert.LessOrEqual(t, float64(stats.ByTable["sys_audit_delete"]), 1.5*polls, "one tail for all")
			for _, status := range run.Status() {
				assert.LessOrEqual(t, status.Lag, c.poll+2*time.Second)
			}
		})
	}
}

func TestAFilterExitIsADeleteOnlyWhenAskedFor(t *testing.T) {
	for exits, want := range map[bool][]string{true: {"delete a", "update a"}, false: {"update a"}} {
		withRig(t, fake.Options{}, func(r *rig) {
			r.filter("kind=open")
			r.table().DeleteOnFilterExit = exits
			r.in.Insert(items, fake.Row{"sys_id": "a", "kind": "open"})
			run := r.following()
			r.in.Update(items, "a", fake.Row{"kind": "closed"})
			r.wait(time.Minute)
			run.stop()
			r.start()
			r.wait(time.Hour)
			r.in.Update(items, "a", fake.Row{"kind": "open"})
			r.wait(time.Hour)
			assert.Equal(t, want, summary(r.take()))
		})
	}
}
