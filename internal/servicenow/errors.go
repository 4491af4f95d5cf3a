package servicenow

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// Kind says what went wrong with a request, and so what may mend it.
type Kind int

// The kinds of failure.
const (
	// KindNetwork is a failed connection, a reset or a timeout.
	KindNetwork Kind = iota + 1
	// KindThrottled is a 429.
	KindThrottled
	// KindServer is a 5xx or a 408.
	KindServer
	// KindNotRun is a 202, a redirect or an HTML page: something other than the API answered.
	KindNotRun
	// KindMalformed is a success status with a body that is not the API's answer.
	KindMalformed
	// KindTooBig is a transaction that the instance cancelled, or a body over the size cap. Asking for less may work.
	KindTooBig
	// KindCredentials is a refused login.
	KindCredentials
	// KindTLS is a certificate that one side does not accept.
	KindTLS
	// KindTableDenied is a 403 for the whole table.
	KindTableDenied
	// KindQueryDenied is a 403 for a field named in the query.
	KindQueryDenied
	// KindUnknownTable is a table that does not exist.
	KindUnknownTable
	// KindNotFound is a record that is missing or hidden.
	KindNotFound
	// KindRefused is any other 4xx; Message and Detail say why.
	KindRefused
)

// Error is a failed request. Its text holds no secret.
type Error struct {
	Kind Kind
	// Status is the HTTP status, or 0 when there was no answer.
	Status int
	// Message and Detail are the instance's own words, when it gave any, fit to show. Judge by Words.
	Message, Detail string
	// FromInstance is set when the answer has the instance's error envelope, which a gateway's own answer lacks.
	FromInstance bool
	// Sent is false only when the request cannot have been run: it never left, or it drew a 401 or a 429.
	Sent bool
	// InRows blames what the rows hold, such as their size: asking again fails alike, and asking for other rows may not.
	InRows bool
	// RetryAt is when the instance or the lockout guard allows the next try, if either has said.
	RetryAt time.Time

	what, remedy string
	cause        error
	unscrubbed   *words
}

type words struct{ message, detail string }

// Words returns Message and Detail as they were before secrets were hidden, since a secret may be an ordinary word.
// Never show them.
func (e *Error) Words() (message, detail string) {
	if e.unscrubbed == nil {
		return e.Message, e.Detail
	}
	return e.unscrubbed.message, e.unscrubbed.detail
}

// GivesReason reports whether the answer says more than its status does.
func (e *Error) GivesReason() bool {
	message, detail := e.Words()
	return detail != "" || (message != "" && !strings.EqualFold(message, http.StatusText(e.Status)))
}

func (e *Error) Error() string {
	var text strings.Builder
	text.WriteString(e.what)
	if e.Status != 0 {
		fmt.Fprintf(&text, " (HTTP %d", e.Status)
		if e.Message != "" {
			text.WriteString(": " + e.Message)
		}
		if e.Detail != "" && e.Detail != e.Message {
			text.WriteString(": " + e.Detail)
		}
		text.WriteString(")")
	}
	if e.cause != nil {
		text.WriteString(": " + e.cause.Error())
	}
	if e.remedy != "" {
		text.WriteString("; " + e.remedy)
	}
	return text.String()
}

func (e *Error) Unwrap() error { return e.cause }

// Transient reports whether the same request may succeed with nothing changed by a person.
func (e *Error) Transient() bool {
	switch e.Kind {
	case KindNetwork, KindThrottled, KindServer, KindNotRun, KindMalformed, KindTooBig:
		return true
	default:
		return false
	}
}

// KindOf returns the kind of the *Error in err's chain, or 0.
func KindOf(err error) Kind {
	if failure, ok := errors.AsType[*Error](err); ok {
		return failure.Kind
	}
	return 0
}

// IsTransient reports whether err is a transient *Error.
func IsTransient(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.Transient()
}

// IsInRows reports whether err is an *Error with InRows.
func IsInRows(err error) bool {
	failure, ok := errors.AsType[*Error](err)
	return ok && failure.InRows
}

// IsRefusal reports whether the instance turned a read down for good. Instances word that in several ways.
func IsRefusal(err error) bool {
	switch KindOf(err) {
	case KindTableDenied, KindQueryDenied, KindUnknownTable, KindRefused, KindNotFound:
		return true
	default:
		return false
	}
}

// Malformed reports a success status whose body is not what the API sends.
func Malformed(why string) *Error {
	return &Error{Kind: KindMalformed, Sent: true, what: "the instance's answer cannot be used: " + why}
}
