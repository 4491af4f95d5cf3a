package coordination

import (
	"context"
	"errors"
	"time"
)

var (
	errLeaseEnded = errors.New("the table is no longer assigned to this replica")
	errSilence    = errors.New("its coordinator has not confirmed this replica for a whole coordination.session_timeout " +
		"(check that the brokers are up and reachable, and that this process is not starved of CPU)")
)

// leaseTerm is how long the coordinator cannot have given our tables away. Both times are when a request was sent, which is
// no later than when the coordinator's own timer started.
type leaseTerm struct {
	// alive is the last request that found us a member, and stable the last that found no rebalance under way.
	alive, stable time.Time
}

func (t leaseTerm) left(conf *Config) time.Duration {
	return min(conf.SessionTimeout-elapsed(t.alive), conf.rebalanceTimeout()-elapsed(t.stable))
}

// elapsed consults the wall clock too, since the monotonic one stands still while a machine is suspended.
func elapsed(since time.Time) time.Duration {
	now := time.Now()
	return max(now.Sub(since), now.Round(0).Sub(since))
}

// expire ends the leases once their term has run out. It keeps the assignment:
// if the coordinator turns out to know us still, nobody else was given those tables.
func (g *Group) expire() {
	// A coordinator need not restart its timer on every request that it answers, so give up a little before it would.
	if margin := g.conf.SessionTimeout / 20; g.term.alive.IsZero() || g.term.left(&g.conf) > margin {
		return
	}
	g.term = leaseTerm{}
	// Benthos asks for the problem only between reads, and makes none while the output is down too.
	g.conf.Log.Warnf("No word from the consumer group %s for %v, so this replica gives up its tables", g.conf.Group, g.conf.SessionTimeout)
	g.problem, g.problemAt = g.cannotJoin(errSilence), time.Now()
	g.loseLeases()
	g.changed.Notify()
}

func (g *Group) loseLeases() {
	for _, l := range g.leases {
		l.lost = true
		l.end()
	}
}

// inGoodStanding leaves a batch that is sent now half a session to arrive before another replica could take over.
func (g *Group) inGoodStanding() bool { return g.term.left(&g.conf) > g.conf.SessionTimeout/2 }

// await waits until done, which runs under the lock, returns true. Once it has, that counts even if ctx has ended, so
// that no lease is taken and then dropped.
func (g *Group) await(ctx context.Context, done func() bool) error {
	finished := false
	err := g.changed.Until(ctx, func() bool {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.expire()
		finished = done()
		return finished
	})
	if finished {
		return nil
	}
	return err
}

// Acquire waits until the group gives this process the table.
func (g *Group) Acquire(ctx context.Context, alias string) (*Lease, error) {
	l := &Lease{group: g, topic: g.conf.topicOf(alias)}
	err := g.await(ctx, func() bool {
		if !g.assigned[l.topic] || g.leases[l.topic] != nil || !g.inGoodStanding() {
			return false
		}
		l.ctx, l.end = context.WithCancel(context.Background())
		g.leases[l.topic] = l
		return true
	})
	if err != nil {
		return nil, err
	}
	return l, nil
}

// Lease is the right to read one table.
type Lease struct {
	group *Group
	topic string
	ctx   context.Context
	end   context.CancelFunc
	// lost means that another replica may have the table already. The group's lock guards it.
	lost bool
}

// Ended is closed when the table has to be given up, or has been lost.
func (l *Lease) Ended() <-chan struct{} { return l.ctx.Done() }

// Confirm waits until the lease is known to hold now, and fails if it has ended.
func (l *Lease) Confirm(ctx context.Context) error {
	if err := l.group.await(ctx, func() bool { return l.ctx.Err() != nil || l.group.inGoodStanding() }); err != nil {
		return err
	}
	if l.ctx.Err() != nil {
		return errLeaseEnded
	}
	return nil
}

// Exclusive reports whether no other process can have been given the table. It stays true through an orderly handover.
func (l *Lease) Exclusive() bool {
	l.group.mu.Lock()
	defer l.group.mu.Unlock()
	l.group.expire()
	return !l.lost
}

// Release reports that the table has stopped, so that another process may have it.
func (l *Lease) Release() {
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
