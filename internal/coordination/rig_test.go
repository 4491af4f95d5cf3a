package coordination

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const testSession = 3 * time.Second

// rig runs replicas against one broker, and fails the test if two ever hold a table at once.
type rig struct {
	t       *testing.T
	cluster *kfake.Cluster

	mu     sync.Mutex
	owners map[string]holding
	moves  int
}

type holding struct {
	replica *replica
	lease   *Lease
}

type replica struct {
	*Group
	stop func()
	// handover is held for writing to keep the replica from releasing a table.
	handover sync.RWMutex

	mu    sync.Mutex
	cut   bool
	conns []net.Conn
}

type testLog struct{ t *testing.T }

func (l testLog) Infof(format string, args ...any) { l.t.Logf(format, args...) }
func (l testLog) Warnf(format string, args ...any) { l.t.Logf(format, args...) }

func newRig(t *testing.T) *rig {
	t.Parallel()
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.GroupMinSessionTimeout(testSession))
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	return &rig{t: t, cluster: cluster, owners: map[string]holding{}}
}

func tables(from, to int) (aliases []string) {
	for i := from; i < to; i++ {
		aliases = append(aliases, fmt.Sprintf("table_%d", i))
	}
	return aliases
}

func (r *rig) config(aliases []string, opts ...kgo.Opt) Config {
	return Config{
		Client: append(opts, kgo.SeedBrokers(r.cluster.ListenAddrs()...)),
		Group:  "replicas", SessionTimeout: testSession, Scope: "test", Aliases: aliases, Log: testLog{r.t},
	}
}

func (r *rig) start(aliases []string) *replica {
	p := &replica{}
	p.Group = NewGroup(r.config(aliases, kgo.Dialer(p.dial)))
	reading, stopReading := context.WithCancel(context.Background())
	membership, leave := context.WithCancel(context.Background())
	var readers, member sync.WaitGroup
	member.Go(func() { assert.NoError(r.t, p.Run(membership)) })
	for _, alias := range aliases {
		readers.Go(func() { r.read(reading, p, alias) })
	}
	p.stop = func() {
		stopReading()
		readers.Wait()
		leave()
		member.Wait()
	}
	r.t.Cleanup(p.stop)
	return p
}

func (r *rig) read(ctx context.Context, p *replica, alias string) {
	for ctx.Err() == nil {
		lease, err := p.Acquire(ctx, alias)
		if err != nil {
			return
		}
		r.mu.Lock()
		if other, held := r.owners[alias]; held && other.lease.Exclusive() {
			r.t.Errorf("two replicas hold %s", alias)
		}
		r.owners[alias] = holding{p, lease}
		r.moves++
		r.mu.Unlock()
		select {
		case <-lease.Ended():
		case <-ctx.Done():
		}
		p.handover.RLock()
		r.mu.Lock()
		if r.owners[alias].lease == lease {
			delete(r.owners, alias)
		}
		r.mu.Unlock()
		lease.Release()
		p.handover.RUnlock()
	}
}

func (r *rig) held(p *replica) (leases []*Lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.owners {
		if h.replica == p {
			leases = append(leases, h.lease)
		}
	}
	return leases
}

// awaitShares waits until each replica holds that many tables, and returns how many were taken up since the last call.
func (r *rig) awaitShares(want map[*replica]int) (moves int) {
	r.t.Helper()
	r.await(func(c *assert.CollectT) {
		for p, count := range want {
			assert.Len(c, r.held(p), count)
		}
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	moves, r.moves = r.moves, 0
	return moves
}

func (r *rig) await(check func(*assert.CollectT)) {
	r.t.Helper()
	require.EventuallyWithT(r.t, check, time.Minute, 10*time.Millisecond)
}

func (p *replica) dial(ctx context.Context, network, address string) (net.Conn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cut {
		return nil, &net.OpError{Op: "dial", Net: network, Err: errors.New("network is unreachable")}
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err == nil {
		p.conns = append(p.conns, conn)
	}
	return conn, err
}

func (p *replica) setCut(cut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.cut = cut
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.conns = nil
}
