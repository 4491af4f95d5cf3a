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
	r.checkResendsCovered(&c)
	for _, batch := range r.unacked {
		if !strings.Contains(key, "."+batch.Table.Alias+".") {
			continue
		}
		for _, event := range batch.Events {
			var passed bool
			switch {
			case r.mayBeResent(batch.Table.Alias, event): // The two checks above see to it.
			case event.Operation == emit.OpRead:
				passed = c.Backfill == nil || (c.Backfill.Planned && len(c.Backfill.Ranges) == 0)
			case event.Operation == emit.OpDelete && event.ModCount < 0:
				passed = c.Deletes.Settled > event.Stamp
			case event.Operation == emit.OpDelete && c.Departures != nil && c.Departures.Unread != 0:
				passed = min(c.Rows.Settled, c.Departures.Unread) > event.Stamp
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
	return m.isLeft(backfill, row)
}

// checkResendsCovered is the same for a resend that has been stored: what it has put behind it, also by ending, has been
// acknowledged since it was asked for, or is left to the tail. From then on no crash excuses a row that is not sent.
func (r *modelRun) checkResendsCovered(c *checkpoint.Checkpoint) {
	table, snapshots := c.Scope.Table, slices.Clone(c.Resends)
	for _, before := range r.storedResends[table] {
		if !slices.ContainsFunc(c.Resends, func(now checkpoint.Snapshot) bool { return now.ID == before.ID }) {
			snapshots = append(snapshots, checkpoint.Snapshot{Selection: before.Selection, Planned: true})
		}
	}
	r.storedResends[table] = c.Resends
	for _, left := range snapshots {
		request := r.requestFor(table, left.Selection)
		if request == nil || r.sim.plan.Lag > 0 {
			continue
		}
		request.stored = true
		for _, row := range r.rows {
			// The tail is left to send a version that it has never sent, or has forgotten, as it may at a restart.
			key := rowKey{table, row.id}
			forgettable := row.stamp >= c.Rows.Settled && (r.sim.plan.Remembered > 0 || r.ackedHere[key] < row.n)
			leftToTail := r.acked[key] < row.n || forgettable || row.restored
			if request.unacked[row.id] == row.n && !leftToTail && r.isOwed(table, row) && !r.isLeft(&left, row) {
				r.violate("%s: the checkpoint of the resend of %+v covers %s, which is not acknowledged", table, left.Selection, row.id)
			}
		}
	}
}

// requestFor returns the first request for a stored selection, which of several equal ones asks the least. It returns nil
// for what may be a list of ids, since that shrinks to nothing as it is read.
func (m *model) requestFor(table string, stored checkpoint.Selection) (first *modelResend) {
	for _, request := range slices.Backward(m.resends) {
		asked := request.selection
		if request.alias != table || asked.From != stored.From || asked.Cut != stored.Cut || asked.Query != stored.Query {
			continue
		}
		if len(asked.IDs) > 0 {
			return nil
		}
		first = request
	}
	return first
}

func (m *model) isLeft(s *checkpoint.Snapshot, row *modelRow) bool {
	return !s.Planned || slices.ContainsFunc(s.Ranges, func(r checkpoint.Range) bool { return m.inRange(r, row) })
}

func (m *model) inRange(r checkpoint.Range, row *modelRow) bool {
	upToID := func(p checkpoint.Position) bool { return p.ID != "" && m.sim.collation.Compare(row.id, p.ID) <= 0 }
	if r.ByTime {
		upTo := func(p checkpoint.Position) bool { return row.stamp < p.Stamp || (row.stamp == p.Stamp && upToID(p)) }
		return row.stamped && !upTo(r.After) && upTo(r.Until)
	}
	return !upToID(r.After) && (r.Until.ID == "" || upToID(r.Until)) && (!r.Unstamped || !row.stamped)
}
