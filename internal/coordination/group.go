// Package coordination shares tables among processes: statically by hashing (shard.go), or with failover through a Kafka
// consumer group.
//
// The group runs Kafka's ordinary consumer protocol and franz-go's cooperative sticky assignor, with each table standing
// in as a topic of one partition. No such topic exists, and no offsets are committed. The requests are made here
// (protocol.go) because franz-go's own consumer joins only for real topics, and does not tell when a heartbeat was last
// answered, which is what a lease rests on (lease.go).
package coordination

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/wait"
)

// DefaultSessionTimeout leaves most of half a minute for the takeover itself, and is within brokers' default bounds.
const DefaultSessionTimeout = 10 * time.Second

// repeatProblemAfter is how often a lasting problem is given as new, and so logged.
const repeatProblemAfter = 30 * time.Second

// Config describes one process's place in a group.
type Config struct {
	Client []kgo.Opt
	Group  string
	// SessionTimeout is how long the group waits for a silent member.
	SessionTimeout time.Duration
	// Scope tells this pipeline's tables from those of another that uses the same group.
	Scope   string
	Aliases []string
	Log     kafka.Logger
}

func (c *Config) heartbeatInterval() time.Duration { return min(c.SessionTimeout/10, 3*time.Second) }

// rebalanceTimeout must outlast the wait for a dead member, or the living would be dropped with it.
func (c *Config) rebalanceTimeout() time.Duration { return 2 * c.SessionTimeout }

func (c *Config) topicOf(alias string) string { return c.Scope + "." + alias }

// Group is this process's view of the consumer group: which tables it has been given, and for how long.
type Group struct {
	conf    Config
	created time.Time
	// released asks for a rebalance, in which others can take what has been let go.
	released wait.Wakeup
	changed  wait.Broadcast

	// mu guards the rest as one, since a lease holds only while both its assignment and the term do.
	mu sync.Mutex
	// assigned and leases are by topic. A lease stays here from Acquire until Release, even once it has ended.
	assigned map[string]bool
	leases   map[string]*Lease
	term     leaseTerm
	// joined is false until the first assignment.
	joined    bool
	problem   error
	problemAt time.Time
}

// NewGroup opens no connection.
func NewGroup(conf Config) *Group {
	return &Group{conf: conf, created: time.Now(), released: wait.NewWakeup(), leases: map[string]*Lease{}}
}

// update makes a change and wakes every waiter. It first ends leases whose term has run out, so that no renewal can hide a gap.
func (g *Group) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expire()
	change()
	g.changed.Notify()
}

// extend prolongs a term during a rebalance. It cannot revive one.
func (g *Group) extend(at time.Time) {
	g.update(func() {
		if !g.term.alive.IsZero() {
			g.term.alive = at
		}
	})
}

func (g *Group) renew(at time.Time) {
	g.term = leaseTerm{alive: at, stable: at}
	if g.problem != nil && g.joined {
		g.conf.Log.Infof("Back in the consumer group %s", g.conf.Group)
	}
	g.problem = nil
}

// claims lists the tables that this member says it has when it joins.
// It includes tables that are being handed over, which keeps them from others until they are released.
func (g *Group) claims() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-g.released: // the join that is about to be made is the one that it asks for
	default:
	}
	claims := slices.Collect(maps.Keys(g.assigned))
	for topic, l := range g.leases {
		if !l.lost && !g.assigned[topic] {
			claims = append(claims, topic)
		}
	}
	return claims
}

func (g *Group) assign(a assignment) {
	g.update(func() {
		if g.assigned == nil || !maps.Equal(a.topics, g.assigned) {
			g.conf.Log.Infof("The consumer group %s gives this replica %d of its %d tables", g.conf.Group, len(a.topics), len(g.conf.Aliases))
		}
		g.renew(a.askedAt)
		g.assigned, g.joined = a.topics, true
		for topic, l := range g.leases {
			if !g.assigned[topic] {
				l.end()
			}
		}
		// What was claimed and not given is withheld from everyone until this member joins without it.
		if slices.ContainsFunc(a.claimed, func(topic string) bool { return !g.assigned[topic] }) {
			g.offerReleased()
		}
	})
}

// offerReleased waits for the last table of a handover, so that they all move in one rebalance.
func (g *Group) offerReleased() {
	for topic, l := range g.leases {
		if !l.lost && !g.assigned[topic] {
			return
		}
	}
	g.released.Raise()
}

func (g *Group) expelled() {
	g.update(func() {
		if g.assigned != nil {
			g.conf.Log.Warnf("The consumer group %s has dropped this replica, which was paused or cut off for longer than "+
				"coordination.session_timeout; joining again", g.conf.Group)
		}
		g.assigned, g.term = nil, leaseTerm{}
		g.loseLeases()
	})
}

// failed records a failure once it matters, and returns it if it is one to give up on.
func (g *Group) failed(cause error) (fatal error) {
	remedy, permanent := diagnose(cause)
	problem := g.cannotJoin(remedy)
	g.update(func() {
		switch {
		case permanent && !g.joined:
			fatal = problem
		case g.term.left(&g.conf) > 0:
		case kerr.IsRetriable(cause) && time.Since(g.created) < g.conf.SessionTimeout:
			// A new cluster has no coordinator until the first group asks for one.
		// Any error of the network or a broker may come here, so only the text can tell whether this one is news.
		case g.problem == nil || g.problem.Error() != problem.Error() || time.Since(g.problemAt) > repeatProblemAfter:
			g.problem, g.problemAt = problem, time.Now()
		}
	})
	return fatal
}

func (g *Group) cannotJoin(cause error) error {
	return fmt.Errorf("coordination: cannot join the consumer group %s, so this replica reads no table: %w", g.conf.Group, cause)
}

// Changed is closed at the next event in the group. Take it before calling Ready.
func (g *Group) Changed() <-chan struct{} { return g.changed.Next() }

// Ready reports whether this process is in the group. If not, problem is the reason; it is nil during the first join.
func (g *Group) Ready() (ready bool, problem error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.joined && g.problem == nil, g.problem
}
