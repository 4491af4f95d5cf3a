package emit

import (
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Mark is how far rows, or the delete audit, have been read.
type Mark struct {
	// Position is how far it has been read once.
	Position checkpoint.Position
	// Settled is the stamp before which no late row is expected any more.
	Settled servicenow.Stamp
}

// rowLog knows which versions of a table's rows have been sent, and so which are news.
type rowLog struct {
	table    *Table
	monitor  *health.Monitor
	sent     *sentVersions
	position checkpoint.Position
}

func (l *rowLog) isNews(row *servicenow.Record, as state) bool {
	return l.sent.isNews(keyOf(l.table.KeyOf(row)), versionOf(row, as))
}

// take notes a version as sent, if it is news.
func (l *rowLog) take(row *servicenow.Record, as state) bool {
	k, v := keyOf(l.table.KeyOf(row)), versionOf(row, as)
	if !l.sent.isNews(k, v) {
		return false
	}
	l.sent.put(k, v)
	return true
}

// changes drops any row that is not newer than what has been sent, since a lagging replica can serve an old version.
func (l *rowLog) changes(rows []servicenow.Record) []Event {
	events := make([]Event, 0, len(rows))
	isNews := false
	for i := range rows {
		row := &rows[i]
		if sibling := l.table.RepeatsIDs && i > 0 && rows[i-1].ID == row.ID && rows[i-1].Stamp == row.Stamp; !sibling {
			isNews = l.take(row, present)
		}
		if !isNews {
			l.monitor.Duplicates.Add(1)
			continue
		}
		if row.Stamp < l.position.Stamp {
			l.monitor.Late.Add(1)
		}
		events = append(events, l.table.change(row))
	}
	return events
}

// exits returns a delete for each row that is newly outside the filter.
func (l *rowLog) exits(rows []servicenow.Record) (events []Event) {
	for i := range rows {
		if row := &rows[i]; l.take(row, absent) {
			event := l.table.Delete(row.ID, row.Stamp)
			event.ModCount = int(row.ModCount)
			events = append(events, event)
		}
	}
	return events
}

func (l *rowLog) moveTo(mark Mark) {
	l.position = mark.Position
	l.sent.forgetBefore(mark.Settled)
}

// RowListing collects the versions that the instance shows after a restart, for Emitter.RecogniseRows.
type RowListing struct{ log rowLog }

// Add takes rows that match the filter, or rows listed without it. Of two at one version, the first kind wins.
func (l *RowListing) Add(rows []servicenow.Record, filtered bool) {
	as := absent
	if filtered {
		as = present
	}
	for i := range rows {
		l.log.take(&rows[i], as)
	}
}
