package servicenow

import (
	"context"
	"time"
)

// admit waits for the user's Retry-After, the budget, a slot and the lockout guard, in that order, so that a slot is not
// held through a long wait. A Retry-After can arrive during the later waits.
func (c *Client) admit(ctx context.Context, req Request) (*loginAttempt, error) {
	for {
		if err := c.account.pause.await(ctx); err != nil {
			return nil, err
		}
		if err := c.spending.take(ctx, req); err != nil {
			return nil, err
		}
		attempt, err := c.takeSlot(ctx)
		if err != nil {
			c.spending.giveBack(req)
			return nil, err
		}
		if c.account.pause.isOver() {
			return attempt, nil
		}
		c.callOff(req, attempt)
	}
}

func (c *Client) takeSlot(ctx context.Context) (*loginAttempt, error) {
	if err := c.limiter.acquire(ctx); err != nil {
		return nil, err
	}
	attempt, err := c.guard.admit(ctx, c.credentials)
	if err != nil {
		c.limiter.release()
	}
	return attempt, err
}

// callOff undoes admit.
func (c *Client) callOff(req Request, attempt *loginAttempt) {
	attempt.end()
	c.limiter.release()
	c.spending.giveBack(req)
}

// throttle takes in the refusal of a request that began at the given time. The instance gets fewer requests at once from
// all users, and none from this one until the Retry-After ends.
func (c *Client) throttle(began, until time.Time) {
	c.limiter.halve(began)
	c.conf.Observer.Throttled(c.account.pause.extendTo(until))
}

type timeoutKey struct{}

// WithTimeout returns a context whose requests each have at most d from their sending. Unlike a deadline, it does not count
// the wait for the budget or a slot.
func WithTimeout(ctx context.Context, d time.Duration) context.Context {
	return context.WithValue(ctx, timeoutKey{}, d)
}

func (c *Client) timeoutOf(ctx context.Context) time.Duration {
	if d, ok := ctx.Value(timeoutKey{}).(time.Duration); ok {
		return min(d, c.conf.Timeout)
	}
	return c.conf.Timeout
}
