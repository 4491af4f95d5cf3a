package coordination

import (
	"context"
	"errors"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
)

var (
	errLeaseEnded = errors.New("the table is no longer assigned to this replica")
	errSilence    = errors.New("its coordinator has not confirmed this replica for a whole coordination.session_timeout " +
		"(check that the brokers are up and reachable, and that this process is not starved of CPU)")
)

// term is how long the coordinator cannot have given our tables away. Both times are when a request was sent, which is
// no later than when the coordinator's own timer started.
type term struct {
	// alive is the last request that found us a member, and stable the last that found no rebalance under way.
	alive, stable time.Time
}

func (t term) left(conf *Config) time.Duration {
	return min(conf.SessionTimeout-elapsed(t.alive), conf.rebalanceTimeout()-elapsed(t.stable))
}

// elapsed consults the wall clock too, since the monotonic one stands still while a machine is suspended.
func elapsed(since time.Time) time.Duration {
	now := time.Now()
	return max(now.Sub(since), now.Round(0).Sub(since))
}

// expire keeps the assignment: if the coordinator turns out to know us still, nobody else was given those tables.
func (g *Group) expire() {
	// A coordinator need not restart its timer on every request that it answers, so give up a little before it would.
	if margin := g.conf.SessionTimeout / 20; g.term.alive.IsZero() || g.term.left(&g.conf) > margin {
		return
	}
	g.term = term{}
	// Benthos asks for the problem only between reads, and makes none while the output is down too.
	g.conf.Log.Warnf("No word from the consumer group %s for %v, so this replica gives up its tables", g.conf.Group, g.conf.SessionTimeout)
	g.problem, g.problemAt = g.cannotJoin(errSilence), time.Now()
	g.loseLeases()
	g.announce()
}

func (g *Group) loseLeases() {
	for _, l := range g.leases {
		l.lost = true
		l.end()
	}
}

// inGoodStanding leaves a batch that is sent now half a session to arrive before another replica could take over.
func (g *Group) inGoodStanding() bool { return g.term.left(&g.conf) > g.conf.SessionTimeout/2 }

// await waits until done, which runs under the lock, returns true.
func (g *Group) await(ctx context.Context, done func() bool) error {
	for {
		g.mu.Lock()
		g.expire()
		finished, changed := done(), g.changed
		g.mu.Unlock()
		if finished {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Acquire waits until the group gives this process the table.
func (g *Group) Acquire(ctx context.Context, alias string) (capture.Lease, error) {
	l := &lease{group: g, topic: g.conf.topicOf(alias)}
	err := g.await(ctx, func() bool {
		if !g.assigned[l.topic] || g.leases[l.topic] != nil || !g.inGoodStanding() {
			return false
		}
		l.lasting, l.end = context.WithCancel(context.Background())
		g.leases[l.topic] = l
		return true
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

type lease struct {
	group   *Group
	topic   string
	lasting context.Context
	end     context.CancelFunc
	// lost means that another replica may have the table already. The group's lock guards it.
	lost bool
}

func (l *lease) Ended() <-chan struct{} { return l.lasting.Done() }

func (l *lease) Confirm(ctx context.Context) error {
	if err := l.group.await(ctx, func() bool { return l.lasting.Err() != nil || l.group.inGoodStanding() }); err != nil {
		return err
	}
	if l.lasting.Err() != nil {
		return errLeaseEnded
	}
	return nil
}

func (l *lease) Exclusive() bool {
	l.group.mu.Lock()
	defer l.group.mu.Unlock()
	l.group.expire()
	return !l.lost
}

func (l *lease) Release() {
	g := l.group
	g.update(func() {
		handedOver := !g.assigned[l.topic] && g.assigned != nil
		l.lost = true
		l.end()
		delete(g.leases, l.topic)
		if handedOver {
			g.offerReleased()
		}
	})
}
