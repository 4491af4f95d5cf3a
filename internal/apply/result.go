package apply

import (
	"fmt"
	"time"
)

// KafkaRecord is a message's place in Kafka, in decimal; it is zero for a message from elsewhere.
type KafkaRecord struct{ Topic, Partition, Offset, UnixSeconds string }

// Known reports whether the message came from Kafka.
func (k KafkaRecord) Known() bool { return k.Topic != "" && k.Offset != "" }

// Outcome is what became of a message.
type Outcome string

// The outcomes. Those from Rejected on are failures.
const (
	Created   Outcome = "created"
	Updated   Outcome = "updated"
	Deleted   Outcome = "deleted"
	Duplicate Outcome = "duplicate"
	Ignored   Outcome = "ignored" // by the instance, on purpose
	NotFound  Outcome = "not_found"
	GivenBack Outcome = "given_back" // to its source, unwritten; it is acknowledged, and neither counted nor reported
	Rejected  Outcome = "rejected"
	Unknown   Outcome = "unknown"
	Skipped   Outcome = "skipped"
)

// Class is the kind of a failure.
type Class string

// The classes.
const (
	ClassInvalid             Class = "invalid"
	ClassUnknownField        Class = "unknown_field"
	ClassNotFound            Class = "not_found"
	ClassSeveralMatches      Class = "several_matches"
	ClassUnresolvedReference Class = "unresolved_reference"
	ClassACL                 Class = "acl"
	ClassBusinessRule        Class = "business_rule"
	ClassDataPolicy          Class = "data_policy"
	ClassConflict            Class = "conflict"
	ClassRefused             Class = "refused"
	ClassTransform           Class = "transform"
	ClassHeld                Class = "held"
	ClassUnknown             Class = "unknown"
	ClassSkipped             Class = "skipped"
)

// Result is the verdict on one message.
type Result struct {
	Operation            string
	Outcome              Outcome
	Table, SysID, Number string
	// UnlistedTable is set instead of Table, which labels metrics, when the message names one that may not be written.
	UnlistedTable string
	// Dropped names fields that were not stored as the message had them.
	Dropped []string
	// Unresolved names references whose value stands for no record.
	Unresolved []string
	Version    Version
	// Details is nil unless the API has more to say, of a success or a failure.
	Details Details
	Sent

	// Err is set for a failure, with its Class and the instance's own words, if any.
	Err             error
	Class           Class
	Message, Detail string
	// Reported is set when the dead letter function took the failure.
	Reported bool
}

// Details is what only one API says of a write, as a type of that API's package which encodes as JSON.
type Details interface {
	// ReportField names it in the report. Users depend on that, and it must not be one of the report's common fields.
	ReportField() string
}

// Version is the record as the write left it. It is zero unless the write's own answer said so, since a later look may
// show someone else's change.
type Version struct {
	ModCount  *int
	UpdatedOn string
}

// Sent sums up the write requests of one message.
type Sent struct {
	Attempts int
	// Request is the last body sent, and Status the HTTP status of its answer, or 0.
	Request []byte
	Status  int
}

// Done reports whether the message may be acknowledged.
func (r Result) Done() bool { return r.Err == nil || r.Reported }

// Failed returns the result as a failure. subject begins its error, as in "patch on incident".
func (r Result) Failed(subject string, rejection *Rejection) Result {
	r.Outcome, r.Class, r.Err = Rejected, rejection.Class, fmt.Errorf("%s: %w", subject, rejection)
	switch r.Class {
	case ClassUnknown:
		r.Outcome = Unknown
	case ClassSkipped:
		r.Outcome = Skipped
	}
	if failure := asFailure(rejection); failure != nil {
		r.Message, r.Detail = failure.Message, failure.Detail
	}
	return r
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
