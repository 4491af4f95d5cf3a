package kafka

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/wait"
)

// leaveTimeout bounds each of the last commit and the leaving of the group, so that a dead cluster cannot hang a stop.
const leaveTimeout = 3 * time.Second

// stopGrace is how long writes on the wire get at a stop. By default Benthos waits 15 s for acknowledgements.
const stopGrace = 12 * time.Second

// retryWaits spaces out the replays of a refused batch, and the probes of a cluster that does not answer.
var retryWaits = wait.Backoff{First: 50 * time.Millisecond, Longest: 5 * time.Second}

// Start says where to read a partition for which the group has no offset.
type Start string

// The values of Start. StartCommitted refuses to read such a partition.
const (
	StartEarliest  Start = "earliest"
	StartLatest    Start = "latest"
	StartCommitted Start = "committed"
)

// NoOffset in ConsumerConfig.Partitions leaves the position to ConsumerConfig.Start.
const NoOffset = -1

// ConsumerConfig describes what to read from one cluster.
type ConsumerConfig struct {
	Name   string    // the cluster, in logs and errors
	Client []kgo.Opt // connection, fetch and session options
	Log    Logger

	Topics     []string                   // read whole
	Match      func(topic string) bool    // optional; selects further topics
	Partitions map[string]map[int32]int64 // single partitions and their first offsets; only without a group
	Group      string                     // empty: read everything and commit nothing
	Start      Start

	ReadCommitted    bool
	RebalanceTimeout time.Duration
	CommitPeriod     time.Duration
	ProbePeriod      time.Duration // between checks of health and lag
	DiscoveryPeriod  time.Duration // between listings of all topics for Match
	StallAfter       time.Duration // without advancing, with records waiting

	BatchRecords int
	BatchBytes   int
	BatchPeriod  time.Duration // how long a batch may wait to fill
	BufferBytes  int           // per partition

	FailOnDataLoss bool
	// Unclaimed says that no output takes a Claim, which spares the heartbeats that keep a lease.
	Unclaimed bool
	// Into, if set, names the cluster that the records are copied to, or returns "" while that is unknown.
	Into func() string
}

// Consumer reads one cluster. It connects in the background and never gives up; Problem says how that is going.
type Consumer struct {
	cfg     ConsumerConfig
	started time.Time
	stop    context.CancelFunc
	running sync.WaitGroup

	makeWay    func() // see Start
	news       *notifier
	room       wait.Wakeup    // records have left the buffer
	batchEnded wait.Broadcast // a batch is no longer in flight, or the consumer is leaving

	health  *health                   // has a lock of its own, which may be taken while mu is held
	purpose *purpose                  // likewise
	lookout lookout                   // monitor's
	atStart atomic.Pointer[firstLook] // only monitor stores it

	commitMu sync.Mutex // keeps a periodic commit from landing after a partition has been handed over

	// mu guards the topics, their partitions and the records that wait in them.
	mu         sync.Mutex
	client     *kgo.Client                 // the one that fills the partitions
	endSession context.CancelFunc          // has that client replaced
	leaving    bool                        // that client is being closed
	stopping   bool                        // no further batch goes out
	lease      *lease                      // of the present membership; nil outside a group
	metadata   map[string]map[int32]string // of the commits that are being assigned
	topics     map[string]*Topic
	ready      []*partition
	buffered   int
	lent       int  // what the batches in flight count for
	rationed   bool // see Ration
	ackedAt    time.Time
}

// NewConsumer checks cfg and returns a consumer that is yet to be started.
func NewConsumer(cfg ConsumerConfig) (*Consumer, error) {
	news := &notifier{cluster: cfg.Name, log: cfg.Log}
	c := &Consumer{
		cfg: cfg, news: news, room: wait.NewWakeup(), topics: map[string]*Topic{},
		health:  &health{news: news, group: cfg.Group, stallAfter: cfg.StallAfter},
		purpose: &purpose{into: cfg.Into, seen: map[string]bool{}},
	}
	c.atStart.Store(&firstLook{})
	for _, name := range cfg.Topics {
		c.topic(name).named = true
	}
	for name := range cfg.Partitions {
		c.topic(name).named = true
	}
	if err := kgo.ValidateOpts(c.options()...); err != nil {
		return nil, fmt.Errorf("invalid consumer settings: %w", err)
	}
	return c, nil
}

func (c *Consumer) options() []kgo.Opt {
	// Control records are kept so that the position reaches the end of a log that ends in one.
	opts := append(slices.Clone(c.cfg.Client), kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.KeepControlRecords())
	if c.cfg.ReadCommitted {
		opts = append(opts, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if c.cfg.Group == "" {
		return opts
	}
	return append(opts,
		kgo.ConsumerGroup(c.cfg.Group),
		kgo.RebalanceTimeout(c.cfg.RebalanceTimeout),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.OnOffsetsFetched(c.noteMetadata),
		kgo.AdjustFetchOffsetsFn(c.assign),
		kgo.OnPartitionsAssigned(c.joined),
		kgo.OnPartitionsRevoked(c.revoked),
		kgo.OnPartitionsLost(c.lost),
	)
}

// Name is that of its cluster, for people.
func (c *Consumer) Name() string { return c.cfg.Name }

// Start begins reading. wake is raised when Next, Problem or Failure may have news. makeWay is called when a batch that
// is wanted back does not come, and should Recall every consumer whose batches may be in its way.
func (c *Consumer) Start(wake wait.Wakeup, makeWay func()) {
	ctx, stop := context.WithCancel(context.Background())
	c.news.wake, c.makeWay, c.stop, c.started = wake, makeWay, stop, time.Now()
	c.running.Go(func() {
		for first := true; ctx.Err() == nil; first = false {
			if err := c.session(ctx, first); err != nil {
				c.health.fail(err)
				return
			}
		}
	})
}

// Recall asks for the batches in flight back. Next yields again what is given back.
func (c *Consumer) Recall() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for p := range c.partitions {
		if p.inFlight() {
			p.loan.recall(c.cfg.RebalanceTimeout)
		}
	}
}

// Stop yields no further batch, and asks for those in flight back in time for Close.
func (c *Consumer) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopping = true
	for p := range c.partitions {
		p.leave(stopGrace)
	}
}

// Close commits what has been acknowledged and leaves the group.
func (c *Consumer) Close() {
	if c.stop != nil {
		c.stop()
		c.running.Wait()
	}
}

// session runs one client, until ctx ends or something happens that franz-go does not follow: a topic is deleted and created
// again, or the group has evicted it unnoticed.
func (c *Consumer) session(ctx context.Context, first bool) error {
	clientCtx, abort := context.WithCancel(context.Background())
	defer abort()
	client, err := kgo.NewClient(append(c.options(), kgo.WithContext(clientCtx))...)
	if err != nil {
		return err
	}
	reading, end := context.WithCancel(ctx)
	c.mu.Lock()
	c.client, c.endSession, c.leaving = client, end, false
	c.health.left()
	for _, t := range c.topics {
		t.subscribed = 0
	}
	c.mu.Unlock()

	var loops sync.WaitGroup
	loops.Go(func() { c.poll(reading, client) })
	if c.cfg.Group != "" && !c.cfg.Unclaimed {
		loops.Go(func() { c.keepLease(reading, client) })
	}
	if c.cfg.Group != "" {
		loops.Go(func() {
			for wait.Sleep(reading, c.cfg.CommitPeriod) == nil {
				_ = c.commit(reading, throughGroup(client)) // It is in the consumer's health.
			}
		})
	}
	c.monitor(reading, client, first)
	end()
	loops.Wait()

	if c.cfg.Group != "" {
		c.takeAllBack(ctx)
	}
	deadline := time.AfterFunc(2*leaveTimeout, abort)
	defer deadline.Stop()
	if c.cfg.Group != "" {
		c.commitLast(clientCtx, client)
	}
	c.mu.Lock()
	c.leaving = true
	c.mu.Unlock()
	c.batchEnded.Notify()
	client.CloseAllowingRebalance()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.endMembership()
	return nil
}
