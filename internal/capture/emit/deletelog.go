package emit

import (
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Deletion is a row of the delete audit. It says only that a row was deleted once.
type Deletion struct {
	AuditID string
	// ID is the deleted row's.
	ID    string
	Stamp servicenow.Stamp
	// Class is the one that the row had.
	Class string
}

// LookedUp is a Deletion with what has become of its row.
type LookedUp struct {
	Deletion
	// Row is nil if it has gone.
	Row *servicenow.Record
	// Certain is set when the deletion is so old that even a lagging replica has it.
	Certain bool
	// Elsewhere says that the row was deleted from a class outside the table. SentClass is the one that its event has.
	Elsewhere bool
	SentClass string
}

func (d LookedUp) outcome() version {
	switch {
	case d.Row == nil:
		return version{stamp: d.Stamp, state: absent}
	case d.Row.Stamped && d.Row.Stamp > d.Stamp:
		return version{stamp: d.Stamp, state: superseded}
	}
	return version{stamp: d.Stamp, state: present}
}

// IsUnexplained reports whether the row is there as it was, so that it was either restored or read from a lagging replica.
func (d LookedUp) IsUnexplained() bool { return d.outcome().state == present }

// deleteLog knows, for each audit row, the outcome that was last acted on.
type deleteLog struct {
	table    *Table
	members  *Members
	handled  *sentVersions
	position checkpoint.Position
	restored restoredRows
}

// events takes the versions sent of the table's rows, which it must keep in step. A row that was deleted more than once
// gets its last event only, which keeps the page one batch.
func (l *deleteLog) events(deletions []LookedUp, rows *sentVersions) (events []Event) {
	l.restored.note(deletions)
	at := map[string]int{}
	for _, d := range deletions {
		event, ok := l.act(d, rows)
		if earlier, repeated := at[d.ID]; ok && repeated {
			events[earlier] = event
		} else if ok {
			at[d.ID], events = len(events), append(events, event)
		}
	}
	return events
}

// act returns the event, if any, that a look-up calls for.
func (l *deleteLog) act(d LookedUp, rows *sentVersions) (Event, bool) {
	outcome := d.outcome()
	if before, ok := l.outcomeOf(d.Deletion); ok && before == outcome {
		return Event{}, false
	}
	last, remembered := rows.get(keyOf(d.ID))
	switch {
	case outcome.state == superseded, remembered && last.stamp > d.Stamp, outcome.state == absent && l.restored.outlives(d.Deletion):
		// Something later has happened to the row, and the tail or a later deletion deals with it.
		l.handled.put(keyOf(d.AuditID), outcome)
		return Event{}, false
	case outcome.state == absent:
		l.note(d, deletedAt(d.Stamp), rows)
		event := l.table.Delete(d.ID, d.Stamp)
		event.Class = d.SentClass
		return event, !d.Elsewhere || l.members.mayHold(d.ID, d.Stamp)
	case !d.Certain && remembered && last.after(versionOf(d.Row, present)):
		return Event{}, false
	}
	// Sent even if this version was sent before: a run that crashed may have sent the delete after it.
	l.note(d, versionOf(d.Row, present), rows)
	return eventOf(d.Row, OpInsert), true
}

// note counts a deletion as handled only if there is room to remember what was sent for the row. Otherwise a lagging
// replica could make the tail undo that, and it has to be sent again once the deletion is past the window.
func (l *deleteLog) note(d LookedUp, sent version, rows *sentVersions) {
	l.handled.remove(keyOf(d.AuditID))
	if rows.put(keyOf(d.ID), sent) {
		l.handled.put(keyOf(d.AuditID), d.outcome())
	}
}

func (l *deleteLog) outcomeOf(d Deletion) (version, bool) { return l.handled.get(keyOf(d.AuditID)) }

// recognise works out which of the deletions were acted on before a restart, and returns those whose row is unexplained.
func (l *deleteLog) recognise(deletions []LookedUp, stored checkpoint.Track, rows *sentVersions, exits bool) (again []Deletion) {
	l.restored.note(deletions)
	listed := newSentVersions(l.handled.capacity, servicenow.Stamp(stored.Slice), stored.Settled)
	for _, d := range deletions {
		listed.put(keyOf(d.AuditID), d.outcome())
	}
	// After a crash, a row that is there may have had its delete sent since the checkpoint.
	l.handled.adopt(listed, stored, func(_ key, v version) bool { return v.state != present })
	for _, d := range deletions {
		switch outcome, ok := l.outcomeOf(d.Deletion); {
		case !ok:
		case outcome.state == present:
			again = append(again, d.Deletion)
			if _, remembered := rows.get(keyOf(d.ID)); !remembered && exits {
				l.handled.remove(keyOf(d.AuditID)) // As in note: the tail could take it for a filter exit.
			}
		case outcome.state == absent && rows.isNews(keyOf(d.ID), deletedAt(d.Stamp)):
			l.note(d, deletedAt(d.Stamp), rows)
		}
	}
	return again
}
