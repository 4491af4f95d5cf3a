package capture

import (
	"github.com/snconnect/snconnect/internal/capture/shape"
)

// Operation is what happened to a row.
type Operation string

// The operations. OpRead is a row copied by a backfill.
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
	Stamp   Stamp
	Stamped bool
	// ModCount is -1 when there is none.
	ModCount int
	// Body is JSON, or nil for a tombstone.
	Body []byte
	// Err names a value that did not fit its type.
	Err error
}

// Batch is events of one table that may be delivered in any order.
type Batch struct {
	Table  *TableConfig
	Events []Event
	// Schema is nil in raw mode.
	Schema *shape.Schema
	// Ack reports that every event has been delivered. There is no nack: the caller repeats a batch until it can call this.
	Ack func()
}

func (r *record) event(op Operation) Event {
	return Event{Operation: op, ID: r.id, Stamp: r.stamp, Stamped: r.stamped, ModCount: int(r.mod), Body: r.row.JSON}
}
