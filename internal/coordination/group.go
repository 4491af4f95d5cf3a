// Package coordination shares tables among processes: statically by hashing (shard.go), or with failover through a Kafka
// consumer group.
//
// The group runs Kafka's ordinary consumer protocol and franz-go's cooperative sticky assignor, with each table standing
// in as a topic of one partition. No such topic exists, and no offsets are committed. The requests are made here
// (protocol.go) because franz-go's own consumer joins only for real topics, and does not tell when a heartbeat was last
// answered, which is what a lease rests on (lease.go).
package coordination

import (
	"context"
	"errors"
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

// Group is a capture.Assigner.
type Group struct {
	conf    Config
	created time.Time
	// released asks for a rebalance, in which others can take what has been let go.
	released chan struct{}

	mu      sync.Mutex
	changed chan struct{}
	// assigned and leases are by topic. A lease stays here from Acquire until Release, even once it has ended.
	assigned map[string]bool
	leases   map[string]*lease
	term     term
	// joined is false until the first assignment.
	joined    bool
	problem   error
	problemAt time.Time
}

// NewGroup opens no connection.
func NewGroup(conf Config) *Group {
	return &Group{conf: conf, created: time.Now(), released: make(chan struct{}, 1), changed: make(chan struct{}), leases: map[string]*lease{}}
}

// Run keeps this process in the group until ctx ends, and then leaves it, so stop the tables first. It fails only when
// the settings are wrong, and only before the first join: later on, the same refusals are waited out.
func (g *Group) Run(ctx context.Context) error {
	// This loop does the retrying, and can say meanwhile what is wrong.
	client, err := kgo.NewClient(append(slices.Clip(g.conf.Client), kgo.RequestRetries(2))...)
	if err != nil {
		return err
	}
	defer client.Close()
	m := &member{conf: &g.conf, client: client}
	defer m.leave(ctx)

	// Requests can hang, so the end of a term is watched for apart from them.
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	watching.Go(func() {
		for wait.Sleep(ctx, g.conf.heartbeatInterval()/2) == nil {
			g.mu.Lock()
			g.expire()
			g.mu.Unlock()
		}
	})

	for ctx.Err() == nil {
		err := g.rebalance(ctx, m)
		if err == nil {
			err = g.stay(ctx, m)
		}
		switch {
		case ctx.Err() != nil, err == nil, errors.Is(err, kerr.RebalanceInProgress):
		case errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.IllegalGeneration):
			if errors.Is(err, kerr.UnknownMemberID) {
				m.id = ""
			}
			g.expelled()
		default:
			if fatal := g.failed(err); fatal != nil {
				return fatal
			}
			_ = wait.Sleep(ctx, g.conf.heartbeatInterval())
		}
	}
	return nil
}

// rebalance gets an assignment. Tables that stay are read throughout, so it goes on sending heartbeats while it waits.
func (g *Group) rebalance(ctx context.Context, m *member) error {
	waiting, stop := context.WithCancel(ctx)
	var beating sync.WaitGroup
	if before := *m; before.id != "" {
		beating.Go(func() {
			for wait.Sleep(waiting, g.conf.heartbeatInterval()) == nil {
				sent := time.Now()
				if errors.Is(before.heartbeat(waiting), kerr.RebalanceInProgress) {
					g.extend(sent)
				}
			}
		})
	}
	given, err := m.joinAndSync(ctx, g.claims())
	stop()
	beating.Wait()
	if err == nil {
		g.assign(given)
	}
	return err
}

// stay sends heartbeats until it is time to join again. It rides out failures that leave the membership alone.
func (g *Group) stay(ctx context.Context, m *member) error {
	ticker := time.NewTicker(g.conf.heartbeatInterval())
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-g.released:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
		sent := time.Now()
		switch err := m.heartbeat(ctx); {
		case err == nil:
			g.update(func() { g.renew(sent) })
		case errors.Is(err, kerr.RebalanceInProgress):
			g.extend(sent)
			return err
		case ctx.Err() != nil, errors.Is(err, kerr.UnknownMemberID), errors.Is(err, kerr.IllegalGeneration):
			return err
		default:
			_ = g.failed(err) // never fatal once joined
		}
	}
}

// update makes a change and wakes every waiter. It first ends leases whose term has run out, so that no renewal can hide a gap.
func (g *Group) update(change func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expire()
	change()
	g.announce()
}

func (g *Group) announce() {
	close(g.changed)
	g.changed = make(chan struct{})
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
	g.term = term{alive: at, stable: at}
	if g.problem != nil && g.joined {
		g.conf.Log.Infof("Back in the consumer group %s", g.conf.Group)
	}
	g.problem = nil
}

// claims includes tables that are being handed over, which keeps them from others until they are released.
func (g *Group) claims() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-g.released:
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
	select {
	case g.released <- struct{}{}:
	default:
	}
}

func (g *Group) expelled() {
	g.update(func() {
		if g.assigned != nil {
			g.conf.Log.Warnf("The consumer group %s has dropped this replica, which was paused or cut off for longer than "+
				"coordination.session_timeout; joining again", g.conf.Group)
		}
		g.assigned, g.term = nil, term{}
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
func (g *Group) Changed() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.changed
}

// Ready reports whether this process is in the group. If not, problem is the reason; it is nil during the first join.
func (g *Group) Ready() (ready bool, problem error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.joined && g.problem == nil, g.problem
}
