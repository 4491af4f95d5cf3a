package console_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/status"
)

// firstOfTwoShards reads the table a. The other shard's, b, is the last in its reports.
func (r *rig) firstOfTwoShards() *process {
	r.instance.Seed(items, fake.Seeding{Rows: 3})
	r.tables = []capture.TableConfig{{Name: items, Alias: "a"}, {Name: items, Alias: "b"}}
	p := r.newProcess()
	p.read("", shard{"a"})
	return p
}

func TestAnotherShardsTableIsShownAndCanBePaused(t *testing.T) {
	withRig(t, func(r *rig) {
		r.shared = true
		p := r.firstOfTwoShards()
		assert.Contains(r, p.onlyProblem(time.Minute).Message, "no process has reported")

		stop := r.newProcess().read("", shard{"b"})
		table := p.after(time.Minute)
		assert.Equal(r, "following", table.Phase)
		assert.Equal(r, p.report().Process, table.Owner)
		assert.EqualValues(r, 3, table.Rows)
		assert.WithinDuration(r, time.Now(), table.ReportedAt, 16*time.Second)
		assert.Empty(r, table.Problems)

		p.post("pause", `{"table": "b"}`)
		assert.Equal(r, "paused", p.after(4*time.Second).Phase)
		p.post("resume", `{"table": "b"}`)
		r.instance.SetFaults(fake.Next(1000, fake.Fault{Kind: fake.Hibernating}))
		assert.Contains(r, p.onlyProblem(time.Minute).Message, "hibernating")

		stop()
		table = p.after(2 * time.Second)
		assert.Equal(r, "standby", table.Phase)
		assert.Contains(r, table.Problems[0].Message, "no process reads it")
	})
}

func TestAnOwnerThatFallsSilentGoesStale(t *testing.T) {
	withRig(t, func(r *rig) {
		r.shared = true
		p := r.firstOfTwoShards()
		key := p.after(0).Checkpoint + status.EntrySuffix
		entry := status.Entry{At: time.Now(), Table: status.Table{Owner: "gone/1", Phase: "following", LagSeconds: 2, RowsPerSecond: 9}}
		data, err := entry.Encode()
		assert.NoError(r, err)
		r.cache.values.Store(key, data)
		assert.False(r, p.after(30*time.Second).Stale)
		table := p.after(30 * time.Second)
		assert.True(r, table.Stale)
		assert.Equal(r, []float64{62, 0}, []float64{table.LagSeconds, table.RowsPerSecond})
		assert.Contains(r, p.onlyProblem(0).Message, "gone/1 has stopped reporting")

		r.cache.values.Store(key, data[:20])
		assert.Contains(r, p.onlyProblem(time.Second).Message, "damaged")
	})
}

func TestAFormerOwnerLeavesTheNextOnesEntryAlone(t *testing.T) {
	withRig(t, func(r *rig) {
		r.shared = true
		p := r.firstOfTwoShards()
		stop := r.newProcess().read("", shard{"b"})
		key := p.after(time.Minute+time.Second/2).Checkpoint + status.EntrySuffix
		data, err := status.Entry{At: time.Now(), Table: status.Table{Owner: "next/1", Phase: "following"}}.Encode()
		assert.NoError(r, err)
		r.cache.values.Store(key, data)
		stop()
		assert.Equal(r, "next/1", p.after(2*time.Second).Owner)
	})
}

func TestAQuietTableIsPostedFourTimesAMinute(t *testing.T) {
	withRig(t, func(r *rig) {
		r.shared = true
		r.firstOfTwoShards()
		time.Sleep(10 * time.Minute)
		assert.InDelta(r, 42, r.cache.sets.Load(), 3)
	})
}

func TestShardsWithCachesOfTheirOwnOnlyNameEachOther(t *testing.T) {
	withRig(t, func(r *rig) {
		p := r.firstOfTwoShards()
		table := p.after(time.Minute)
		assert.Equal(r, []string{"standby", "shard of b"}, []string{table.Phase, table.Owner})
		assert.Empty(r, table.Problems)
		assert.Zero(r, r.cache.sets.Load())
		assert.Equal(r, http.StatusConflict, call(p.console, http.MethodPost, "pause", `{"table": "b"}`).Code)
	})
}
