package verify

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/tableinput"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// comparedTable is a table, and what has been found out about it.
type comparedTable struct {
	*capture.Inspector
	source    *pipeline.Source
	rehearsal *pipeline.Rehearsal
	// selected is false for a table that matters only because it may share a topic with one that is.
	selected bool
	seen     capture.Visibility

	// A change counts as made during the run if it is stamped from began on, and is not among those already there.
	began         servicenow.Stamp
	recent        map[rowID]version
	recentDeletes map[string]servicenow.Stamp
	// window is what is compared, and scanned says that every row in it was.
	window  capture.Rows
	scanned bool
	// departed holds, once it is needed, the rows that may have gone or left the query since the window began.
	departed map[rowID]bool

	routes      classRoutes
	rows        []row
	differences []difference
	dropped     int
	// leftBehind counts records of rows that are gone or out of scope, which the pipeline was not meant to delete.
	leftBehind int
	// archived rows have left the table for its archive, and are still in a topic.
	archived []rowID
	// hidden counts the rows that ACLs kept from the scan. It is -1 if the instance would not count.
	hidden int
	// stampOnly counts equal records that had no mod count to compare.
	stampOnly int
	// deletesSent by a repair explain a table that has no rows.
	deletesSent int
}

func (t *comparedTable) host() string { return t.source.Reader.Client.Host() }

func (t *comparedTable) isView() bool { return t.Table.IDField != capture.DefaultIDField }

func (t *comparedTable) changedDuringRun(r row) bool {
	before, wasThere := t.recent[r.id]
	return r.stamp >= t.began && (!wasThere || (before != r.version && !t.isView()))
}

// rehearse returns what the pipeline would write for each event.
func (t *comparedTable) rehearse(ctx context.Context, batch *emit.Batch) ([][]pipeline.Delivery, error) {
	return t.rehearsal.Run(ctx, tableinput.NewMessages(t.host()).Of(batch))
}

func (t *comparedTable) inWindow(stamp servicenow.Stamp) bool {
	return (t.window.Since == nil || stamp >= *t.window.Since) && (t.window.Before == nil || stamp < *t.window.Before)
}

// isRecent reports whether a reader that is keeping up may still come to the change.
func (t *comparedTable) isRecent(stamp servicenow.Stamp) bool {
	return stamp >= t.began-servicenow.Stamp((t.source.Reader.LateCommitWindow+2*t.Table.PollInterval+waitMargin)/time.Second)
}

// noteRecentChanges lists the present second, since a stamp alone cannot tell a change just before the run, which must
// have been delivered, from one just after its start.
func (t *comparedTable) noteRecentChanges(ctx context.Context, ignoreQuery bool) (err error) {
	t.began = t.Now()
	if t.Table.FullRefresh > 0 || !t.selected {
		t.began += 2 // The instance's clock may be a second further on.
		return nil
	}
	t.recent, err = t.versions(ctx, capture.Rows{Since: &t.began, IgnoreQuery: ignoreQuery})
	if err == nil && t.Table.Deletes != capture.DeletesOff {
		t.recentDeletes, err = t.Audit().DeletedSince(ctx, t.began)
	}
	return err
}

// versions reads the version of each of the rows.
func (t *comparedTable) versions(ctx context.Context, rows capture.Rows) (map[rowID]version, error) {
	var mu sync.Mutex
	found := map[rowID]version{}
	return found, t.Scan(ctx, rows, func(batch *emit.Batch) error {
		mu.Lock()
		defer mu.Unlock()
		for _, event := range batch.Events {
			found[idOf(event.ID)] = versionOf(&event)
		}
		return nil
	})
}

// dropEqual forgets the differences that turned out to be none.
func (t *comparedTable) dropEqual() {
	t.differences = slices.DeleteFunc(t.differences, func(d difference) bool { return d.finding == equal })
}

func selected(tables []*comparedTable) []*comparedTable {
	return slices.DeleteFunc(slices.Clone(tables), func(t *comparedTable) bool { return !t.selected })
}
