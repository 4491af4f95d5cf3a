package emit

import (
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// RowListing collects the versions that the instance shows after a restart, for Emitter.RecogniseRows.
type RowListing struct {
	table   *Table
	members *Members
	stored  checkpoint.Track
	named   map[checkpoint.Digest]bool
	listed  *sentVersions
}

// Add takes rows that match the filter, or rows listed without it. Of two at one version, the first kind wins.
//
// Few of the rows beyond the position have been sent, and the others would spoil their slice's digest. So there it takes
// only those that the checkpoint names.
func (l *RowListing) Add(rows []servicenow.Record, filtered, beyondPosition bool) {
	as := absent
	if filtered {
		as = present
	}
	for i := range rows {
		if filtered {
			l.members.Add(rows[i].ID)
		}
		k, v := keyOf(l.table.KeyOf(&rows[i])), versionOf(&rows[i], as)
		_, rechecked := l.stored.Rechecks[recheckID(k, v)]
		if (!beyondPosition || rechecked || l.named[digestOf(k, v)]) && l.listed.isNews(k, v) {
			l.listed.put(k, v)
		}
	}
}
