package capture_test

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/fake"
)

const itemsKey = "servicenow.fake.service-now.invalid.u_item.sys_updated_on"

// The golden files never change: a new format gets new files.
func golden(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return data
}

// goldenHistory is the instance that the golden checkpoints describe. It ends at 00:01:00 on the virtual clock.
func goldenHistory(r *rig) {
	r.table().Deletes, r.table().PageSize, r.conf.BackfillParallelism = capture.DeletesEvent, 2, 2
	for i := range 8 {
		r.in.Insert(items, fake.Row{"sys_id": fmt.Sprint("old", i)}, fake.At(r.in.Now().Add(-time.Hour)))
	}
	r.in.Insert(items, fake.Row{"sys_id": "recent"})
	r.in.Update(items, "recent", nil)
	r.in.Delete(items, "old7", fake.Unaudited())
	r.in.Insert(audit, fake.Row{"sys_id": "audit0", "tablename": items, "documentkey": "old7"})
	r.wait(time.Minute)
}

func TestVersionOneCheckpointsResumeWhereTheyStopped(t *testing.T) {
	for file, want := range map[string][]string{
		"checkpoint-v1-backfill.json": {"read old0", "read old1", "read old2", "read old3", "read old4", "read old5", "read old6", "update recent", "delete old7"},
		"checkpoint-v1-crashed.json":  {},
		"checkpoint-v1-stopped.json":  {},
		"checkpoint-v1-sampled.json":  {}, // Its sample has changed since.
	} {
		t.Run(file, func(t *testing.T) {
			withRig(t, fake.Options{}, func(r *rig) {
				goldenHistory(r)
				r.wait(time.Minute)
				r.cache.values[itemsKey] = golden(t, file)
				require.NoError(t, r.export())
				assert.ElementsMatch(t, want, summary(r.take()))
			})
		})
	}
}

// The file was stored in the second of an update, with a resend that had not begun.
func TestAStoredResendAndRecheckAreCarriedOut(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		goldenHistory(r)
		r.in.Update(items, "recent", fake.Row{"n": "first"})
		r.in.Update(items, "recent", fake.Row{"n": "second"}, fake.Racing())
		r.wait(time.Minute)
		r.cache.values[itemsKey] = golden(t, "checkpoint-v1-resending.json")
		require.NoError(t, r.export())
		assert.ElementsMatch(t, []string{"read old0", "read old3", "update recent"}, summary(r.take()))
	})
}

func TestADamagedCheckpointIsAnErrorNotAFirstRun(t *testing.T) {
	good := golden(t, "checkpoint-v1-stopped.json")
	for cause, stored := range map[string][]byte{
		"it is empty":      {},
		"cut short":        good[:len(good)/2],
		"checksum":         bytes.Replace(good, []byte("2000-01-01"), []byte("2001-01-01"), 1),
		"format version 2": bytes.Replace(good, []byte(`"version":1`), []byte(`"version":2`), 1),
		"larger than":      make([]byte, checkpoint.MaxBytes+1),
	} {
		withRig(t, fake.Options{}, func(r *rig) {
			r.seed(1)
			r.cache.values[itemsKey] = stored
			err := r.export()
			require.ErrorContains(t, err, cause)
			require.ErrorContains(t, err, itemsKey)
			assert.Empty(t, r.take())
			assert.Equal(t, stored, r.cache.values[itemsKey], "it is left for a person to look at")
		})
	}
}

func TestTheCheckpointStopsAtTheFirstUnacknowledgedBatch(t *testing.T) {
	inBothPhases(t, fake.Options{}, func(r *rig, stamp time.Time) {
		r.table().PageSize, r.conf.BackfillParallelism = 10, 1
		r.in.Seed(items, fake.Seeding{Rows: 40, From: stamp})
		run := r.startIdle()
		r.deliver(<-run.Batches())
		<-run.Batches()
		(<-run.Batches()).Ack()
		r.wait(time.Minute)
		run.stop()
		require.NoError(r.t, r.export())
		r.requireEachOnce("")
	})
}

func TestAChangedQueryIsRefusedUntilAWayForwardIsChosen(t *testing.T) {
	for way, want := range map[capture.QueryChange]int{capture.KeepPosition: 0, capture.StartAgain: 6} {
		withRig(t, fake.Options{}, func(r *rig) {
			r.in.Seed(items, fake.Seeding{Rows: 6, Values: func(i int) fake.Row { return fake.Row{"kind": "a", "n": fmt.Sprint(i % 2)} }})
			r.filter("kind=a^n=1")
			require.NoError(t, r.export())
			r.filter("n=1^kind=a^EQ")
			r.table().Fields = []string{"n"}
			require.NoError(t, r.export(), "the same terms in another order")
			assert.Len(t, r.take(), 3)
			assert.Contains(t, r.log.text(), "keep their old shape")

			r.filter("kind=a")
			err := r.export()
			require.ErrorContains(t, err, "on_query_change: keep_position")
			require.ErrorContains(t, err, "on_query_change: start_again")
			r.table().OnQueryChange = way
			require.NoError(t, r.export())
			require.NoError(t, r.export())
			assert.Len(t, r.take(), want)
		})
	}
}

func TestAChangedQueryWarnsOfRowsThatNoExitWillRemove(t *testing.T) {
	for _, way := range []capture.QueryChange{capture.KeepPosition, capture.StartAgain} {
		for _, deletes := range []bool{false, true} {
			withRig(t, fake.Options{}, func(r *rig) {
				r.seed(2)
				r.table().OnQueryChange, r.table().DeleteOnFilterExit = way, deletes
				r.filter("kind=a")
				require.NoError(t, r.export())
				require.NotContains(t, r.log.text(), "verify --repair")
				r.filter("kind=b")
				require.NoError(t, r.export())
				assert.Equal(t, deletes, strings.Contains(r.log.text(), "verify --repair"))
			})
		}
	}
}

func TestTheNewestReaderTakesTheCheckpoint(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.seed(1)
		older := r.following()
		newer := r.start()
		r.wait(time.Hour)
		require.True(t, older.ended())
		require.ErrorIs(t, older.err, checkpoint.ErrReplaced)
		require.ErrorContains(t, older.err, "checkpoint_key")
		assert.False(t, newer.ended())

		r.auth.Secrets.Password = "wrong"
		require.Error(t, r.export())
		r.wait(time.Hour)
		assert.False(t, newer.ended(), "a reader that cannot read takes nothing")
	})
}

func TestRowsFlowWhileTheCacheIsDownAndTheCheckpointCatchesUp(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.seed(1)
		run := r.following()
		r.cache.change(func() { r.cache.down = true })
		id := r.in.Insert(items, nil)
		r.wait(time.Hour)
		assert.Equal(t, []string{id}, idsOf(r.take()))
		assert.True(t, run.Status()[0].CacheFailing)

		r.cache.change(func() { r.cache.down = false })
		r.wait(time.Minute)
		r.cache.change(func() { r.cache.down = true }) // so that the stop saves nothing
		run.stop()
		r.cache.down = false
		require.NoError(t, r.export())
		assert.Empty(t, r.take())
	})
}

// FuzzDecodeCheckpoint also feeds states with a correct checksum, or it would never get past that.
func FuzzDecodeCheckpoint(f *testing.F) {
	for _, name := range []string{"backfill", "crashed", "stopped"} {
		data := bytes.TrimSpace(golden(f, "checkpoint-v1-"+name+".json"))
		_, state, _ := bytes.Cut(data[:len(data)-1], []byte(`"state":`))
		f.Add(data)
		f.Add(state)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		sealed := fmt.Appendf(nil, `{"version":1,"checksum":"%08x","state":%s}`, crc32.ChecksumIEEE(data), data)
		for _, stored := range [][]byte{data, sealed} {
			decoded, err := checkpoint.Decode(stored)
			if err != nil {
				continue
			}
			require.NotContains(t, decoded.Rows.Position.ID, "^")
			once, err := decoded.Encode()
			require.NoError(t, err)
			again, err := checkpoint.Decode(once)
			require.NoError(t, err)
			twice, err := again.Encode()
			require.NoError(t, err)
			require.Equal(t, once, twice)
		}
	})
}
