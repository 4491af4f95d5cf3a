package servicenow

import (
	"context"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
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

// Spent reports whether the policy allows no try after this one.
func (p RetryPolicy) Spent(failure wait.Failure) bool {
	return failure.Tries >= p.MaxAttempts || failure.Elapsed+failure.Wait > p.MaxElapsed
}

// Backoff returns the policy's waits without its bounds, for callers that hold until an outage ends.
func (c *Client) Backoff() wait.Backoff {
	policy := c.conf.Retry
	return wait.Backoff{First: policy.InitialInterval, Longest: policy.MaxInterval, Jitter: policy.Jitter}
}

// RetryPolicy is the policy in force.
func (c *Client) RetryPolicy() RetryPolicy { return c.conf.Retry }

// Retry repeats try while it fails transiently, within the policy's bounds. It is only for requests that are safe to
// repeat. Retry-After is kept by the limiter, so it holds even for the request after the bounds are spent.
func (c *Client) Retry(ctx context.Context, try func() error) error {
	return wait.Retry(ctx, c.Backoff(), try, func(failure wait.Failure) bool {
		again := IsTransient(failure.Err) && !c.conf.Retry.Spent(failure)
		if again {
			c.CountRetry()
		}
		return again
	})
}

// CountRetry tells the Observer of a repeat that a caller makes by itself.
func (c *Client) CountRetry() { c.conf.Observer.Retry() }
