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

// ghostFinder looks for records of rows that have gone, and adds them to their tables' differences.
type ghostFinder struct {
	options *Options
	names   idTexts
	remarks *remarks
}

// find judges the records that no scanned row accounts for.
func (g *ghostFinder) find(ctx context.Context, topics []*topic) error {
	for _, to := range topics {
		byOwner := map[int16][]rowID{}
		for id, e := range to.entries.all() {
			if !e.is(scanned | deleted | maybeDeleted) {
				byOwner[e.owner] = append(byOwner[e.owner], id)
			}
		}
		if foreign := len(byOwner[foreignOwner]); foreign > 0 {
			g.remarks.note("%s in %s left alone: the headers name another table, alias or instance.", Plural(foreign, "record"), to.name)
			delete(byOwner, foreignOwner)
		}
		for owner, ids := range byOwner {
			tables := to.ownersOf(owner)
			if len(selected(tables)) == 0 {
				continue
			}
			for part := range slices.Chunk(ids, lookupRows) {
				ghosts, err := g.among(ctx, to, tables, part)
				if err != nil {
					return fmt.Errorf("cannot look up the rows of records in %s: %w", to.name, err)
				}
				reporter := selected(tables)[0]
				reporter.differences = append(reporter.differences, ghosts...)
			}
		}
	}
	return nil
}

// among takes records that may be of any of the tables. One is a ghost only if it is one for all of them.
func (g *ghostFinder) among(ctx context.Context, to *topic, tables []*comparedTable, ids []rowID) ([]difference, error) {
	reporter := selected(tables)[0]
	suspects := make([]difference, len(ids))
	for i, id := range ids {
		e := to.entries.get(id)
		suspects[i] = difference{row: row{id, e.version()}, topic: to, key: id, finding: ghost}
	}
	for _, t := range tables {
		if !g.options.removesDeleted(t) && !g.options.removesExited(t) || t.seen == capture.AllRowsHidden {
			reporter.leftBehind += len(slices.DeleteFunc(suspects, func(d difference) bool { return !t.inWindow(d.stamp) }))
			return nil, nil
		}
	}
	suspects, err := g.mayHaveGoneInWindow(ctx, reporter, suspects)
	if err != nil || len(suspects) == 0 {
		return nil, err
	}
	if to.layout.byKey {
		g.remarks.doubt("Some keys in %s belong to no row that was scanned, and their records hold no id to look up; --ghosts none ignores them.", to.name)
		return nil, nil
	}
	for _, t := range tables {
		var left int
		if suspects, left, err = g.goneFrom(ctx, t, suspects); err != nil {
			return nil, err
		}
		reporter.leftBehind += left
	}
	return suspects, nil
}

// mayHaveGoneInWindow spares a short window the look-up of every older record, by listing what left since its start.
func (g *ghostFinder) mayHaveGoneInWindow(ctx context.Context, t *comparedTable, suspects []difference) ([]difference, error) {
	if t.window.Since != nil && t.departed == nil {
		var err error
		if t.departed, err = g.listDeparted(ctx, t); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(suspects, func(d difference) bool { return !t.inWindow(d.stamp) && !t.departed[d.id] }), nil
}

func (g *ghostFinder) listDeparted(ctx context.Context, t *comparedTable) (map[rowID]bool, error) {
	departed := map[rowID]bool{}
	if t.Table.Deletes != capture.DeletesOff {
		deleted, err := t.Audit().DeletedSince(ctx, *t.window.Since)
		if err != nil {
			return nil, err
		}
		for id := range deleted {
			departed[idOf(id)] = true
		}
	}
	if !g.options.removesExited(t) {
		return departed, nil
	}
	window := capture.Rows{Since: t.window.Since, Before: t.window.Before, IgnoreQuery: true}
	err := t.ScanOtherClasses(ctx, window, func(id string) { departed[idOf(id)] = true })
	if err != nil || (t.Table.Filter.IsZero() && !t.Table.SubclassFields) {
		return departed, err
	}
	changed, err := t.versions(ctx, window)
	for id := range changed {
		departed[id] = true
	}
	return departed, err
}

// goneFrom returns the suspects that the table should have deleted, stamped with when they went where that is known,
// and counts those that it was right to leave.
func (g *ghostFinder) goneFrom(ctx context.Context, t *comparedTable, suspects []difference) (ghosts []difference, left int, err error) {
	where, err := locate(ctx, t, g.names, idsOf(suspects))
	if err != nil {
		return nil, 0, err
	}
	var audited map[string]servicenow.Stamp
	if t.Table.Deletes != capture.DeletesOff {
		if audited, err = t.Audit().DeletedAt(ctx, where.gone); err != nil {
			return nil, 0, err
		}
	}
	removals := t.BatchOf()
	for _, d := range suspects {
		text := strings.ToLower(g.names.text(d.id))
		exited, matches, exists := where.in(t, d)
		at, isAudited := audited[text]
		// A denied table can look empty, which is no ground for deleting a whole topic.
		trusted := t.seen == capture.HasRows || isAudited || g.options.Ghosts == AllGhosts
		duringRun, owed := false, g.options.removesDeleted(t) && trusted && !where.unseen[d.id]
		if exists {
			d.stamp, duringRun = exited.stamp, t.changedDuringRun(row{d.id, exited})
			owed = g.options.removesExited(t) && (where.reclassified[d.id] || !g.options.distrustsQuery(t))
		} else if isAudited {
			d.stamp, duringRun = at, at >= t.began && t.recentDeletes[text] != at
		}
		archive := where.archived[text]
		if archive != "" && g.options.Ghosts == AllGhosts {
			g.remarks.note("Rows of %s that were archived to %s count as ghosts, because of --ghosts all.", t.Table.Alias, archive)
		}
		switch {
		case matches:
		case archive != "" && g.options.Ghosts != AllGhosts:
			t.archived = append(t.archived, d.id)
		case !owed || !g.options.answersFor(t, d.stamp):
			left++
		default:
			if duringRun {
				d.finding = changing
			}
			ghosts, removals.Events = append(ghosts, d), append(removals.Events, t.removalFrom(d.topic, g.names.text(d.id), t.began))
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
