package capture_test

import (
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
)

// checkpointed is "the checkpoint follows acknowledgements". Crashes test the same from the other side.
func (r *modelRun) checkpointed(key string, value []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c, err := checkpoint.Decode(value)
	if err != nil {
		r.violate("unreadable checkpoint: %v", err)
		return
	}
	if _, known := r.cuts[c.Scope.Table]; !known {
		r.cuts[c.Scope.Table] = c.Rows.Settled
	}
	r.sim.trace("checkpoint %s backfill %v resends %d rows %v deletes %v", c.Scope.Table, c.Backfill, len(c.Resends), c.Rows, c.Deletes)
	r.checkRowsCovered(&c)
	for _, batch := range r.unacked {
		if !strings.Contains(key, "."+batch.Table.Alias+".") {
			continue
		}
		for _, event := range batch.Events {
			var passed bool
			switch {
			case r.mayBeResent(batch.Table.Alias, event): // checkRowsCovered sees to it, unless it is a repeat.
			case event.Operation == emit.OpRead:
				passed = c.Backfill == nil || (c.Backfill.Planned && len(c.Backfill.Ranges) == 0)
			case event.Operation == emit.OpDelete && event.ModCount < 0:
				passed = c.Deletes.Settled > event.Stamp
			case event.Operation != emit.OpInsert:
				passed = c.Rows.Settled > event.Stamp
			}
			if passed {
				r.violate("the checkpoint has passed %s %s, which is not acknowledged", event.Operation, event.ID)
			}
		}
	}
}

// checkRowsCovered is "a checkpoint never covers an unsent row": a reader that starts from c either reads a row's latest
// version, or that has been acknowledged.
func (m *model) checkRowsCovered(c *checkpoint.Checkpoint) {
	table := c.Scope.Table
	for _, row := range m.rows {
		// A restored row may have kept a stamp that was settled while it was gone.
		if m.isOwed(table, row) && !row.restored && m.acked[rowKey{table, row.id}] < row.n && !m.willRead(c, row) {
			m.violate("%s: the checkpoint covers %s at n=%d, which is not acknowledged", table, row.id, row.n)
		}
	}
}

func (m *model) willRead(c *checkpoint.Checkpoint, row *modelRow) bool {
	backfill := c.Backfill
	switch {
	case row.stamped && row.stamp >= c.Rows.Settled:
		return true
	case backfill == nil || (row.stamped && row.stamp >= backfill.Cut):
		return false
	}
	return !backfill.Planned || slices.ContainsFunc(backfill.Ranges, func(r checkpoint.Range) bool { return m.inRange(r, row) })
}

func (m *model) inRange(r checkpoint.Range, row *modelRow) bool {
	upToID := func(p checkpoint.Position) bool { return p.ID != "" && m.sim.collation.Compare(row.id, p.ID) <= 0 }
	if r.ByTime {
		upTo := func(p checkpoint.Position) bool { return row.stamp < p.Stamp || (row.stamp == p.Stamp && upToID(p)) }
		return row.stamped && !upTo(r.After) && upTo(r.Until)
	}
	return !upToID(r.After) && (r.Until.ID == "" || upToID(r.Until)) && (!r.Unstamped || !row.stamped)
}
