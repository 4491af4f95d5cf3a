package emit

import (
	"encoding/json"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Table says how one table's rows become events.
type Table struct {
	Name, Alias string
	IDField     string
	// RepeatsIDs is set when one id can stand on several rows. Those that also share a stamp are one version.
	RepeatsIDs bool
	// StampInKey is set when rows that share an id and differ in stamp are different rows, not versions of one.
	StampInKey bool
	// InsertOnly makes every change an insert.
	InsertOnly bool
	// ByClass says that events carry their row's class.
	ByClass bool
	// Tombstones leaves a delete without a body.
	Tombstones bool
	// SendsNoDeletes says that no setting calls for any. One that a resend insists on is then a tombstone.
	SendsNoDeletes bool
}

// KeyOf is the same for all versions of one row.
func (t *Table) KeyOf(row *servicenow.Record) string {
	if t.StampInKey {
		return row.ID + " " + row.Stamp.String()
	}
	return row.ID
}

// Delete returns the event for a row that has gone.
func (t *Table) Delete(id string, stamp servicenow.Stamp) Event {
	event := Event{Operation: OpDelete, ID: id, Stamp: stamp, Stamped: true, ModCount: -1}
	if !t.Tombstones {
		event.Body, _ = json.Marshal(map[string]string{t.IDField: id}) // Strings always encode.
	}
	return event
}

func (t *Table) exit(row *servicenow.Record) Event {
	event := t.Delete(row.ID, row.Stamp)
	event.ModCount, event.Class = int(row.ModCount), row.Class
	return event
}

func (t *Table) change(row *servicenow.Record) Event {
	if row.ModCount == 0 || t.InsertOnly {
		return eventOf(row, OpInsert)
	}
	return eventOf(row, OpUpdate)
}

// distinctKeys counts the leading events in which no row comes twice. The rows of one version stay together.
func (t *Table) distinctKeys(events []Event) int {
	seen := make(map[string]struct{}, len(events))
	for i, event := range events {
		sibling := t.RepeatsIDs && i > 0 && events[i-1].ID == event.ID && events[i-1].Stamp == event.Stamp
		if _, repeated := seen[event.ID]; repeated && !sibling {
			return i
		}
		seen[event.ID] = struct{}{}
	}
	return len(events)
}
