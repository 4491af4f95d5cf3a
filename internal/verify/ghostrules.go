package verify

import (
	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// These rules say which rows that have gone the pipeline should have deleted from its topics.

func (o *Options) removesDeleted(t *comparedTable) bool {
	return o.Ghosts == AllGhosts || (o.Ghosts == AutoGhosts && (t.Table.Deletes != capture.DeletesOff || t.Table.FullRefresh > 0))
}

func (o *Options) removesExited(t *comparedTable) bool {
	return o.Ghosts == AllGhosts || (o.Ghosts == AutoGhosts && t.Table.DeleteOnFilterExit)
}

// distrustsQuery reports whether the query matches no row at all. A misspelt value does that, and is no ground for
// deleting a whole topic.
func (o *Options) distrustsQuery(t *comparedTable) bool {
	return o.Ghosts != AllGhosts && t.scanned && o.Since == nil && o.Before == nil && len(t.rows)+t.dropped == 0
}

// answersFor reports whether the pipeline was to delete a row that went at the given time.
func (o *Options) answersFor(t *comparedTable, at servicenow.Stamp) bool {
	since := o.Since
	if since == nil && o.Ghosts == AutoGhosts {
		if since = t.window.Since; !t.Table.Start.At.IsZero() {
			since = new(servicenow.StampOf(t.Table.Start.At))
		}
	}
	return (since == nil || *since == servicenow.Beginning || at >= *since) && (o.Before == nil || at < *o.Before)
}
