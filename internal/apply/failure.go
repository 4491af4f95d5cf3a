package apply

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Rejection is a failure that ends a write.
type Rejection struct {
	Class Class
	error
}

func (r *Rejection) Unwrap() error { return r.error }

// Reject returns a *Rejection.
func Reject(class Class, format string, args ...any) error {
	return &Rejection{class, fmt.Errorf(format, args...)}
}

// Outage marks a failure that the message in hand cannot have caused, whatever its kind. The message is held.
func Outage(err error) error { return outage{err} }

// outage has no Unwrap, so that nothing is concluded from the failure inside.
type outage struct{ error }

// denial is a refusal that may be of the user, or the caller's address, rather than of the record.
type denial struct {
	class Class
	error
	late bool // see LateRefusal
}

// Denial marks a refusal that may be of the user rather than of the message. The Writer tells by how other messages fare.
func Denial(err error) error { return &denial{class: ClassRefused, error: err} }

// SameRefusal reports whether two requests were turned down in the same words. If one of them held no message, the other's
// message is not to blame.
func SameRefusal(a, b error) bool {
	x, y := asFailure(a), asFailure(b)
	return x != nil && y != nil && x.Status == y.Status && x.Message == y.Message && x.Detail == y.Detail
}

// Refusal turns the instance's no to a write into a *Rejection or, if it may come of a lost role or a gateway, into an error
// that the Writer weighs against other records' answers. Other errors pass through.
func Refusal(err error) error {
	failure := asFailure(err)
	if failure == nil || failure.Kind != servicenow.KindRefused {
		return err
	}
	class := Classify(failure)
	message, _ := failure.Words()
	unexplained := failure.Status == http.StatusMethodNotAllowed ||
		(failure.Status == http.StatusBadRequest && !failure.GivesReason()) ||
		(failure.Status == http.StatusForbidden && !strings.EqualFold(message, "Operation Failed"))
	if class == ClassACL || (class == ClassRefused && unexplained) {
		return &denial{class: class, error: failure}
	}
	return &Rejection{class, failure}
}

// LateRefusal is Refusal for an answer that may have come after the write took effect. If the Writer may try again, the
// request is Unconfirmed without MayHaveRun: a gateway that refuses everything must not make every outcome unknown.
func LateRefusal(err error) error {
	err = Refusal(err)
	if refusal, ok := errors.AsType[*denial](err); ok {
		refusal.late = true
	}
	return err
}

// IsLateRefusal reports whether err is one that has left its request Unconfirmed.
func IsLateRefusal(err error) bool {
	refusal, ok := errors.AsType[*denial](err)
	return ok && refusal.late
}

// RefusalOrDenial is Refusal for an API whose words for a missing role are not known: any 403 that names no rule is a Denial.
func RefusalOrDenial(err error) error {
	if ForbiddenByNoRule(err) {
		return Denial(err)
	}
	return Refusal(err)
}

// ForbiddenByNoRule reports whether err is a 403 that names no ACL, business rule, data policy or conflict.
func ForbiddenByNoRule(err error) bool {
	failure := asFailure(err)
	return failure != nil && failure.Status == http.StatusForbidden && failure.Kind == servicenow.KindRefused &&
		Classify(failure) == ClassRefused
}

// businessRule finds a rule's name, which in any language is given with its id, as in 'Close tasks^0a1b…'.
// Gateways have rules too, so it counts only in the instance's own envelope.
var businessRule = regexp.MustCompile(`business rule|\^[0-9a-f]{32}\b`)

// Classify tells refusals apart by what the instance says, since nearly all of them are a 403.
func Classify(failure *servicenow.Error) Class {
	message, detail := failure.Words()
	words := strings.ToLower(message + " " + detail)
	switch {
	case strings.Contains(words, "aborted by business rule"), failure.FromInstance && businessRule.MatchString(words):
		return ClassBusinessRule
	case strings.Contains(words, "data policy"):
		return ClassDataPolicy
	case failure.Status == http.StatusConflict,
		strings.Contains(words, "error during insert"), strings.Contains(words, "error during update"):
		return ClassConflict
	case strings.Contains(words, "acl exception"), strings.Contains(words, "security constraints"):
		return ClassACL
	default:
		return ClassRefused
	}
}

// NotOffered reports whether a table or an API is out of reach. A gateway that passes only some paths answers a bare 404.
func NotOffered(err error) bool {
	failure := asFailure(err)
	return servicenow.IsRefusal(err) ||
		(failure != nil && (failure.Status == http.StatusNotFound || failure.Status == http.StatusNotImplemented))
}

// isServerFailure reports whether a request was sent and met a 5xx, a timeout, a broken connection or a garbled answer.
// Either the instance or the record can be the cause.
func isServerFailure(err error) bool {
	switch servicenow.KindOf(err) {
	case servicenow.KindServer, servicenow.KindTooBig, servicenow.KindMalformed, servicenow.KindNetwork:
		return asFailure(err).Sent
	default:
		return false
	}
}

func asFailure(err error) *servicenow.Error {
	failure, _ := errors.AsType[*servicenow.Error](err)
	return failure
}
