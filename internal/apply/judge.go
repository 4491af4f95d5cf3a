package apply

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// judge decides, for one message, whether its failures are its own fault or an outage.
//
// Two kinds of failure can be either. A denial (a 403 or a bare 400) may mean a protected record or a lost role, and a server
// failure (a 5xx or a timeout) a record that breaks a script or an instance that is down. So the judge reports each to
// the table's outageDetector for that kind, which knows whether other records have been failing or succeeding meanwhile.
type judge struct {
	outages     *outageWatch
	policy      Policy
	maxAttempts int
	record      string

	// denied is what the detector knows of this message since its first denial, and failing since its first server
	// failure. Each is nil before that.
	denied, failing *suspect
	deniedByACL     bool
	// serverFailures counts them all. ownFailures counts those in a row that came while the instance answered other
	// requests; enough of them reject the message, and any sign of an outage starts the count again.
	serverFailures, ownFailures int
}

// ruling is what follows a failed try. With neither a rejection nor a reason to hold, the next try comes at once.
type ruling struct {
	rejection *Rejection
	hold      error
	// pace is set with hold. While it is tripped, it spaces the tries.
	pace *breaker
}

// beginTry looks at how other records have fared. Only a failure that follows their success counts against this one.
func (j *judge) beginTry() {
	j.denied.refresh()
	j.failing.refresh()
}

func (j *judge) weigh(ctx context.Context, err error, last attempt) ruling {
	if rejection, ok := errors.AsType[*Rejection](err); ok {
		return ruling{rejection: rejection}
	}
	if refusal, ok := errors.AsType[*denial](err); ok {
		return j.weighDenial(refusal, last)
	}
	_, unserviced := errors.AsType[*Unserviced](err)
	switch {
	case unserviced:
		return ruling{}
	case errors.Is(err, ErrNotSent):
		return j.hold(err)
	case isServerFailure(err):
		return j.weighServerFailure(ctx, asFailure(err), last)
	default:
		return j.holdAsOutage(err)
	}
}

func (j *judge) hold(reason error) ruling { return ruling{hold: reason, pace: j.outages.breaker} }

// holdAsOutage blames the instance, and takes the table's breaker a step towards tripping.
func (j *judge) holdAsOutage(reason error) ruling {
	j.ownFailures = 0
	j.outages.breaker.fail()
	return j.hold(reason)
}

func (j *judge) weighDenial(refusal *denial, last attempt) ruling {
	j.outages.resume() // The instance is up, and only fresh records can show whether the denial is general.
	detector := j.outages.denials[last.verb]
	// A refusal without words may have been of another kind, so it does not count towards a verdict on one by an ACL.
	firstByACL := refusal.class == ClassACL && !j.deniedByACL
	j.deniedByACL = j.deniedByACL || firstByACL
	if j.denied == nil || j.denied.detector != detector || firstByACL {
		j.denied = detector.add(j.record, last.sentAt, j.outages.tick())
	}
	switch {
	case detector.isOutage():
		detector.breaker.fail()
		reason := fmt.Errorf("%w; so many records in a row were refused that the user seems to have lost a role: "+
			"restore it, check any gateway before the instance, or run `snconnect resume --reject-held` "+
			"if these records are meant to be refused", refusal.error)
		return ruling{hold: reason, pace: detector.breaker}
	case j.denied.singledOut || j.policy.OutageThreshold == 0 || time.Since(j.denied.since) >= j.policy.OutageGracePeriod:
		return ruling{rejection: &Rejection{refusal.class, refusal.error}}
	default:
		return j.hold(refusal.error)
	}
}

// weighServerFailure rejects a message only once it alone keeps failing on an instance that is otherwise well.
func (j *judge) weighServerFailure(ctx context.Context, failure *servicenow.Error, last attempt) ruling {
	j.serverFailures++
	if last.echo { // One lost call is not many records that failed in a row.
		return j.holdAsOutage(failure)
	}
	detector := j.outages.serverFailures[last.verb]
	if j.failing == nil || j.failing.detector != detector {
		j.failing = detector.add(j.record, last.sentAt, j.outages.tick())
	}
	saysDowntime := failure.Status == http.StatusServiceUnavailable && !j.failing.singledOut
	switch {
	case j.serverFailures == 1, last.shared:
		return j.holdAsOutage(failure)
	case saysDowntime || j.outages.probe(ctx) != nil:
		j.failing.since = time.Now()
		return j.holdAsOutage(failure)
	case detector.isOutage():
		return j.holdAsOutage(fmt.Errorf("%w; reads work, but so many writes in a row failed that it counts as an outage: "+
			"see the instance's log, or run `snconnect resume --reject-held` to report these records and go on", failure))
	}
	j.outages.resume()
	j.ownFailures++
	// The period is waited out even when other writes succeed: on a flaky instance a few failures are only bad luck.
	if time.Since(j.failing.since) < j.policy.OutageGracePeriod || j.ownFailures < max(2, j.maxAttempts-1) {
		return j.hold(failure)
	}
	return ruling{rejection: &Rejection{ClassUnknown, fmt.Errorf("the write may or may not have taken effect; it keeps failing "+
		"while the instance answers other requests, so look for its cause in the instance's log: %w", failure)}}
}

// overrule rejects a held message at a person's word. Its failures then no longer count towards an outage.
func (j *judge) overrule(reason error, mayHaveRun bool) *Rejection {
	for _, s := range []*suspect{j.denied, j.failing} {
		if s != nil {
			s.detector.remove(j.record)
		}
	}
	if mayHaveRun {
		return &Rejection{ClassUnknown, fmt.Errorf("the write may or may not have taken effect, so look for it before sending it "+
			"again; it was held, and rejected on request: %w", reason)}
	}
	return &Rejection{ClassHeld, fmt.Errorf("it was held, and rejected on request: %w", reason)}
}

// conclude passes on what the message's result shows about its table.
func (j *judge) conclude(result Result, verb Verb) {
	if j.failing != nil && result.Outcome != Unknown {
		j.failing.detector.remove(j.record)
	}
	if j.denied != nil && result.Class != ClassACL && result.Class != ClassRefused {
		j.denied.detector.remove(j.record)
	}
	showsNothing := slices.Contains([]Class{ClassInvalid, ClassUnknownField, ClassUnresolvedReference, ClassHeld}, result.Class)
	if !showsNothing && (result.Outcome != Unknown || !j.outages.serverFailures[verb].isOutage()) {
		j.outages.resume()
	}
}

// forget is for a message that was given back. This process will not see it succeed, so its failures would count for ever.
func (j *judge) forget() {
	for _, s := range []*suspect{j.denied, j.failing} {
		if s != nil {
			s.detector.forget(j.record, s.failedAt)
		}
	}
}
