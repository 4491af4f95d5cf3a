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

	held   bool // counted in the gauge of held messages
	sleeps int
}

// run tries until the write is proven or rejected. It is undecided if ctx ends first, or the write may no longer be sent.
func (j *job) run(ctx context.Context) (_ *Rejection, decided bool) {
	for {
		err := j.try(ctx)
		if err == nil {
			return nil, true
		}
		if ctx.Err() != nil || errors.Is(err, ErrNotSent) && !j.turn.mayWrite() {
			return nil, false
		}
		j.turn.enter(j.sender.stage())
		ruling := j.judge.weigh(ctx, err, j.sender.lastAttempt())
		if ruling.rejection != nil || ctx.Err() != nil {
			return ruling.rejection, ruling.rejection != nil
		}
		if isServerFailure(err) {
			j.sender.leaveBatches() // It may be what made its batch fail.
		}
		if ruling.hold == nil {
			continue
		}
		if !j.held {
			j.held = true
			j.load.add(0, 1)
			defer j.load.add(0, -1)
		}
		if j.pause(ctx, ruling) != nil {
			return nil, false
		}
	}
}

func (j *job) try(ctx context.Context) error {
	trial, err := j.permit.pass(ctx, j.outages.breaker)
	if err != nil {
		return err
	}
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
