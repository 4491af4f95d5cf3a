package apply

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Sender makes the write requests of one message, and remembers those whose outcome is unknown.
type Sender struct {
	batcher    *batcher
	outages    *outageWatch
	permit     *permit
	turn       *turn
	settleTime time.Duration
	client     *servicenow.Client

	last    attempt
	sent    Sent
	company company
	// An entry of unconfirmed, once set, stays until the message has its result. found says that one did take effect.
	unconfirmed [verbs]*Unconfirmed
	found       bool
	// proven stands for the first request that was, in case the message is given back before its last.
	proven [verbs]*Unconfirmed
}

// attempt is what a failure is charged to: the latest request's verb, and the tick at which it or its try began.
type attempt struct {
	verb   Verb
	sentAt int64
	// shared says that other requests were in its call, and echo is that of its Answer.
	shared, echo bool
}

// Request is one write request.
type Request struct {
	servicenow.Request
	Verb Verb
	// NewID is the id that it gives a new record, if any.
	NewID string
	// Weight is how many of a Capacity's Items it takes up, if more than one.
	Weight int
	// Locks name what two calls must not write at once. Requests that share one may share a call.
	Locks []string
}

func (r Request) weight() int { return max(1, r.Weight) }

// Unconfirmed stands for a message's requests of one verb that were neither proven nor refused.
type Unconfirmed struct {
	// LastEnded lies ahead for a request that was abandoned before its timeout.
	FirstSent, LastEnded time.Time
	// MayHaveRun is unset when every answer said that the request did not run. Check that where there is a way to, and
	// believe it where there is not.
	MayHaveRun bool
	// NewID is the Request's. It survives a replay, which may have planned another.
	NewID string
	// Collides is set if an earlier owner of the message had seen the instance keep such an id.
	Collides bool
	Cause    error

	mayBeRunning bool
	// noted is FirstSent as a note had it, which is passed on unchanged so that its margin does not add up.
	noted uint32
}

// Send makes one request. check gets the answer, good or bad, and returns nil only if that proves the write. A failure
// inside a 2xx is final if check returns a *Rejection or a Refusal; with any other error the request is Unconfirmed.
func (s *Sender) Send(ctx context.Context, req Request, check func(Answer) error) error {
	began := time.Now()
	s.last = attempt{verb: req.Verb, sentAt: s.outages.tick()}
	alone := s.company.most == 1
	answer, shared := s.batcher.send(ctx, req, s.turn, s.company.most)
	if errors.Is(answer.Err, ErrNotSent) {
		return answer.Err
	}
	s.company.last, s.last.shared, s.last.echo = shared, shared > 1, answer.echo
	s.sent = Sent{Attempts: s.sent.Attempts + 1, Request: req.Body, Status: answer.status()}
	err := check(answer)
	if err == nil {
		s.outages.succeeded(s.last)
		s.turn.noteProven()
		s.proven[req.Verb] = cmp.Or(s.proven[req.Verb], &Unconfirmed{FirstSent: began, MayHaveRun: true, NewID: req.NewID})
		return nil
	}

	_, rejected := errors.AsType[*Rejection](err)
	_, denied := errors.AsType[*denial](err)
	left, unserviced := errors.AsType[*Unserviced](err)
	switch {
	case IsLateRefusal(err):
		s.noteUnconfirmed(ctx, req, began, answer, err, false)
	case rejected, denied:
	case unserviced:
		s.company.unserviced(left.Alone)
		s.noteUnconfirmed(ctx, req, began, answer, err, left.MayHaveRun)
		if alone {
			return Outage(err) // No neighbour is to blame, and another try at once would spin.
		}
	case answer.Response != nil, isServerFailure(err):
		s.noteUnconfirmed(ctx, req, began, answer, err, true)
	case servicenow.KindOf(err) == servicenow.KindNotRun:
		s.noteUnconfirmed(ctx, req, began, answer, err, false)
	}
	return err
}

func (s *Sender) noteUnconfirmed(ctx context.Context, req Request, began time.Time, answer Answer, cause error, mayHaveRun bool) {
	if s.unconfirmed[req.Verb] == nil {
		s.unconfirmed[req.Verb] = &Unconfirmed{FirstSent: began, NewID: req.NewID}
	}
	u := s.unconfirmed[req.Verb]
	u.LastEnded, u.Cause, u.MayHaveRun = time.Now(), cause, u.MayHaveRun || mayHaveRun
	u.mayBeRunning = mayHaveRun && !answer.showsEnd()
	if u.mayBeRunning && ctx.Err() != nil {
		// We gave up on it, and the instance has not. It may have left only just now, after a long wait for its turn.
		u.LastEnded = u.LastEnded.Add(s.client.Timeout())
	}
}

// Sent sums up the requests so far.
func (s *Sender) Sent() Sent { return s.sent }

// Unconfirmed returns nil if no request of that verb is, from this pass of the message or from one that was nacked.
func (s *Sender) Unconfirmed(verb Verb) *Unconfirmed { return s.unconfirmed[verb] }

// TakenOver returns when this process followed another in writing the message's key, or the zero time if it followed none.
func (s *Sender) TakenOver() time.Time { return s.turn.claim.TakenOver() }

// TooEarly reports whether a read that began at one time may have missed a write that ended at the other.
func (s *Sender) TooEarly(readBegan, writeEnded time.Time) bool {
	return readBegan.Sub(writeEnded) < s.settleTime
}

// Found notes that an Unconfirmed request has turned out to have taken effect.
func (s *Sender) Found() { s.found = true }

// AwaitVisible waits until a write that ended at the given time has had SettleTime to show.
func (s *Sender) AwaitVisible(ctx context.Context, ended time.Time) error {
	return s.permit.sleep(ctx, time.Until(ended.Add(s.settleTime)))
}

// AwaitEnd lets a request whose answer was lost finish, so that it cannot land on top of the key's next write. u may be nil.
func (s *Sender) AwaitEnd(ctx context.Context, u *Unconfirmed) error {
	if u == nil || !u.mayBeRunning {
		return nil
	}
	return s.AwaitVisible(ctx, u.LastEnded)
}

// awaitEnds holds the key of a message that has been given up on.
func (s *Sender) awaitEnds(ctx context.Context) {
	for _, u := range s.unconfirmed {
		_ = s.AwaitEnd(ctx, u) // The caller looks at ctx.
	}
}

// Search looks for what a write that ended at the given time has left. Reads can lag, so a look that comes too early and
// is not conclusive is repeated once the write has had time to show.
func (s *Sender) Search(ctx context.Context, ended time.Time, look func() (conclusive bool, err error)) error {
	early := s.TooEarly(time.Now(), ended)
	if conclusive, err := look(); err != nil || conclusive || !early {
		return err
	}
	if err := s.AwaitVisible(ctx, ended); err != nil {
		return err
	}
	_, err := look()
	return err
}

func (s *Sender) beginTry() { s.last = attempt{verb: s.last.verb, sentAt: s.outages.tick()} }

func (s *Sender) lastAttempt() attempt { return s.last }

func (s *Sender) seekLessCompany() { s.company.failed() }

// stage is the message's between two tries.
func (s *Sender) stage() stage {
	if s.unconfirmed == [verbs]*Unconfirmed{} {
		return untouched
	}
	return unsure
}

// unfinished returns what the next owner of a message that is given back must find out about.
func (s *Sender) unfinished() (left [verbs]*Unconfirmed) {
	for verb := range left {
		left[verb] = cmp.Or(s.proven[verb], s.unconfirmed[verb])
	}
	return left
}

// stillUnknown returns what a replay of the message must find out about.
func (s *Sender) stillUnknown(outcome Outcome) (left [verbs]*Unconfirmed) {
	if outcome == Unknown {
		left = s.unconfirmed
	}
	return left
}

// settlement says how the message's unknown outcome ended, if it had one.
func (s *Sender) settlement(outcome Outcome) (how Settlement, wasUnknown bool) {
	wasUnknown = slices.ContainsFunc(s.unconfirmed[:], func(u *Unconfirmed) bool { return u != nil && u.MayHaveRun })
	switch {
	case outcome == Unknown:
		return SettledUnresolved, wasUnknown
	case s.found:
		return SettledFound, wasUnknown
	default:
		return SettledResent, wasUnknown
	}
}
