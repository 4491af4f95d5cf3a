package servicenow

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Usage describes the requests of one user to one instance, over all clients that share a Registry.
type Usage struct {
	// User is the user's name, or the OAuth client's id. It is empty for an API key or a certificate.
	Host, User string
	// Requests were made in the last 60 minutes, and Throttled of them drew a 429.
	Requests, Throttled int
	// PausedUntil is when the instance's Retry-After ends; zero once it has.
	PausedUntil time.Time
	// Budget is the requests_per_hour in force, and Limit the instance's X-RateLimit-Limit. Either is 0 when there is none.
	Budget, Limit int
	// Waiting requests are held back by the budget, the first of them since WaitingSince.
	Waiting      int
	WaitingSince time.Time
}

// Usage is the same for every client of this instance and user.
func (c *Client) Usage() Usage {
	a := c.account
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ledger.expire(time.Now())
	usage := Usage{Host: c.Host(), User: c.conf.Auth.user(), Requests: a.ledger.requests, Throttled: a.ledger.throttled, Limit: a.limit}
	if until := c.PausedUntil(); time.Now().Before(until) {
		usage.PausedUntil = until
	}
	return usage
}

// account is what an instance's rate limit counts by: one user, however it logs in.
type account struct {
	mu     sync.Mutex
	ledger ledger
	limit  int
}

func (a *account) record(resp *Response) {
	a.mu.Lock()
	defer a.mu.Unlock()
	throttled := 0
	if resp.Status == http.StatusTooManyRequests {
		throttled = 1
	}
	a.ledger.add(time.Now(), 1, throttled)
	if limit, err := strconv.Atoi(resp.Header.Get("X-RateLimit-Limit")); err == nil && limit > 0 {
		a.limit = limit
	}
}

// user is empty where only the instance knows who the credentials stand for.
func (a Auth) user() string {
	switch {
	case a.Type == AuthOAuth2 && cmp.Or(a.OAuth.Grant, GrantClientCredentials) == GrantClientCredentials:
		return a.OAuth.ClientID
	case a.Type == AuthOAuth2, a.Type == AuthBasic:
		return strings.ToLower(a.Username)
	}
	return ""
}
