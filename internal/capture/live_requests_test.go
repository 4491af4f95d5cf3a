package capture_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// noticed is how long a reader may take to act on what another process has stored.
const noticed = 3 * time.Second

// aWhile outlasts the late-commit window.
const aWhile = 11 * time.Minute

var everyRow = checkpoint.Selection{From: servicenow.Beginning}

// command is a reader that never runs, and so stores requests as another process would.
func (r *rig) command() *running {
	conf := r.connected()
	conf.Assigner = nil
	reader, err := capture.NewReader(conf)
	require.NoError(r.t, err)
	return &running{Reader: reader}
}

func (r *rig) pause()  { require.NoError(r.t, r.command().Pause(r.t.Context(), items)) }
func (r *rig) resume() { require.NoError(r.t, r.command().Resume(r.t.Context(), items)) }

// stateOf has no stage for a resend that was cancelled.
func (r *rig) stateOf(id string) checkpoint.ResendState {
	standing, err := r.command().Standing(r.t.Context(), items)
	require.NoError(r.t, err)
	for _, state := range standing.Resends {
		if state.ID == id {
			return state
		}
	}
	return checkpoint.ResendState{}
}

func TestAPausedTableMakesNoRequestsAcrossARestartAndLosesNothing(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().Deletes = capture.DeletesTombstone
		ids := r.seed(3)
		run := r.following()
		r.pause()
		r.wait(noticed)
		assert.Equal(t, health.Paused, run.Status()[0].Phase)

		r.in.ResetJournal()
		r.in.Update(items, ids[0], fake.Row{"n": "1"})
		r.in.Delete(items, ids[1])
		r.wait(aWhile)
		run.stop()
		run = r.start()
		resend := r.resend(run, checkpoint.Selection{From: servicenow.Beginning, IDs: ids[2:]})
		r.wait(aWhile)
		ready, _ := run.Ready()
		assert.True(t, ready)
		assert.False(t, run.ended())
		assert.Equal(t, health.Paused, run.Status()[0].Phase)
		assert.Empty(t, r.in.Requests())
		assert.Equal(t, checkpoint.Stored, r.stateOf(resend).Stage)

		r.resume()
		r.wait(aWhile)
		assert.ElementsMatch(t, []string{"update " + ids[0], "delete " + ids[1], "read " + ids[2]}, summary(r.take()))
	})
}

func TestAPauseInABackfillWaitsForItsBatchAndRepeatsNothing(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().PageSize = 10
		r.seed(100)
		run := r.startIdle()
		slow := <-run.Batches()
		r.pause()
		r.wait(time.Minute)
		r.resume()
		r.wait(time.Minute)
		require.Equal(t, health.Paused, run.Status()[0].Phase, "the next run could overtake the batch")
		r.deliver(slow)
		for timeout := time.After(aWhile); timeout != nil; {
			select {
			case batch := <-run.Batches():
				r.deliver(batch)
			case <-timeout:
				timeout = nil
			}
		}
		r.requireEachOnce("")
	})
}

func TestAPauseSilencesAParkedTableAndResumeTriesItAtOnce(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.addTable("u_other", 1)
		r.filter("u_later=1")
		r.seed(1)
		run := r.start()
		r.wait(aWhile)
		require.Equal(t, health.Parked, run.Status()[0].Phase)
		r.pause()
		r.wait(noticed)
		assert.Equal(t, health.Paused, run.Status()[0].Phase)
		assert.NoError(t, run.Status()[0].Problem)

		r.in.AddColumn(items, fake.Column{Name: "u_later"})
		r.wait(aWhile)
		r.resume()
		r.wait(2 * noticed)
		assert.Equal(t, health.Following, run.Status()[0].Phase)
	})
}

func TestAnExportCarriesOutAStoredResendOnceAndFailsForAPausedTable(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.seed(5)
		require.NoError(t, r.export())
		r.take()
		r.resend(r.command(), everyRow)
		require.NoError(t, r.export())
		require.NoError(t, r.export())
		r.requireEachOnce("")

		other := r.addTable("u_other", 2)
		r.pause()
		assert.ErrorContains(t, r.export(), "table u_item: it is paused")
		assert.ElementsMatch(t, other, idsOf(r.take()))
	})
}

func TestRequestsFollowATableToAnotherReplica(t *testing.T) {
	withRig(t, slowPages(), func(r *rig) {
		r.table().PageSize = 100
		r.seed(4000)
		lease := r.lease()
		r.start()
		r.wait(5 * time.Minute)
		r.take()
		resend := r.resend(r.command(), everyRow)
		r.wait(noticed + slowPage)
		r.pause()
		r.wait(noticed)
		require.Equal(t, checkpoint.Sending, r.stateOf(resend).Stage)
		require.NotZero(t, r.stateOf(resend).Rows)

		lease.end()
		r.wait(time.Second)
		r.lease()
		next := r.start()
		r.wait(time.Minute)
		assert.Equal(t, health.Paused, next.Status()[0].Phase)
		r.resume()
		r.wait(aWhile)
		r.requireEachOnce("")
		assert.Equal(t, checkpoint.Done, r.stateOf(resend).Stage)
	})
}

func TestACancelEndsOnlyItsResend(t *testing.T) {
	withRig(t, slowPages(), func(r *rig) {
		r.table().PageSize = 100
		ids := r.seed(4000)
		run := r.start()
		r.wait(5 * time.Minute)
		r.take()
		cancelled := r.resend(run, everyRow)
		r.wait(slowPage)
		kept := r.resend(run, checkpoint.Selection{From: servicenow.Beginning, IDs: ids[:300]})
		require.NoError(t, run.Cancel(r.t.Context(), items, cancelled))
		inserted := r.in.Insert(items, nil)
		r.wait(aWhile)

		events := r.take()
		assert.Equal(t, []string{"insert " + inserted}, summary(changesAmong(events)))
		assert.Subset(t, idsOf(events), ids[:300])
		assert.Less(t, len(events), len(ids)/2)
		assert.Equal(t, checkpoint.Done, r.stateOf(kept).Stage)
		assert.ErrorIs(t, run.Cancel(r.t.Context(), items, cancelled), checkpoint.ErrNoSuchResend)
		assert.NotContains(t, r.log.text(), "parked")
		stored, _, _ := r.cache.Get(r.t.Context(), r.cacheKey("sys_updated_on"))
		assert.NotContains(t, string(stored), cancelled)
	})
}

func TestAResendThatCannotBeCarriedOutIsDroppedWithItsReason(t *testing.T) {
	for query, reason := range map[string]string{"knid=a": "knid, which does not exist", "secret=x": "secret"} {
		withRig(t, fake.Options{}, func(r *rig) {
			r.seed(3)
			r.in.HideField(items, "secret")
			run := r.following()
			resend := r.resend(run, checkpoint.Selection{From: servicenow.Beginning, Query: query})
			r.wait(time.Minute)
			assert.Equal(t, checkpoint.Dropped, r.stateOf(resend).Stage)
			assert.Contains(t, r.stateOf(resend).Failure, reason)
			inserted := r.in.Insert(items, nil)
			r.wait(time.Minute)
			assert.Equal(t, []string{"insert " + inserted}, summary(r.take()))
			assert.Equal(t, 1, strings.Count(r.log.text(), "is dropped"))
		})
	}
}

func TestATableThatShowsNoRowsDeletesNone(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		resend := r.resend(r.following(), checkpoint.Selection{From: servicenow.Beginning, IDs: []string{"a1"}, DeleteMissing: true})
		r.wait(time.Minute)
		assert.Contains(t, r.stateOf(resend).Failure, "shows no rows at all")
		assert.Empty(t, r.take())
	})
}

func TestAFullRefreshTableIsSentAgainByIDButNotByTime(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().FullRefresh = 24 * aWhile
		ids := r.seed(3)
		run := r.following()
		r.in.Delete(items, ids[0])
		r.resend(run, checkpoint.Selection{From: servicenow.Beginning, IDs: ids[:2], DeleteMissing: true})
		r.wait(time.Minute)
		assert.ElementsMatch(t, []string{"delete " + ids[0], "read " + ids[1]}, summary(r.take()))
		_, err := run.Resend(r.t.Context(), items, checkpoint.Selection{From: 1})
		assert.ErrorIs(t, err, capture.ErrNeedsStamps)
	})
}

type countingCache struct {
	checkpoint.Cache
	reads atomic.Int64
}

func (c *countingCache) Get(ctx context.Context, key string) ([]byte, bool, error) {
	c.reads.Add(1)
	return c.Cache.Get(ctx, key)
}

func TestLookingForRequestsCostsOneReadHoweverManyTables(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		for _, alias := range []string{"a", "b", "c", "d"} {
			r.conf.Tables = append(r.conf.Tables, capture.TableConfig{Name: items, Alias: alias})
			require.NoError(t, r.command().Pause(r.t.Context(), alias))
		}
		r.pause()
		conf, cache := r.connected(), &countingCache{Cache: r.cache}
		conf.Cache = cache
		launch(r.t, conf)
		r.wait(time.Second)
		assert.EqualValues(t, 1+5, cache.reads.Swap(0), "the requests, and each paused table's checkpoint once")
		r.wait(time.Minute)
		assert.InDelta(t, 30, cache.reads.Load(), 1)
	})
}

func TestAPauseHoldsThoughTheCacheFailsAtTheStart(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.seed(3)
		r.pause()
		r.cache.change(func() { r.cache.down = true })
		run := r.start()
		r.wait(time.Millisecond)
		r.cache.change(func() { r.cache.down = false })
		r.wait(time.Minute)
		assert.Equal(t, health.Paused, run.Status()[0].Phase)
		assert.Empty(t, r.take())
	})
}
