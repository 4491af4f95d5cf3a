package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/command/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// findGhosts judges the records that no scanned row accounts for.
func (v *verifier) findGhosts(ctx context.Context) error {
	for _, to := range v.topics {
		byOwner := map[int16][]rowID{}
		for id, e := range to.entries {
			if !e.is(claimed|deleted|maybeDeleted) && e.owner != foreignOwner {
				byOwner[e.owner] = append(byOwner[e.owner], id)
			}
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
		e := to.entries[id]
		suspects[i] = difference{row: row{id: id, stamp: e.stamp, mod: e.mod}, topic: to, key: id, finding: ghost}
	}
	for _, t := range tables {
		// An empty scan is no ground for deleting a whole topic.
		if !v.removesDeleted(t) && !v.removesExited(t) || t.seen == capture.AllRowsHidden {
			reporter.leftBehind += len(slices.DeleteFunc(suspects, func(d difference) bool { return !t.inWindow(d.stamp) }))
			return nil
		}
	}
	if to.layout.byKey {
		remark(&v.doubts, "%d or more keys in %s belong to no row that was scanned, and their records hold no id to look up; --ghosts none ignores them.", len(ids), to.name)
		return nil
	}
	for _, t := range tables {
		var left int
		var err error
		if suspects, left, err = v.goneFrom(ctx, t, suspects); err != nil {
			return err
		}
		reporter.leftBehind += left
	}
	reporter.differences = append(reporter.differences, suspects...)
	return nil
}

func (v *verifier) removesDeleted(t *table) bool {
	return v.ghosts == "all" || (v.ghosts == "auto" && (t.Table.Deletes != capture.DeletesOff || t.Table.FullRefresh > 0))
}

func (v *verifier) removesExited(t *table) bool {
	return v.ghosts == "all" || (v.ghosts == "auto" && t.Table.DeleteOnFilterExit)
}

func (t *table) inWindow(stamp capture.Stamp) bool {
	return (t.window.Since == nil || stamp >= *t.window.Since) && (t.window.Before == nil || stamp < *t.window.Before)
}

// answersFor reports whether the pipeline was to delete a row that went at the given time.
func (v *verifier) answersFor(t *table, at capture.Stamp) bool {
	since := v.since
	if since == nil && v.ghosts == "auto" {
		if since = t.window.Since; !t.Table.Start.At.IsZero() {
			since = new(servicenow.StampOf(t.Table.Start.At))
		}
	}
	return (since == nil || *since == capture.Beginning || at >= *since) && (v.before == nil || at < *v.before)
}

// whereabouts is what the instance says of some ids.
type whereabouts struct {
	// matching rows match the table's query, and outside ones exist but do not.
	matching, outside map[rowID]row
	// unseen ids are hidden by ACLs, or cannot stand in a query.
	unseen map[rowID]bool
	gone   []string
}

func (v *verifier) locate(ctx context.Context, t *table, suspects []difference) (w whereabouts, err error) {
	w = whereabouts{matching: map[rowID]row{}, outside: map[rowID]row{}, unseen: map[rowID]bool{}}
	for _, d := range suspects {
		if text := v.names.text(d.id); !canQuery(text) {
			w.unseen[d.id] = true
		} else {
			w.gone = append(w.gone, text)
		}
	}
	for _, ignoreQuery := range []bool{false, true} {
		if ignoreQuery && t.Table.Filter.IsZero() {
			break
		}
		batch, err := t.Lookup(ctx, capture.Rows{IgnoreQuery: ignoreQuery}, w.gone)
		if err != nil {
			return w, err
		}
		found := map[bool]map[rowID]row{false: w.matching, true: w.outside}[ignoreQuery]
		for i := range batch.Events {
			id, state := idOf(batch.Events[i].ID), versionOf(&batch.Events[i])
			found[id] = row{id: id, stamp: state.stamp, mod: state.mod}
		}
		w.gone = slices.DeleteFunc(w.gone, func(id string) bool { _, exists := found[idOf(id)]; return exists })
	}
	hidden, err := t.Hidden(ctx, w.gone)
	for _, id := range hidden {
		w.unseen[idOf(id)] = true
	}
	w.gone = slices.DeleteFunc(w.gone, func(id string) bool { return w.unseen[idOf(id)] })
	return w, err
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
		duringRun, owed := false, v.removesDeleted(t) && !where.unseen[d.id]
		if at, isAudited := audited[text]; exists {
			d.stamp, duringRun, owed = exited.stamp, t.changedDuringRun(exited), v.removesExited(t)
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
