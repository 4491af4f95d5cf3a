package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// findGhosts judges the records that no scanned row accounts for.
func (v *verifier) findGhosts(ctx context.Context) error {
	for _, to := range v.topics {
		byOwner := map[int16][]rowID{}
		for id, e := range to.entries.all() {
			if !e.is(claimed | deleted | maybeDeleted) {
				byOwner[e.owner] = append(byOwner[e.owner], id)
			}
		}
		if foreign := len(byOwner[foreignOwner]); foreign > 0 {
			remark(&v.notes, "%s in %s left alone: the headers name another table, alias or instance.", Plural(foreign, "record"), to.name)
			delete(byOwner, foreignOwner)
		}
		for owner, ids := range byOwner {
			tables := to.tables
			if owner != unknownOwner {
				tables = tables[owner-1 : owner]
			}
			if !slices.ContainsFunc(tables, func(t *table) bool { return t.selected }) {
				continue
			}
			for part := range slices.Chunk(ids, lookupRows) {
				if err := v.judge(ctx, to, tables, part); err != nil {
					return fmt.Errorf("cannot look up the rows of records in %s: %w", to.name, err)
				}
			}
		}
	}
	return nil
}

// judge takes records that may be of any of the tables. One is a ghost only if it is one for all of them.
func (v *verifier) judge(ctx context.Context, to *topic, tables []*table, ids []rowID) error {
	reporter := tables[slices.IndexFunc(tables, func(t *table) bool { return t.selected })]
	suspects := make([]difference, len(ids))
	for i, id := range ids {
		e := to.entries.get(id)
		suspects[i] = difference{row: row{id: id, stamp: e.stamp, mod: e.mod}, topic: to, key: id, finding: ghost}
	}
	for _, t := range tables {
		if !v.removesDeleted(t) && !v.removesExited(t) || t.seen == capture.AllRowsHidden {
			reporter.leftBehind += len(slices.DeleteFunc(suspects, func(d difference) bool { return !t.inWindow(d.stamp) }))
			return nil
		}
	}
	suspects, err := v.mayHaveGoneInWindow(ctx, reporter, suspects)
	if err != nil || len(suspects) == 0 {
		return err
	}
	if to.layout.byKey {
		remark(&v.doubts, "Some keys in %s belong to no row that was scanned, and their records hold no id to look up; --ghosts none ignores them.", to.name)
		return nil
	}
	for _, t := range tables {
		var left int
		if suspects, left, err = v.goneFrom(ctx, t, suspects); err != nil {
			return err
		}
		reporter.leftBehind += left
	}
	reporter.differences = append(reporter.differences, suspects...)
	return nil
}

// mayHaveGoneInWindow spares a short window the look-up of every older record, by listing what left since its start.
func (v *verifier) mayHaveGoneInWindow(ctx context.Context, t *table, suspects []difference) ([]difference, error) {
	since := t.window.Since
	if since != nil && t.departed == nil {
		t.departed = map[rowID]bool{}
		if t.Table.Deletes != capture.DeletesOff {
			deleted, err := t.DeletedSince(ctx, *since)
			if err != nil {
				return nil, err
			}
			for id := range deleted {
				t.departed[idOf(id)] = true
			}
		}
		if v.removesExited(t) && !t.Table.Filter.IsZero() {
			err := t.Scan(ctx, capture.Rows{Since: since, Before: t.window.Before, IgnoreQuery: true}, func(batch *capture.Batch) error {
				v.mu.Lock()
				defer v.mu.Unlock()
				for _, event := range batch.Events {
					t.departed[idOf(event.ID)] = true
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	return slices.DeleteFunc(suspects, func(d difference) bool { return !t.inWindow(d.stamp) && !t.departed[d.id] }), nil
}

func (v *verifier) removesDeleted(t *table) bool {
	return v.Ghosts == AllGhosts || (v.Ghosts == AutoGhosts && (t.Table.Deletes != capture.DeletesOff || t.Table.FullRefresh > 0))
}

func (v *verifier) removesExited(t *table) bool {
	return v.Ghosts == AllGhosts || (v.Ghosts == AutoGhosts && t.Table.DeleteOnFilterExit)
}

// suspectsQuery reports whether the query matches no row at all. A misspelt value does that, and is no ground for
// deleting a whole topic.
func (v *verifier) suspectsQuery(t *table) bool {
	return v.Ghosts != AllGhosts && t.selected && v.Since == nil && v.Before == nil && len(t.rows)+t.dropped == 0
}

func (t *table) inWindow(stamp capture.Stamp) bool {
	return (t.window.Since == nil || stamp >= *t.window.Since) && (t.window.Before == nil || stamp < *t.window.Before)
}

// answersFor reports whether the pipeline was to delete a row that went at the given time.
func (v *verifier) answersFor(t *table, at capture.Stamp) bool {
	since := v.Since
	if since == nil && v.Ghosts == AutoGhosts {
		if since = t.window.Since; !t.Table.Start.At.IsZero() {
			since = new(servicenow.StampOf(t.Table.Start.At))
		}
	}
	return (since == nil || *since == capture.Beginning || at >= *since) && (v.Before == nil || at < *v.Before)
}

// goneFrom returns the suspects that the table should have deleted, stamped with when they went where that is known,
// and counts those that it was right to leave.
func (v *verifier) goneFrom(ctx context.Context, t *table, suspects []difference) (ghosts []difference, left int, err error) {
	where, err := v.locate(ctx, t, suspects)
	if err != nil {
		return nil, 0, err
	}
	var audited map[string]capture.Stamp
	if t.Table.Deletes != capture.DeletesOff {
		if audited, err = t.DeletedAt(ctx, where.gone); err != nil {
			return nil, 0, err
		}
	}
	removals := &capture.Batch{Table: t.Table}
	for _, d := range suspects {
		text := strings.ToLower(v.names.text(d.id))
		_, matches := where.matching[d.id]
		exited, exists := where.outside[d.id]
		at, isAudited := audited[text]
		// A denied table can look empty, which is no ground for deleting a whole topic.
		trusted := t.seen == capture.HasRows || isAudited || v.Ghosts == AllGhosts
		duringRun, owed := false, v.removesDeleted(t) && trusted && !where.unseen[d.id]
		if exists {
			d.stamp, duringRun, owed = exited.stamp, t.changedDuringRun(exited), v.removesExited(t) && !v.suspectsQuery(t)
		} else if isAudited {
			d.stamp, duringRun = at, at >= t.began && t.recentDeletes[text] != at
		}
		switch {
		case matches:
		case !owed || !v.answersFor(t, d.stamp):
			left++
		default:
			if duringRun {
				d.finding = changing
			}
			ghosts, removals.Events = append(ghosts, d), append(removals.Events, t.Removal(v.names.text(d.id), t.began))
		}
	}
	// The processors may drop deletes, or send them somewhere else.
	deliveries, err := t.rehearse(ctx, removals)
	if err != nil {
		return nil, 0, err
	}
	kept := ghosts[:0]
	for i, d := range ghosts {
		if slices.ContainsFunc(deliveries[i], func(to pipeline.Delivery) bool { return to.Err != nil || d.topic.receives(to) }) {
			kept = append(kept, d)
		}
	}
	return kept, left + len(ghosts) - len(kept), nil
}
