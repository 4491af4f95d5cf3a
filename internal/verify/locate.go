package verify

import (
	"context"
	"slices"

	"github.com/snconnect/snconnect/internal/capture"
)

// whereabouts is what the instance says of some ids.
type whereabouts struct {
	// matching rows match the table's query, and outside ones exist but do not.
	matching, outside map[rowID]version
	// classes holds those of the rows in the table, under subclass_fields. reclassified rows are outside it altogether.
	classes      map[rowID]string
	reclassified map[rowID]bool
	// unseen ids are hidden by ACLs, or cannot stand in a query.
	unseen map[rowID]bool
	gone   []string
	// archived names, by lower-case id, the archive table of those of the gone rows that are in one.
	archived map[string]string
}

func locate(ctx context.Context, t *comparedTable, names idTexts, ids []rowID) (w whereabouts, err error) {
	w = whereabouts{matching: map[rowID]version{}, outside: map[rowID]version{}, unseen: map[rowID]bool{}}
	w.classes, w.reclassified = map[rowID]string{}, map[rowID]bool{}
	for _, id := range ids {
		if text := names.text(id); !canQuery(text) {
			w.unseen[id] = true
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
		found := w.matching
		if ignoreQuery {
			found = w.outside
		}
		for _, event := range batch.Events {
			found[idOf(event.ID)], w.classes[idOf(event.ID)] = versionOf(&event), event.Class
		}
		w.gone = slices.DeleteFunc(w.gone, func(id string) bool { _, exists := found[idOf(id)]; return exists })
	}
	hidden, err := t.Hidden(ctx, w.gone)
	if err != nil {
		return w, err
	}
	for _, id := range hidden {
		w.unseen[idOf(id)] = true
	}
	w.gone = slices.DeleteFunc(w.gone, func(id string) bool { return w.unseen[idOf(id)] })
	moved, err := t.Reclassified(ctx, w.gone)
	if err != nil {
		return w, err
	}
	for _, event := range moved {
		w.outside[idOf(event.ID)], w.reclassified[idOf(event.ID)] = versionOf(&event), true
	}
	w.gone = slices.DeleteFunc(w.gone, func(id string) bool { return w.reclassified[idOf(id)] })
	w.archived, err = t.Archive().Among(ctx, w.gone)
	return w, err
}
