package capture_test

import (
	"testing"
	"time"

	"github.com/snconnect/snconnect/internal/capture/health"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

func TestABackfillFinishesWhileTwoOtherTablesFail(t *testing.T) {
	withRig(t, slowPages(), func(r *rig) {
		r.table().PageSize = 100
		r.seed(3000)
		r.addTable("u_second", 3000)
		r.addTable("u_third", 3000)
		run := r.start()
		r.wait(15 * time.Second)
		r.failWhen(func(req fake.Request) bool { return req.Table == "u_second" || req.Table == "u_third" })
		began := time.Now()
		r.wait(10 * time.Minute)

		assert.Len(t, only(r.take(), func(event delivered) bool { return event.alias == items }), 3000)
		statuses := run.Status()
		assert.Equal(t, health.Following, statuses[0].Phase)
		assert.NoError(t, statuses[0].Problem)
		assert.Zero(t, statuses[0].ProblemSince)
		for _, status := range statuses[1:] {
			assert.ErrorContains(t, status.Problem, "500")
			assert.WithinRange(t, status.ProblemSince, began, began.Add(time.Minute))
		}

		r.in.SetFaults(nil)
		r.wait(10 * time.Minute)
		for _, status := range run.Status() {
			assert.Equal(t, health.Following, status.Phase)
			assert.NoError(t, status.Problem)
		}
	})
}

func TestWhileTheAuditFailsOnlyDeletesWaitAndSaySo(t *testing.T) {
	for name, restart := range map[string]bool{"while following": false, "from the start of a run": true} {
		t.Run(name, func(t *testing.T) {
			withRig(t, fake.Options{}, func(r *rig) {
				r.table().Deletes = capture.DeletesTombstone
				ids := r.seed(3)
				r.in.Delete(items, ids[0])
				run := r.following()
				r.failWhen(func(req fake.Request) bool { return req.Table == audit })
				if restart {
					run.stop()
					run = r.start()
				}
				r.in.Delete(items, ids[1])
				r.wait(30 * time.Minute)
				inserted := r.in.Insert(items, nil)
				r.in.Update(items, ids[2], nil)
				r.wait(twoPolls)

				assert.ElementsMatch(t, []string{"insert " + inserted, "update " + ids[2]}, summary(r.take()))
				status := run.Status()[0]
				assert.NoError(t, status.Problem)
				assert.LessOrEqual(t, status.Lag, twoPolls)
				assert.ErrorContains(t, status.DeletesProblem, "500")
				assert.GreaterOrEqual(t, status.DeleteLag, 30*time.Minute)
				assert.Regexp(t, "(WARN|ERROR) .*audit.*500", r.log.text())
				ready, _ := run.Ready()
				assert.True(t, ready)

				r.in.SetFaults(nil)
				r.wait(2 * time.Minute)
				want := []string{"delete " + ids[1]}
				if restart { // Without the audit, a run cannot tell which unsettled deletes the last one sent.
					want = []string{"delete " + ids[0], "delete " + ids[1]}
				}
				assert.Equal(t, want, summary(r.take()))
				status = run.Status()[0]
				assert.NoError(t, status.DeletesProblem)
				assert.LessOrEqual(t, status.DeleteLag, twoPolls+2*time.Second)
			})
		})
	}
}

func TestWhileOnlyTheBackfillFailsChangesFlowAndTheTableSaysSo(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		old := r.seed(50)
		r.failWhen(func(req fake.Request) bool { return asksForOldRows(req.Query) })
		run := r.start()
		r.wait(30 * time.Minute)
		inserted := r.in.Insert(items, nil)
		r.wait(twoPolls)

		assert.Equal(t, []string{"insert " + inserted}, summary(r.take()))
		ready, _ := run.Ready()
		assert.True(t, ready)
		status := run.Status()[0]
		assert.Equal(t, health.Backfilling, status.Phase)
		assert.True(t, status.Problem != nil || status.Waiting != health.Wait{}, "the status shows nothing: %+v", status)
		assert.Regexp(t, "(WARN|ERROR) .*500", r.log.text())

		r.in.SetFaults(nil)
		r.wait(2 * time.Minute)
		assert.ElementsMatch(t, old, idsOf(r.take()))
	})
}

func TestATableSaysWhatItWaitsOnAndSinceWhen(t *testing.T) {
	waitAfter := func(stall func(r *rig) *running) (waiting health.Wait) {
		withRig(t, fake.Options{}, func(r *rig) {
			r.table().PageSize = 10
			r.seed(1000)
			began, run := time.Now(), stall(r)
			r.wait(time.Minute)
			waiting = run.Status()[0].Waiting
			assert.NotZero(t, waiting.On)
			assert.WithinRange(t, waiting.Since, began, began.Add(twoPolls))
		})
		return waiting
	}
	output := waitAfter((*rig).startIdle)
	instance := waitAfter(func(r *rig) *running {
		run := r.start()
		r.wait(time.Second)
		r.in.SetFaults(func(fake.Request) fake.Fault { return fake.Fault{Kind: fake.Timeout} })
		return run
	})
	assert.NotEqual(t, output.On, instance.On)
}

func TestATableWhoseRowsAreNeverAcceptedHoldsUpNoOther(t *testing.T) {
	withRig(t, fake.Options{CountersOnly: true}, func(r *rig) {
		const refused = "u_refused"
		r.in.Define(itemTable(refused, ""))
		r.conf.Tables = append(r.conf.Tables, capture.TableConfig{Name: refused})
		r.in.Seed(refused, fake.Seeding{Rows: 30_000, From: r.in.Now().Add(-time.Minute)})
		r.seed(1)
		run := r.startIdle()
		go func() {
			for {
				select {
				case batch := <-run.Batches():
					if batch.Table.Name != refused {
						r.deliver(batch)
					}
				case <-run.done:
					return
				}
			}
		}()
		r.wait(time.Minute)
		r.take()
		require.Equal(t, health.OnOutput, run.Status()[1].Waiting.On)

		r.in.Seed(items, fake.Seeding{Rows: 3000, From: r.in.Now()})
		r.wait(twoPolls)
		assert.Len(t, r.take(), 3000)
	})
}
