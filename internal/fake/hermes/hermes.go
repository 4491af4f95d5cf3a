// Package hermes is a stand-in for ServiceNow's Hermes: two Kafka clusters behind a gateway that demands a client
// certificate, enforces Hermes' rules, and can lead the producer ports to either cluster.
package hermes

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/snconnect/snconnect/internal/fake/pki"
)

const (
	// Instance is the name of the instance that the fake belongs to.
	Instance = "acme"
	// Prefix begins every topic and group that clients may use.
	Prefix = "snc." + Instance + "."
	// Host is where the fake listens.
	Host = "127.0.0.1"
	// Password opens the stores that Env writes.
	Password = "fake-store-password"

	brokers = 4
	// maxBatchBytes is the stricter reading of "2 MB".
	maxBatchBytes = 2_000_000
)

// Options settles what is not known about the real service.
type Options struct {
	CA *pki.CA // a new one when nil
	// SameClusterID hides a failover from clients that compare cluster ids.
	SameClusterID bool
	// KeepConnections has a failover switch open producer connections over, rather than cut them.
	KeepConnections bool
	// Kafka3 speaks the protocol of Kafka 3.4, in which a write names its topic and not the topic's id.
	Kafka3 bool
	// GatewaySpeaks, if set, makes a gateway that lags behind its brokers: it passes on the versions that they advertise,
	// and cuts off a client that sends anything newer than these.
	GatewaySpeaks *kversion.Versions
	// SyncTopics puts a topic that a client creates on the far cluster too. Hermes takes up to ten minutes to do that.
	SyncTopics bool
	// NoIdempotence refuses to hand out producer ids.
	NoIdempotence bool
}

// State is how a cluster looks from outside.
type State int

// The states of a cluster.
const (
	Up     State = iota
	Down         // connections are closed at once
	Silent       // connections get no answer, as behind a firewall that drops packets
)

// Hermes is a running fake. Clusters are numbered 1 and 2.
type Hermes struct {
	CA *pki.CA

	opts      Options
	tls       *tls.Config
	clusters  [2]*kfake.Cluster
	backends  [2][]string
	endpoints [3]*endpoint // the producer's, then each cluster's
	serving   sync.WaitGroup

	mu       sync.Mutex
	near     int
	states   [2]State
	conns    map[net.Conn]*endpoint
	refusals []string
	closed   bool
}

// endpoint is a run of ports, one for each broker.
type endpoint struct {
	cluster   int // 0 for the producer's, which leads to the near one
	listeners []net.Listener
	ports     []int32
}

// Start starts a fake on free loopback ports, with cluster 1 as the near one.
func Start(opts Options) (*Hermes, error) {
	h := &Hermes{opts: opts, near: 1, conns: map[net.Conn]*endpoint{}}
	h.CA = cmp.Or(opts.CA, pki.NewCA("Hermes Root CA").Intermediate("Hermes Issuing CA"))
	h.tls = h.CA.MutualTLS()
	if err := h.start(); err != nil {
		h.Close()
		return nil, fmt.Errorf("cannot start the fake Hermes: %w", err)
	}
	return h, nil
}

func (h *Hermes) start() (err error) {
	for i := range h.clusters {
		id := "hermes"
		if !h.opts.SameClusterID {
			id += "-" + strconv.Itoa(i+1)
		}
		opts := []kfake.Opt{
			kfake.NumBrokers(brokers), kfake.ClusterID(id), kfake.BrokerConfigs(map[string]string{"message.max.bytes": strconv.Itoa(maxBatchBytes)}),
		}
		if h.opts.Kafka3 {
			opts = append(opts, kfake.MaxVersions(kversion.V3_4_0()))
		}
		if h.clusters[i], err = kfake.NewCluster(opts...); err != nil {
			return err
		}
		h.backends[i] = h.clusters[i].ListenAddrs()
	}
	for i := range h.endpoints {
		e := &endpoint{cluster: i}
		h.endpoints[i] = e
		for range brokers {
			listener, err := net.Listen("tcp", Host+":0")
			if err != nil {
				return err
			}
			e.listeners, e.ports = append(e.listeners, listener), append(e.ports, int32(listener.Addr().(*net.TCPAddr).Port))
		}
		for node, listener := range e.listeners {
			h.serving.Go(func() { h.accept(listener, e, node) })
		}
	}
	return nil
}

// Close stops the fake.
func (h *Hermes) Close() {
	h.mu.Lock()
	h.closed = true
	h.cut(func(*endpoint) bool { return true })
	h.mu.Unlock()
	for _, e := range h.endpoints {
		for i := 0; e != nil && i < len(e.listeners); i++ {
			_ = e.listeners[i].Close()
		}
	}
	for _, cluster := range h.clusters {
		if cluster != nil {
			cluster.Close()
		}
	}
	h.serving.Wait()
}

// Cluster gives the instance's own access to a cluster: plain text, and free of the gateway's rules.
func (h *Hermes) Cluster(n int) *kfake.Cluster { return h.clusters[n-1] }

// Ports returns a cluster's consumer ports, or for 0 the producer ports, separated by commas.
func (h *Hermes) Ports(n int) string {
	var ports []string
	for _, port := range h.endpoints[n].ports {
		ports = append(ports, strconv.Itoa(int(port)))
	}
	return strings.Join(ports, ",")
}

// CreateTopic creates a topic, given without the prefix, on the listed clusters or else on both. Each also gets an
// empty failover copy, which clients must leave alone.
func (h *Hermes) CreateTopic(short string, partitions int32, clusters ...int) error {
	if len(clusters) == 0 {
		clusters = []int{1, 2}
	}
	for _, n := range clusters {
		for _, name := range []string{Prefix + short, CopyName(short)} {
			if err := h.Cluster(n).CreateTopic(name, partitions, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// CopyName is the name of a topic's failover copy.
func CopyName(short string) string { return "dca." + Prefix + short }

// Near returns the cluster that the producer ports lead to.
func (h *Hermes) Near() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.near
}

// FailOver leads the producer ports to the other cluster.
func (h *Hermes) FailOver() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.near = 3 - h.near
	h.cut(func(e *endpoint) bool { return e.cluster == 0 && !h.opts.KeepConnections })
}

// SetState changes how a cluster looks from outside, and cuts the connections to it.
func (h *Hermes) SetState(n int, state State) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.states[n-1] = state
	h.cut(func(e *endpoint) bool { return cmp.Or(e.cluster, h.near) == n })
}

// SetDown is SetState with Down or Up.
func (h *Hermes) SetDown(n int, down bool) {
	if down {
		h.SetState(n, Down)
	} else {
		h.SetState(n, Up)
	}
}

// Refusals lists each time that a client broke one of Hermes' rules.
func (h *Hermes) Refusals() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.refusals)
}

func (h *Hermes) refuse(format string, args ...any) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refusals = append(h.refusals, fmt.Sprintf(format, args...))
}

func (h *Hermes) cut(chosen func(*endpoint) bool) {
	for conn, e := range h.conns {
		if chosen(e) {
			_ = conn.Close()
		}
	}
}
