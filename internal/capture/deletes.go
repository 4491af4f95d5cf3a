package capture

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// deleteTail turns the audit's deletions into one table's events.
//
// The audit says only that a row was deleted once. Whether it is gone now takes a look-up, and one that finds the row
// cannot tell a restore from a lagging replica. So a row that is found is looked up again at growing ages, and every
// deletion once more when it is past the window, where the answer can be trusted.
type deleteTail struct {
	*session
	audit    *auditLog
	auditSrc *source
	// handled holds, for each audit row, the outcome that was last acted on.
	handled *memory
	doubts  []doubt
	nextSeq int64
	reached Stamp
	// emptyAsOf is when the audit was last seen to have no rows at all.
	emptyAsOf Stamp
}

type doubt struct {
	deletion
	due Stamp
}

func (d *deleteTail) concerns(del deletion) bool {
	return del.stamp >= d.handled.settled && slices.Contains(del.classes, d.conf.Name)
}

func (d *deleteTail) caughtUp(target Stamp) bool { return max(d.reached, d.emptyAsOf) >= target }

// auditView is what the shared tail has for one table.
type auditView struct {
	fresh, settling     []deletion
	base, head, settled Stamp
}

func (d *deleteTail) poll(ctx context.Context) error {
	view, err := d.view(ctx)
	if err != nil || view == nil {
		return err
	}
	if d.handled.settled < view.base {
		if err := d.catchUp(ctx, min(view.base, d.now()-d.window)); err != nil {
			return err
		}
	}

	d.state.AuditSeen = true
	now := d.now()
	due := slices.DeleteFunc(view.fresh, func(del deletion) bool { _, ok := d.handled.versions[del.key]; return ok })
	d.doubts = slices.DeleteFunc(d.doubts, func(dt doubt) bool {
		if dt.due <= now {
			due = append(due, dt.deletion)
		}
		return dt.due <= now
	})
	if err := d.decide(ctx, append(due, view.settling...)); err != nil {
		return err
	}
	if d.handled.settled >= view.base {
		d.handled.settle(view.settled)
	}
	if d.handled.settled >= view.base || !d.shared.StopWhenCaughtUp {
		d.reached = max(d.reached, view.head, d.handled.settled)
	}
	d.mark()
	return nil
}

// view is nil while the audit is empty.
func (d *deleteTail) view(ctx context.Context) (view *auditView, err error) {
	a := d.audit
	err = a.with(ctx, d.auditSrc, func() error {
		if err := a.refresh(ctx); err != nil {
			return err
		}
		if a.follower == nil {
			d.emptyAsOf = a.polledAt
			return nil
		}
		view = &auditView{base: a.base, head: a.follower.position.Stamp, settled: a.follower.settled}
		unseen, _ := slices.BinarySearchFunc(a.recent, d.nextSeq, func(del deletion, seq int64) int { return cmp.Compare(del.seq, seq) })
		from := unseen
		if view.settled > d.handled.settled {
			from = 0
		}
		for i, del := range a.recent[from:] {
			switch {
			case !d.concerns(del):
			case del.stamp < view.settled:
				view.settling = append(view.settling, del)
			case from+i >= unseen:
				view.fresh = append(view.fresh, del)
			}
		}
		d.nextSeq = a.nextSeq
		return nil
	})
	return view, err
}

// scanAudit reads this table's deletions from the instance rather than from the shared tail.
func (d *deleteTail) scanAudit(ctx context.Context, s span, each func([]deletion, Position) error) error {
	return d.auditSrc.scan(ctx, read{span: s}, func(records []record, at Position) error {
		var found []deletion
		err := d.audit.with(ctx, d.auditSrc, func() (err error) {
			found, err = d.audit.deletions(ctx, records)
			return err
		})
		if err != nil {
			return err
		}
		return each(slices.DeleteFunc(found, func(del deletion) bool { return !d.concerns(del) }), at)
	})
}

// catchUp settles a stretch that is past the window.
func (d *deleteTail) catchUp(ctx context.Context, until Stamp) error {
	// A long backfill or outage can outlast the audit's retention, which is counted in days.
	if d.state.AuditSeen && until-d.reached > day {
		d.warnIfPruned(ctx)
	}
	settle := func(before Stamp) {
		d.handled.settle(before)
		d.reached = max(d.reached, d.handled.settled)
		d.mark()
	}
	err := d.scanAudit(ctx, between(d.handled.settled, until), func(found []deletion, at Position) error {
		if err := d.decide(ctx, found); err != nil {
			return err
		}
		settle(at.Stamp)
		return nil
	})
	if err == nil {
		settle(until)
	}
	return err
}

// lookUp calls each with every deletion and its row as it is now, or nil, a page at a time.
func (d *deleteTail) lookUp(ctx context.Context, deletions []deletion, full bool, each func([]deletion, []*record) error) error {
	for part := range slices.Chunk(deletions, d.conf.PageSize) {
		ids := make([]string, len(part))
		for i, del := range part {
			ids[i] = del.id
		}
		found, err := d.src.lookup(ctx, read{filter: d.conf.Filter, full: full}, ids, d.shared.BackfillParallelism)
		if err != nil {
			return err
		}
		byID := make(map[string]*record, len(found))
		for i := range found {
			byID[strings.ToLower(found[i].id)] = &found[i]
		}
		rows := make([]*record, len(part))
		for i, del := range part {
			rows[i] = byID[strings.ToLower(del.id)]
		}
		if err := each(part, rows); err != nil {
			return err
		}
	}
	return nil
}

func outcomeOf(del deletion, row *record) version {
	switch {
	case row == nil:
		return version{stamp: del.stamp, state: absent}
	case row.stamped && row.stamp > del.stamp:
		return version{stamp: del.stamp, state: superseded}
	}
	return version{stamp: del.stamp, state: present}
}

func (d *deleteTail) decide(ctx context.Context, deletions []deletion) error {
	seen := make(map[key]bool, len(deletions))
	deletions = slices.DeleteFunc(deletions, func(del deletion) bool {
		repeated := seen[del.key]
		seen[del.key] = true
		return repeated || del.stamp < d.handled.settled || d.handled.versions[del.key].state == superseded
	})
	now := d.now()
	return d.lookUp(ctx, deletions, true, func(part []deletion, rows []*record) error {
		// A row that was deleted more than once gets its last event only, which keeps the page one batch.
		var events []Event
		at := map[string]int{}
		for i, del := range part {
			event, ok := d.act(del, rows[i], now)
			if earlier, repeated := at[del.id]; ok && repeated {
				events[earlier] = event
			} else if ok {
				at[del.id], events = len(events), append(events, event)
			}
		}
		if err := d.send(ctx, events); err != nil {
			return err
		}
		d.mark()
		return nil
	})
}

// act returns the event, if any, that a look-up made after now calls for.
func (d *deleteTail) act(del deletion, row *record, now Stamp) (Event, bool) {
	outcome, trusted := outcomeOf(del, row), del.stamp < now-d.window
	if outcome.state == present && !trusted {
		d.doubt(del, now)
	}
	if before, ok := d.handled.versions[del.key]; ok && before == outcome {
		return Event{}, false
	}
	rowKey := keyOf(del.id)
	last, remembered := d.rows.sent.versions[rowKey]
	switch {
	case outcome.state == superseded, remembered && last.stamp > del.stamp:
		// Something later has happened to the row, and the tail or a later deletion deals with it.
		d.handled.put(del.key, outcome)
		return Event{}, false
	case outcome.state == absent:
		d.note(del, outcome, deletedAt(del.stamp))
		return d.deleteEvent(del.id, del.stamp), true
	case !trusted && remembered && last.after(row.version(present)):
		return Event{}, false
	}
	// Sent even if this version was sent before: a run that crashed may have sent the delete after it.
	d.note(del, outcome, row.version(present))
	return row.event(OpInsert), true
}

// note counts a deletion as handled only if there is room to remember what was sent for the row. Otherwise a lagging
// replica could make the tail undo that, and it has to be sent again once the deletion is past the window.
func (d *deleteTail) note(del deletion, outcome, sent version) {
	d.handled.remove(del.key)
	if d.rows.sent.put(keyOf(del.id), sent) {
		d.handled.put(del.key, outcome)
	}
}

func (d *deleteTail) doubt(del deletion, now Stamp) {
	if len(d.doubts) < d.shared.MaxRemembered {
		due := min(now+max(1, now-del.stamp), del.stamp+d.window+1)
		d.doubts = append(d.doubts, doubt{deletion: del, due: due})
	}
}
