package capture_test

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/fake"
)

// handAssigner gives its reader the leases that a test puts in it.
type handAssigner chan *handLease

type handLease struct {
	lasting        context.Context
	end            context.CancelFunc
	lost, released atomic.Bool
	// lapsed is a loss that shows only when the lease is next confirmed.
	lapsed atomic.Bool
}

func (a handAssigner) Acquire(ctx context.Context, _ string) (capture.Lease, error) {
	select {
	case lease := <-a:
		return lease, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *handLease) Ended() <-chan struct{} { return l.lasting.Done() }
func (l *handLease) Exclusive() bool        { return !l.lost.Load() }
func (l *handLease) Release()               { l.released.Store(true); l.lost.Store(true) }
func (l *handLease) lose()                  { l.lost.Store(true); l.end() }

func (l *handLease) Confirm(context.Context) error {
	if l.lapsed.Load() {
		l.lose()
	}
	return l.lasting.Err()
}

// lease makes the next reader that starts the table's owner.
func (r *rig) lease() *handLease {
	lease, assigner := &handLease{}, make(handAssigner, 1)
	lease.lasting, lease.end = context.WithCancel(context.Background())
	assigner <- lease
	r.conf.Assigner = assigner
	return lease
}

func (r *rig) cacheKey(suffix string) (found string) {
	r.cache.change(func() {
		for key := range r.cache.values {
			if strings.HasSuffix(key, suffix) {
				found = key
			}
		}
	})
	return found
}

func TestAnOrderlyHandoverWaitsForTheBatchInFlightAndRepeatsNothing(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.in.Insert(items, fake.Row{"n": "1"})
		lease := r.lease()
		batch := <-r.startIdle().Batches()
		r.wait(time.Second)
		lease.end()
		r.wait(time.Second)
		require.False(t, lease.released.Load())
		r.deliver(batch)
		r.wait(time.Second)
		require.True(t, lease.released.Load())

		r.lease()
		r.start()
		r.wait(time.Minute)
		r.requireEachOnce("")
	})
}

func TestAReplicaThatMeetsItsSuccessorsCheckpointBeforeItsLossStandsBy(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		lease := r.lease()
		sleeper := r.start()
		r.wait(time.Minute)
		lease.lapsed.Store(true)
		r.lease()
		r.start()
		r.wait(10 * time.Minute)
		assert.Equal(t, health.Standby, sleeper.Status()[0].Phase)
		assert.NotContains(t, r.log.text(), "ERROR")
	})
}

func TestLosingAnIdleTableRepeatsNothing(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.in.Insert(items, fake.Row{"n": "1"})
		lease := r.lease()
		r.start()
		r.wait(time.Minute)
		lease.lose()
		r.wait(time.Second)
		r.lease()
		r.start()
		r.wait(time.Minute)
		r.requireEachOnce("")
	})
}

func TestABatchThatLandsAfterItsTableMovedIsOverwrittenAgain(t *testing.T) {
	for name, c := range map[string]struct {
		move        func(*handLease)
		age         time.Duration
		cacheIsDown bool
	}{
		"a lost lease":                 {move: (*handLease).lose},
		"a handover that timed out":    {move: func(l *handLease) { l.end() }},
		"a page of the backfill":       {move: (*handLease).lose, age: 24 * time.Hour},
		"while the cache is also down": {move: (*handLease).lose, cacheIsDown: true},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, fake.Options{}, func(r *rig) {
				r.table().Deletes = capture.DeletesTombstone
				stamp := fake.At(r.in.Now().Add(-c.age))
				updated := r.in.Insert(items, fake.Row{"sys_id": "a1", "n": "old"}, stamp)
				deleted := r.in.Insert(items, fake.Row{"sys_id": "a2", "n": "old"}, stamp)
				lease := r.lease()
				straggler := r.startIdle()
				late := <-straggler.Batches()
				require.Len(t, late.Events, 2)
				c.move(lease)
				r.wait(10 * time.Second)
				r.lease()
				r.start()
				r.in.Update(items, updated, fake.Row{"n": "new"})
				r.in.Delete(items, deleted)
				r.wait(3 * r.conf.LateCommitWindow)

				r.take()
				r.cache.change(func() { r.cache.down = c.cacheIsDown })
				r.deliver(late)
				r.wait(time.Minute)
				r.cache.change(func() { r.cache.down = false })
				r.wait(5 * time.Minute)
				last := map[string]delivered{}
				for _, event := range r.take() {
					last[event.ID] = event
				}
				assert.Equal(t, "new", last[updated].field("n"))
				assert.Equal(t, emit.OpDelete, last[deleted].Operation)
				r.wait(3 * r.conf.LateCommitWindow)
				assert.Empty(t, r.take(), "the repair went on")
			})
		})
	}
}

func TestAStoredRewindRequestIsCarriedOutOnceAndADamagedOneIsNamed(t *testing.T) {
	golden, err := os.ReadFile("testdata/rewind-v1.json")
	require.NoError(t, err)
	withRig(t, fake.Options{}, func(r *rig) {
		r.in.Insert(items, fake.Row{"n": "1"})
		r.lease()
		r.start()
		r.wait(time.Hour)
		r.requireEachOnce("")
		key := r.cacheKey(capture.DefaultCursorField) + ".rewind"

		r.cache.change(func() { r.cache.values[key] = golden[:len(golden)/2] })
		r.wait(time.Minute)
		assert.Empty(t, r.take())
		assert.Contains(t, r.log.text(), "ignoring "+key)

		r.cache.change(func() { r.cache.values[key] = golden })
		r.wait(time.Hour)
		r.requireEachOnce("")
	})
}

func TestATableThatMovesAwayNoLongerReportsAFailingCache(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		lease := r.lease()
		reader := r.start()
		r.wait(time.Minute)
		r.cache.change(func() { r.cache.down = true })
		r.wait(time.Minute)
		require.True(t, reader.Status()[0].CacheFailing)

		lease.lose()
		r.wait(time.Minute)
		assert.Equal(t, health.Standby, reader.Status()[0].Phase)
		assert.False(t, reader.Status()[0].CacheFailing, "nothing here would ever clear it")
	})
}
