package servicenow

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
)

// Usage describes the requests of one user to one instance, over all clients that share a Registry.
type Usage struct {
	// User is the user's name, or the OAuth client's id. It is empty for an API key or a certificate.
	Host, User string
	// Requests were made in the last 60 minutes, and Throttled of them drew a 429. Each item of a batch counts too.
	Requests, Throttled int
	// PausedUntil is when the instance's Retry-After ends; zero once it has.
	PausedUntil time.Time
	// Budget is the requests_per_hour in force, and Limit the instance's X-RateLimit-Limit. Either is 0 when there is none.
	Budget, Limit int
	// Waiting requests are held back by the budget, and some have been ever since WaitingSince.
	Waiting      int
	WaitingSince time.Time
}

// Usage is the same for every client of this instance and user.
func (c *Client) Usage() Usage {
	usage := c.account.budget.usage()
	usage.Host, usage.User, usage.Limit = c.Host(), c.conf.Auth.user(), int(c.account.limit.Load())
	if until := c.PausedUntil(); time.Now().Before(until) {
		usage.PausedUntil = until
	}
	return usage
}

// PausedUntil is when the user's last Retry-After runs out; it is in the past when requests may flow.
func (c *Client) PausedUntil() time.Time { return c.account.pause.end() }

// account is what an instance's rate limit counts by: one user, however it logs in.
type account struct {
	budget budget
	pacer  pacer
	pause  pause
	// limit is the latest X-RateLimit-Limit.
	limit atomic.Int64
}

// user is empty where only the instance knows who the credentials stand for.
func (a Auth) user() string {
	switch {
	case a.Type == AuthOAuth2 && a.OAuth.Grant == GrantClientCredentials:
		return a.OAuth.ClientID
	case a.Type == AuthOAuth2, a.Type == AuthBasic:
		return strings.ToLower(a.Username)
	}
	return ""
}

// pause is a Retry-After, which holds all of a user's requests.
type pause struct {
	mu    sync.Mutex
	until time.Time
}

func (p *pause) end() time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.until
}

// extendTo returns the time that it adds.
func (p *pause) extendTo(until time.Time) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	added := until.Sub(now) - max(0, p.until.Sub(now))
	if !until.After(now) || added <= 0 {
		return 0
	}
	p.until = now.Add(until.Sub(now)) // on the monotonic clock
	return added
}

func (p *pause) isOver() bool { return !time.Now().Before(p.end()) }

func (p *pause) await(ctx context.Context) error {
	for !p.isOver() {
		if err := wait.Sleep(ctx, time.Until(p.end())); err != nil {
			return err
		}
	}
	return ctx.Err()
}
