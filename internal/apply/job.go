package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// job is one message on its way to a verdict.
type job struct {
	plan
	w           *Writer
	lane        *lane
	index       int
	invalid     error
	fingerprint string
	fromKafka   bool
	replays     int

	fields   []field
	prepared bool
	// target is the record to change. A look-up is not repeated, since our own write may take the record out of its reach.
	target string
	// collided is set when a create met the record that an update had not found.
	collided                 bool
	createDoubt, updateDoubt *doubt
	// written is the result so far, while a second request clears fields that the first did not.
	written *Result
	// result gathers what the report will say.
	result Result

	verb                verb
	sentAt              int64
	denial, breakdown   *suspicion
	breakdowns, strikes int
	unserviced          int
	foundOut            bool
	deniedByACL         bool
}

func (w *Writer) newJob(index int, m Message) *job {
	j := &job{w: w, index: index, fingerprint: fingerprint(m), fromKafka: m.Source.known(), verb: verbUpdate}
	j.plan, j.invalid = w.plan(m)
	j.result = Result{Operation: j.op, SysID: j.id}
	if j.table != nil {
		j.result.Table = j.table.name
	}
	if !j.byCorrelation {
		j.target = j.id
	}
	return j
}

// record names what the message is for, so that many messages for one bad record do not pass for an outage.
func (j *job) record() string {
	if j.byCorrelation {
		return j.correlationKey()
	}
	return cmp.Or(strings.ToLower(j.id), j.fingerprint)
}

// run returns a meaningless result once ctx has ended.
func (j *job) run(ctx context.Context) Result {
	if err := j.resumeReplay(ctx); err != nil {
		return Result{}
	}
	if j.invalid != nil {
		return j.failed(&verdict{ClassInvalid, j.invalid})
	}
	outcome, err := j.persist(ctx)
	if ctx.Err() != nil {
		return Result{}
	}
	result := j.result
	result.Outcome = outcome
	switch {
	case j.written != nil && (err != nil || outcome != Updated):
		result = *j.written
	case j.written != nil:
		result.Outcome, result.Status, result.Request = j.written.Outcome, j.written.Status, j.written.Request
	case err != nil:
		result = j.failed(err)
	}
	j.conclude(result)
	return result
}

// persist tries until there is a verdict or ctx ends.
func (j *job) persist(ctx context.Context) (Outcome, error) {
	sleeps := 0
	held := false
	for {
		trial, err := j.lane.pass(ctx, j.table.gate)
		if err != nil {
			return "", err
		}
		// Read before the try, because only a failure that follows the others' success counts against the record.
		denialSingled, breakdownSingled := j.denial.singledOut(), j.breakdown.singledOut()
		outcome, err := j.try(ctx, trial)
		if _, final := errors.AsType[*verdict](err); final || err == nil || ctx.Err() != nil {
			return outcome, err
		}
		if errors.Is(err, errAgain) {
			continue
		}
		pace := j.table.gate
		switch failure := asFailure(err); {
		case errors.Is(err, errNotSent):
		case errors.Is(err, errDenied):
			pace, err = j.weighDenial(failure, denialSingled)
		case failure != nil && isBreakdown(failure):
			err = j.weighBreakdown(ctx, failure, breakdownSingled)
		default:
			j.strikes = 0
			j.table.gate.fail()
		}
		if _, final := errors.AsType[*verdict](err); final || ctx.Err() != nil {
			return "", err
		}

		if !held {
			held = true
			j.w.addLoad(0, 1)
			defer j.w.addLoad(0, -1)
		}
		if !errors.Is(err, errNotSent) {
			j.table.logHold(err)
			j.w.client.CountRetry()
		}
		switch {
		case !pace.closed():
			sleeps++
			err = j.lane.sleep(ctx, j.w.client.Backoff().After(sleeps))
		case pace != j.table.gate:
			_, err = j.lane.pass(ctx, pace)
		default:
			err = nil
		}
		if err != nil {
			return "", err
		}
	}
}

// errDenied marks a refusal that may be of the user rather than of the record.
var errDenied = errors.New("denied")

// weighDenial returns a verdict, or else the reason to hold and the gate that paces the next try.
func (j *job) weighDenial(failure *servicenow.Error, singledOut bool) (*gate, error) {
	j.table.resume() // The instance is up, and only fresh records can show whether the denial is general.
	streak := j.table.denials[j.verb]
	// A refusal without words may have been of another kind, so it does not count towards a verdict on one by an ACL.
	firstByACL := classify(failure) == ClassACL && !j.deniedByACL
	j.deniedByACL = j.deniedByACL || firstByACL
	if j.denial == nil || j.denial.streak != streak || firstByACL {
		j.denial, singledOut = streak.join(j.record(), j.sentAt, j.w.ticks.Add(1)), false
	}
	switch {
	case streak.isOutage():
		streak.gate.fail()
		return streak.gate, fmt.Errorf("%w; so many records in a row were refused that the user seems to have lost a role: "+
			"restore it, or set outage_threshold: 0 if these records are meant to be refused", failure)
	case singledOut || streak.threshold == 0 || time.Since(j.denial.since) >= j.w.conf.OutageGracePeriod:
		return nil, &verdict{classify(failure), failure}
	default:
		return j.table.gate, failure
	}
}

// weighBreakdown returns a verdict once the record alone keeps breaking a healthy instance, or else the reason to hold.
func (j *job) weighBreakdown(ctx context.Context, failure *servicenow.Error, singledOut bool) error {
	streak := j.table.breakdowns[j.verb]
	if j.breakdown == nil || j.breakdown.streak != streak {
		j.breakdown, singledOut = streak.join(j.record(), j.sentAt, j.w.ticks.Add(1)), false
	}
	j.breakdowns++
	switch {
	case j.breakdowns == 1:
	case failure.Status == http.StatusServiceUnavailable && !singledOut: // It says downtime, until other writes disprove that.
		j.strikes, j.breakdown.since = 0, time.Now()
	case j.table.probe(ctx) != nil:
		j.strikes, j.breakdown.since = 0, time.Now()
	case streak.isOutage():
		j.strikes = 0
		j.table.gate.fail()
		return fmt.Errorf("%w; reads work, but so many writes in a row failed that it counts as an outage: "+
			"see the instance's log, or set outage_threshold: 0 to report these records and go on", failure)
	default:
		j.table.resume()
		j.strikes++
		// The period is waited out even when other writes succeed: on a flaky instance a few failures are only bad luck.
		waited := time.Since(j.breakdown.since) >= j.w.conf.OutageGracePeriod
		if waited && j.strikes >= max(2, j.w.client.RetryPolicy().MaxAttempts-1) {
			return reject(ClassUnknown, "the write may or may not have taken effect; it keeps failing while the instance answers "+
				"other requests, so look for its cause in the instance's log: %w", failure)
		}
		return failure
	}
	j.table.gate.fail()
	return failure
}

func (j *job) failed(err error) Result {
	result := j.result
	result.Outcome, result.Class = Rejected, ClassInvalid
	if v, ok := errors.AsType[*verdict](err); ok {
		result.Class = v.class
	}
	switch result.Class {
	case ClassUnknown:
		result.Outcome = Unknown
		result.SysID = cmp.Or(result.SysID, j.newID)
	case ClassSkipped:
		result.Outcome = Skipped
	}
	if failure := asFailure(err); failure != nil {
		result.Message, result.Detail = failure.Message, failure.Detail
	}
	subject := string(j.op)
	if j.op == "" || j.op == Auto {
		subject = "write"
	}
	if j.table != nil {
		subject += " on " + j.table.name
	}
	if result.SysID != "" {
		subject += fmt.Sprintf(", record %.80q", result.SysID)
	} else if j.correlation != "" {
		subject += fmt.Sprintf(", %s %.80q", j.w.conf.CorrelationField, j.correlation)
	}
	result.Err = fmt.Errorf("%s: %w", subject, err)
	return result
}

// conclude passes on what a verdict shows about the table.
func (j *job) conclude(result Result) {
	t := j.table
	if j.breakdown != nil && result.Outcome != Unknown {
		j.breakdown.streak.leave(j.record())
	}
	if j.denial != nil && result.Class != ClassACL && result.Class != ClassRefused {
		j.denial.streak.leave(j.record())
	}
	unsent := result.Class == ClassInvalid || result.Class == ClassUnknownField
	if !unsent && (result.Outcome != Unknown || !t.breakdowns[j.verb].isOutage()) {
		t.resume()
	}
	if slices.ContainsFunc([]*doubt{j.createDoubt, j.updateDoubt}, (*doubt).isLost) {
		how := SettledResent
		if result.Outcome == Unknown {
			how = SettledUnresolved
		} else if j.foundOut {
			how = SettledFound
		}
		j.w.observer.Settled(t.name, how)
	}
	if result.Outcome != Unknown {
		j.createDoubt, j.updateDoubt = nil, nil
	}
	for _, name := range result.Dropped {
		if result.Err == nil {
			t.warnOnce("dropped "+name, "The field %.80q of %s was not stored as the message had it; the report of each such write "+
				"lists it under dropped_fields", name, t.name)
		}
	}
}
