package servicenow

import (
	"context"
	"errors"
)

// ErrWithdrawn is Send's error for a request that a Withdrawal kept from leaving.
var ErrWithdrawn = errors.New("the request was withdrawn")

// Withdrawal calls off a request that is waiting for its turn. Unlike the end of a context, it leaves alone one that has
// gone out, so that its outcome stays known.
type Withdrawal struct {
	// When ends the wait.
	When context.Context
	// Wanted has the last word, just before the request leaves.
	Wanted func() bool
}

type withdrawalKey struct{}

// Attach returns a context whose requests are subject to w.
func (w Withdrawal) Attach(ctx context.Context) context.Context {
	return context.WithValue(ctx, withdrawalKey{}, w)
}

func (c *Client) admitUnlessWithdrawn(ctx context.Context, req Request) (*loginAttempt, error) {
	w, ok := ctx.Value(withdrawalKey{}).(Withdrawal)
	if !ok {
		return c.admit(ctx, req)
	}
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.When, cancel)()
	attempt, err := c.admit(waiting, req)
	switch {
	case err != nil && waiting.Err() != nil:
		return nil, ErrWithdrawn
	case err == nil && !w.Wanted():
		c.callOff(req, attempt)
		return nil, ErrWithdrawn
	}
	return attempt, err
}
