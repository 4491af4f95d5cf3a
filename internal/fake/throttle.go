package fake

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

const nodeQueue = 50

// gate lets a number of requests run, and queues others in order of arrival.
type gate struct {
	mu      sync.Mutex
	running int
	waiting []chan struct{}
}

// enter reports false if the queue is full or ctx ends first.
func (g *gate) enter(ctx context.Context, slots, queue int) bool {
	g.mu.Lock()
	if g.running < slots {
		g.running++
		g.mu.Unlock()
		return true
	}
	if len(g.waiting) >= queue {
		g.mu.Unlock()
		return false
	}
	turn := make(chan struct{})
	g.waiting = append(g.waiting, turn)
	g.mu.Unlock()
	select {
	case <-turn:
		return true
	case <-ctx.Done():
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.Index(g.waiting, turn)
	if i >= 0 {
		g.waiting = slices.Delete(g.waiting, i, i+1)
	}
	return i < 0 // the turn came at the same moment
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.waiting) == 0 {
		g.running--
		return
	}
	close(g.waiting[0])
	g.waiting = g.waiting[1:]
}

type rateWindow struct {
	ends time.Time
	used int
}

// limitRate counts a request against the rate-limit rule. It returns the refusal if it is over, and the headers.
func (in *Instance) limitRate() (*answer, http.Header) {
	s := in.settings
	if s.RateLimit == 0 {
		return nil, loggedIn
	}
	now := in.now()
	if !now.Before(in.rate.ends) {
		in.rate = rateWindow{ends: now.Add(cmp.Or(s.RateWindow, time.Hour))}
	}
	header := http.Header{}
	header.Set("X-RateLimit-Limit", strconv.Itoa(s.RateLimit))
	header.Set("X-RateLimit-Reset", strconv.FormatInt(in.rate.ends.Unix(), 10))
	header.Set("X-RateLimit-Rule", stableID("sys_rate_limit_rules", "user"))
	if in.rate.used++; in.rate.used > s.RateLimit {
		return rateLimited(in.rate.ends.Sub(now)), header
	}
	return nil, header
}

// sleep reports false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
