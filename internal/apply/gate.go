package apply

import (
	"context"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
)

// failuresToClose is more than one, so that a stray failure stalls no other key.
const failuresToClose = 3

// gate lets writes through one at a time, at growing intervals, while they keep failing. Without it every waiting
// message would try on its own, and each would end up in doubt.
type gate struct {
	turn chan struct{} // queues the waiting in order of arrival

	mu       sync.Mutex
	waits    wait.Backoff
	failures int
	turns    int
	opened   chan struct{} // nil while open
	nextTurn time.Time
}

func newGate(waits wait.Backoff) *gate {
	return &gate{turn: make(chan struct{}, 1), waits: waits}
}

func (g *gate) fail() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.failures++; g.failures >= failuresToClose && g.opened == nil {
		g.turns = 1
		g.opened, g.nextTurn = make(chan struct{}), time.Now().Add(g.waits.After(g.turns))
	}
}

// open reports whether the gate was closed.
func (g *gate) open() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	wasClosed := g.opened != nil
	if wasClosed {
		close(g.opened)
	}
	g.failures, g.opened = 0, nil
	return wasClosed
}

func (g *gate) state() (opened chan struct{}, nextTurn time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.opened, g.nextTurn
}

func (g *gate) closed() bool {
	opened, _ := g.state()
	return opened != nil
}

// wait returns when the gate opens, or with trial set when it is the caller's turn to try while it is closed.
func (g *gate) wait(ctx context.Context) (trial bool, err error) {
	opened, _ := g.state()
	if opened == nil {
		return false, nil
	}
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-opened:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
	_, nextTurn := g.state()
	select {
	case <-time.After(time.Until(nextTurn)):
	case <-opened:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.turns++
	g.nextTurn = time.Now().Add(g.waits.After(g.turns))
	return true, nil
}
