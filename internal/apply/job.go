package apply

import (
	"context"
	"errors"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// job is the retry loop of one message.
type job struct {
	write   Write
	sender  *Sender
	judge   *judge
	outages *outageWatch
	permit  *permit
	turn    *turn
	client  *servicenow.Client
	load    *load
	holds   *Holds

	// waiting bounds the waits between tries. It ends early for a held message that a person rejects.
	waiting context.Context
	hold    *hold // nil until the message has failed
	counted bool  // in the gauge of held messages
	sleeps  int
}

// run tries until the write is proven or rejected. It is undecided if ctx ends first, or the write may no longer be sent.
func (j *job) run(ctx context.Context) (rejection *Rejection, decided bool) {
	j.waiting = ctx
	defer func() { j.endHold(rejection != nil) }()
	for {
		trial, err := j.permit.pass(j.waiting, j.outages.breaker)
		if err != nil {
			return j.interrupted(ctx)
		}
		if err = j.try(ctx, trial); err == nil {
			return nil, true
		}
		if ctx.Err() != nil || errors.Is(err, ErrNotSent) && !j.turn.mayWrite() {
			return nil, false
		}
		j.turn.enter(j.sender.stage())
		if _, ownFault := errors.AsType[*Rejection](err); !ownFault && j.waiting.Err() != nil {
			return j.interrupted(ctx) // It was rejected during this try.
		}
		ruling := j.judge.weigh(ctx, err, j.sender.lastAttempt())
		if ruling.rejection != nil || ctx.Err() != nil {
			return ruling.rejection, ruling.rejection != nil
		}
		if isServerFailure(err) {
			j.sender.seekLessCompany() // It may be what made its batch fail.
		}
		if ruling.hold == nil {
			continue
		}
		j.noteHold(ctx, ruling.hold)
		if j.pause(j.waiting, ruling) != nil {
			return j.interrupted(ctx)
		}
	}
}

func (j *job) noteHold(ctx context.Context, reason error) {
	if !j.counted {
		j.counted = true
		j.load.add(0, 1)
	}
	switch {
	case errors.Is(reason, ErrNotSent): // That is no failure of its own.
	case j.hold == nil:
		waiting, reject := context.WithCancel(ctx)
		j.waiting, j.hold = waiting, j.holds.add(j.outages.table, reason, reject)
	default:
		j.hold.reason.Store(&reason)
	}
}

func (j *job) endHold(failed bool) {
	if j.counted {
		j.load.add(0, -1)
	}
	if j.hold != nil {
		j.holds.end(j.hold, failed)
	}
}

// interrupted is run's result once a wait has been cut short.
func (j *job) interrupted(ctx context.Context) (_ *Rejection, decided bool) {
	if ctx.Err() != nil {
		return nil, false
	}
	mayHaveRun := j.sender.unfinished() != [verbs]*Unconfirmed{}
	return j.judge.overrule(*j.hold.reason.Load(), mayHaveRun), true
}

func (j *job) try(ctx context.Context, trial bool) error {
	j.judge.beginTry()
	j.sender.beginTry()
	// A read finds out whether an outage is over without leaving one more write unconfirmed. It also shows the instance's
	// clock, which a process that started in an outage has not seen.
	inherited := noted(j.sender.unconfirmed)
	if trial || len(inherited) > 0 {
		if err := j.outages.probe(ctx); err != nil {
			return Outage(err)
		}
	}
	for _, u := range inherited {
		u.date(j.client)
	}
	return j.write.Try(ctx, j.sender)
}

// pause waits before the next try: by itself after a stray failure, and in a breaker's queue during an outage.
func (j *job) pause(ctx context.Context, ruling ruling) error {
	if !errors.Is(ruling.hold, ErrNotSent) {
		j.outages.logHold(ruling.hold)
		j.client.CountRetry()
	}
	switch {
	case !ruling.pace.isTripped():
		j.sleeps++
		return j.permit.sleep(ctx, j.client.Backoff().After(j.sleeps))
	case ruling.pace == j.outages.breaker:
		return nil // Every try begins by waiting for this one.
	default:
		_, err := j.permit.pass(ctx, ruling.pace)
		return err
	}
}
