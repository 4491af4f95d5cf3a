package emit

import (
	"slices"

	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Operation is what happened to a row.
type Operation string

// The operations. OpRead is a row copied by a snapshot.
const (
	OpRead   Operation = "read"
	OpInsert Operation = "insert"
	OpUpdate Operation = "update"
	OpDelete Operation = "delete"
)

// Event is one message.
type Event struct {
	Operation Operation
	ID        string
	// Stamp is the row's, or that of its delete. It is meaningless unless Stamped.
	Stamp   servicenow.Stamp
	Stamped bool
	// ModCount is -1 when there is none.
	ModCount int
	// Body is JSON, or nil for a tombstone.
	Body []byte
	// Class is the row's own, if the table is read by class and it is known. Schema then overrides the batch's.
	Class  string
	Schema *shape.Schema
	// Err names a value that did not fit its type.
	Err error

	// unreadable events are remembered as sent, and left out.
	unreadable bool
	// partial events may lack the columns of their class.
	partial bool
}

// Batch is events of one table that may be delivered in any order.
type Batch struct {
	Table  *Table
	Events []Event
	// Schema is nil in raw mode.
	Schema *shape.Schema
	// Resend is the id of the request that the events answer, if there is one.
	Resend string
	// Ack reports that every event has been delivered. There is no nack: the caller repeats a batch until it can call this.
	Ack func()
}

// Reads returns the events of rows that are merely copied.
func Reads(rows []servicenow.Record) []Event {
	events := make([]Event, len(rows))
	for i := range rows {
		events[i] = eventOf(&rows[i], OpRead)
	}
	return events
}

func eventOf(row *servicenow.Record, op Operation) Event {
	return Event{
		Operation: op, ID: row.ID, Stamp: row.Stamp, Stamped: row.Stamped, ModCount: int(row.ModCount), Body: row.JSON,
		Class: row.Class, unreadable: row.Unreadable, partial: row.Partial,
	}
}

// Readable leaves out the events of rows that could not be fetched. It reuses the slice.
func Readable(events []Event) []Event {
	return slices.DeleteFunc(events, func(event Event) bool { return event.unreadable })
}
