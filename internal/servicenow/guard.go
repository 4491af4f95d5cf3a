package servicenow

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
)

// lockingFailures failed logins lock an account for 15 minutes.
const lockingFailures = 5

// These are the waits after the first failure, the second and so on;
// the last one repeats. The first is short because valid credentials are now and then refused once.
var waitAfterRefusal = []time.Duration{200 * time.Millisecond, 15 * time.Second, 45 * time.Second, 20 * time.Minute}

// When a password changes, every request on its way fails. A refusal comes back quickly, so few requests may be both
// recent and unanswered. "Recent" is longer after a quiet spell, when nothing vouches for the password.
const (
	maxUnvouched    = 3
	recentWhenBusy  = 20 * time.Millisecond
	recentWhenQuiet = time.Second
)

// loginGuard keeps wrong credentials from being tried often enough to lock the account.
type loginGuard struct {
	mu          sync.Mutex
	changed     wait.Broadcast
	unanswered  []*loginAttempt
	acceptedAt  time.Time
	refusals    int
	refusal     Error
	refusedKeys []string // fingerprints of the credentials refused since the last success
	nextTry     time.Time
	// suspects are refusals that an ended session may explain. They count once the next request, which has none, is refused too.
	suspects int
}

type loginAttempt struct {
	guard  *loginGuard
	began  time.Time
	doubts int
	key    string
}

// admit waits until a request may present the credentials. While they stand refused it fails without any request.
func (g *loginGuard) admit(ctx context.Context, creds credentials) (*loginAttempt, error) {
	for {
		g.mu.Lock()
		if g.doubts() > 0 {
			creds.reload()
		}
		if g.suspects == lockingFailures-1 && len(g.unanswered) == 0 && creds.canLock() {
			g.count(0) // To find out would take the very login that locks the account.
		}
		now, key := time.Now(), creds.fingerprint()
		if g.refusals > 1 && g.bars(key, now) {
			refusal := g.refusal
			g.mu.Unlock()
			return nil, &refusal
		}
		pause := g.waitNeeded(now, key, creds.canLock())
		if pause <= 0 {
			attempt := &loginAttempt{guard: g, began: now, doubts: g.doubts(), key: key}
			g.unanswered = append(g.unanswered, attempt)
			g.mu.Unlock()
			return attempt, nil
		}
		changed := g.changed.Next()
		g.mu.Unlock()

		select {
		case <-changed:
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (g *loginGuard) doubts() int { return g.refusals + g.suspects }

func (g *loginGuard) bars(key string, now time.Time) bool {
	return now.Before(g.nextTry) && slices.Contains(g.refusedKeys, key)
}

func (g *loginGuard) waitNeeded(now time.Time, key string, canLock bool) time.Duration {
	if g.bars(key, now) {
		return g.nextTry.Sub(now)
	}
	if inDoubt := g.doubts() > 0 || g.acceptedAt.IsZero(); inDoubt && len(g.unanswered) > 0 {
		return time.Minute // in effect, until that one request ends
	}
	if !canLock || len(g.unanswered) < maxUnvouched {
		return 0
	}
	recent := recentWhenQuiet
	if now.Sub(g.acceptedAt) < recentWhenQuiet {
		recent = recentWhenBusy
	}
	return g.unanswered[len(g.unanswered)-maxUnvouched].began.Add(recent).Sub(now)
}

// end stops counting the request as unanswered. It may be called twice.
func (a *loginAttempt) end() {
	g := a.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	if at := slices.Index(g.unanswered, a); at >= 0 {
		g.unanswered = slices.Delete(g.unanswered, at, at+1)
		g.changed.Notify()
	}
}

func (a *loginAttempt) accepted() {
	g := a.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	// A slow request that logged in before the latest refusal says nothing about the password now.
	if a.doubts == g.doubts() {
		g.refusals, g.suspects, g.refusedKeys, g.acceptedAt = 0, 0, nil, time.Now()
		g.changed.Notify()
	}
}

// refused counts a failed login. From the second on it sets failure.RetryAt, which makes the refusal final for now.
func (a *loginAttempt) refused(failure *Error, inSession bool) {
	g := a.guard
	g.mu.Lock()
	defer g.mu.Unlock()
	if !slices.Contains(g.refusedKeys, a.key) {
		g.refusedKeys = append(g.refusedKeys, a.key)
	}
	g.refusal = *failure
	if inSession && a.doubts == 0 && g.refusals == 0 {
		g.suspects++
		g.nextTry = time.Now().Add(waitAfterRefusal[0])
		return
	}
	g.count(1)
	failure.RetryAt = g.refusal.RetryAt
}

// count adds so many refusals, and the suspects.
func (g *loginGuard) count(refusals int) {
	g.refusals, g.suspects = g.doubts()+refusals, 0
	g.nextTry = time.Now().Add(waitAfterRefusal[min(g.refusals, len(waitAfterRefusal))-1])
	if g.refusals > 1 {
		g.refusal.RetryAt = g.nextTry
	}
}
