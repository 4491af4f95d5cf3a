package servicenow

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// RetryPolicy bounds the repeats of one request.
type RetryPolicy struct {
	// MaxAttempts includes the first.
	MaxAttempts     int
	MaxElapsed      time.Duration
	InitialInterval time.Duration
	MaxInterval     time.Duration
	// Jitter is the share, from 0 to 1, by which each wait varies either way.
	Jitter float64
}

// DefaultRetry is the policy of a Config that sets none.
var DefaultRetry = RetryPolicy{
	MaxAttempts: 5, MaxElapsed: 5 * time.Minute, InitialInterval: 500 * time.Millisecond, MaxInterval: 30 * time.Second, Jitter: 0.5,
}

// Backoff returns the client's growing, jittered waits without its bounds, for callers that hold until an outage ends.
func (c *Client) Backoff() *backoff.ExponentialBackOff {
	policy := c.conf.Retry
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(policy.InitialInterval),
		backoff.WithMaxInterval(policy.MaxInterval),
		backoff.WithRandomizationFactor(policy.Jitter),
		backoff.WithMultiplier(2),
		backoff.WithMaxElapsedTime(0),
	)
}

// RetryPolicy is the policy in force.
func (c *Client) RetryPolicy() RetryPolicy { return c.conf.Retry }

// Retry repeats try while it fails transiently, within the policy's bounds. It is only for requests that are safe to
// repeat. Retry-After is kept by the limiter, so it holds even for the request after the bounds are spent.
func (c *Client) Retry(ctx context.Context, try func() error) error {
	waits := c.Backoff()
	for attempt := 1; ; attempt++ {
		err := try()
		if !IsTransient(err) || ctx.Err() != nil {
			return err
		}
		wait := waits.NextBackOff()
		if attempt >= c.conf.Retry.MaxAttempts || waits.GetElapsedTime()+wait > c.conf.Retry.MaxElapsed {
			return err
		}
		c.CountRetry()
		if err := Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// CountRetry tells the Observer of a repeat that a caller makes by itself.
func (c *Client) CountRetry() { c.conf.Observer.Retry() }

// Sleep waits for d, or returns ctx's error when that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
