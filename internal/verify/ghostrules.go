package verify

import (
	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// ghostRules say which rows that have gone the pipeline should have deleted from its topics.
type ghostRules struct {
	policy GhostPolicy
	// since and before are the times that were asked for; nil when not given.
	since, before *servicenow.Stamp
}

func (g ghostRules) removesDeleted(t *comparedTable) bool {
	return g.policy == AllGhosts || (g.policy == AutoGhosts && (t.Table.Deletes != capture.DeletesOff || t.Table.FullRefresh > 0))
}

func (g ghostRules) removesExited(t *comparedTable) bool {
	return g.policy == AllGhosts || (g.policy == AutoGhosts && t.Table.DeleteOnFilterExit)
}

// distrustsQuery reports whether the query matches no row at all. A misspelt value does that, and is no ground for
// deleting a whole topic.
func (g ghostRules) distrustsQuery(t *comparedTable) bool {
	return g.policy != AllGhosts && t.selected && g.since == nil && g.before == nil && len(t.rows)+t.dropped == 0
}

// answersFor reports whether the pipeline was to delete a row that went at the given time.
func (g ghostRules) answersFor(t *comparedTable, at servicenow.Stamp) bool {
	since := g.since
	if since == nil && g.policy == AutoGhosts {
		if since = t.window.Since; !t.Table.Start.At.IsZero() {
			since = new(servicenow.StampOf(t.Table.Start.At))
		}
	}
	return (since == nil || *since == servicenow.Beginning || at >= *since) && (g.before == nil || at < *g.before)
}
