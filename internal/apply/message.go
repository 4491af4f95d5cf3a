package apply

import (
	"errors"
	"fmt"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Message is one write, with its interpolations done.
type Message struct {
	Table, Operation, SysID, IdempotencyKey string
	Body                                    []byte
	Tombstone                               bool
	// TombstoneID names the record of a message without a body, when SysID does not.
	TombstoneID string
	// RowID and RowOperation are what the table input said of the row that the message came from.
	RowID, RowOperation string
	Source              Source
	// Err rejects the message unsent.
	Err error
}

// Source is a message's place in Kafka, in decimal; it is zero for a message from elsewhere.
type Source struct{ Topic, Partition, Offset, UnixSeconds string }

func (s Source) known() bool { return s.Topic != "" && s.Offset != "" }

// Outcome is what became of a message.
type Outcome string

// The outcomes. Those from Rejected on are failures.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Deleted   Outcome = "deleted"
	Duplicate Outcome = "duplicate"
	NotFound  Outcome = "not_found"
	Rejected  Outcome = "rejected"
	Unknown   Outcome = "unknown"
	Skipped   Outcome = "skipped"
)

// Class is the kind of a failure.
type Class string

// The classes.
const (
	ClassInvalid        Class = "invalid"
	ClassUnknownField   Class = "unknown_field"
	ClassNotFound       Class = "not_found"
	ClassSeveralMatches Class = "several_matches"
	ClassACL            Class = "acl"
	ClassBusinessRule   Class = "business_rule"
	ClassDataPolicy     Class = "data_policy"
	ClassConflict       Class = "conflict"
	ClassRefused        Class = "refused"
	ClassUnknown        Class = "unknown"
	ClassSkipped        Class = "skipped"
)

// Result is the verdict on one message.
type Result struct {
	Operation            Operation
	Outcome              Outcome
	Table, SysID, Number string
	// Status is the HTTP status of the last answer to the write, or 0.
	Status   int
	Attempts int
	// Dropped names fields that were not stored as the message had them.
	Dropped []string
	// Request is the last body sent.
	Request []byte

	// Err is set for a failure, with its Class and the instance's own words, if any.
	Err             error
	Class           Class
	Message, Detail string
	// Reported is set when the dead letter function took the failure.
	Reported bool
}

// Done reports whether the message may be acknowledged.
func (r Result) Done() bool { return r.Err == nil || r.Reported }

// verdict is a failure that ends a write. Any other error means that the write is tried again.
type verdict struct {
	class Class
	error
}

func (v *verdict) Unwrap() error { return v.error }

func reject(class Class, format string, args ...any) error {
	return &verdict{class, fmt.Errorf(format, args...)}
}

func asFailure(err error) *servicenow.Error {
	failure, _ := errors.AsType[*servicenow.Error](err)
	return failure
}

// Settlement is how an unknown outcome ended.
type Settlement string

// The settlements.
const (
	SettledFound      Settlement = "found"
	SettledResent     Settlement = "resent"
	SettledUnresolved Settlement = "unresolved"
)

// Observer is told what a Writer does, for metrics.
type Observer interface {
	Finished(result Result, took time.Duration)
	Settled(table string, how Settlement)
	// Load gives the messages that have no verdict yet, and those of them that have failed and will be tried again.
	Load(inFlight, held int)
}

// Logger takes what a person should know.
type Logger interface {
	Infof(format string, args ...any)
	Warnf(format string, args ...any)
}
