package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// maxBufferedBytes bounds what waits in all of a consumer's partitions together, give or take one fetch.
	maxBufferedBytes = 64 << 20
	// pauseAfter is how long a full partition may hold up the fetches of the others.
	pauseAfter = time.Second
	// leaveTimeout bounds each of the last commit and the leaving of the group, so that a dead cluster cannot hang a stop.
	leaveTimeout = 3 * time.Second
)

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
}

// Consumer reads one cluster. It connects in the background and never gives up; Problem says how that is going.
type Consumer struct {
	cfg     ConsumerConfig
	wake    chan<- struct{}
	room    chan struct{}
	started time.Time
	stop    context.CancelFunc
	stopped chan struct{}

	commitMu sync.Mutex // keeps a periodic commit from landing after a partition has been handed over

	mu        sync.Mutex
	client    *kgo.Client
	topics    map[string]*Topic
	atStart   map[string]topicInfo // nil unless the very first probe succeeded
	firstEnds kadm.ListedOffsets   // under StartLatest, as of that probe
	ready     []*partition
	buffered  int
	ackedAt   time.Time
	outsideAt time.Time // since when it has had topics to read without being a member of its group; else zero
	probed    bool
	reached   bool
	member    bool
	leaving   bool
	reachErr  error
	groupErr  error
	commitErr error
	failure   error
}

// NewConsumer checks cfg and returns a consumer that is yet to be started.
func NewConsumer(cfg ConsumerConfig) (*Consumer, error) {
	c := &Consumer{cfg: cfg, room: make(chan struct{}, 1), topics: map[string]*Topic{}}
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
		kgo.AdjustFetchOffsetsFn(c.assign),
		kgo.OnPartitionsAssigned(c.joined),
		kgo.OnPartitionsRevoked(c.revoked),
		kgo.OnPartitionsLost(c.lost),
	)
}

// Start begins reading. wake, which needs a buffer of one, is signalled when Next, Problem or Failure may have news.
func (c *Consumer) Start(wake chan<- struct{}) {
	ctx, stop := context.WithCancel(context.Background())
	c.wake, c.stop, c.stopped, c.started = wake, stop, make(chan struct{}), time.Now()
	go func() {
		defer close(c.stopped)
		for ctx.Err() == nil {
			if err := c.session(ctx); err != nil {
				c.fail(err)
				return
			}
		}
	}()
}

// Close commits what has been acknowledged and leaves the group.
func (c *Consumer) Close() {
	if c.stop != nil {
		c.stop()
		<-c.stopped
	}
}

// session runs one client, until ctx ends or a topic is replaced by a namesake, which franz-go does not follow.
func (c *Consumer) session(ctx context.Context) error {
	clientCtx, abort := context.WithCancel(context.Background())
	defer abort()
	client, err := kgo.NewClient(append(c.options(), kgo.WithContext(clientCtx))...)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.client, c.leaving, c.member = client, false, false
	for _, t := range c.topics {
		t.subscribed = 0
	}
	c.mu.Unlock()

	ctx, end := context.WithCancel(ctx)
	var loops sync.WaitGroup
	loops.Go(func() { c.poll(ctx, client) })
	loops.Go(func() {
		for c.cfg.Group != "" && sleep(ctx, c.cfg.CommitPeriod) {
			c.commit(ctx, client)
		}
	})
	c.monitor(ctx, client)
	end()
	loops.Wait()

	c.mu.Lock()
	c.leaving = true
	c.mu.Unlock()
	deadline := time.AfterFunc(2*leaveTimeout, abort)
	defer deadline.Stop()
	if c.cfg.Group != "" {
		commitCtx, cancel := context.WithTimeout(clientCtx, leaveTimeout)
		c.commit(commitCtx, client)
		cancel()
	}
	client.CloseAllowingRebalance()
	c.mu.Lock()
	defer c.mu.Unlock()
	for p := range c.partitions {
		c.release(p)
	}
	return nil
}

func (c *Consumer) poll(ctx context.Context, client *kgo.Client) {
	for c.waitForRoom(ctx, client) {
		fetches := client.PollFetches(ctx)
		outOfRange := c.accept(fetches)
		if len(outOfRange) > 0 {
			c.recoverPositions(ctx, client, outOfRange)
		}
		client.AllowRebalance()
		if fetches.Empty() && fetches.Err() != nil {
			sleep(ctx, 200*time.Millisecond)
		}
	}
}

// accept queues fetched records and notes errors. It returns the partitions whose position is not in the log.
func (c *Consumer) accept(fetches kgo.Fetches) (outOfRange []*partition) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fetches.EachPartition(func(f kgo.FetchTopicPartition) {
		p := c.owned(f.Topic, f.Partition)
		if p != nil && len(f.Records) > 0 {
			end := f.HighWatermark
			if c.cfg.ReadCommitted {
				end = f.LastStableOffset
			}
			c.enqueue(p, f.Records, end)
		}
		var (
			truncated *kgo.ErrDataLoss
			session   *kgo.ErrGroupSession
		)
		switch {
		case f.Err == nil:
		case errors.As(f.Err, &session):
			c.note(&c.groupErr, fmt.Errorf("cannot read as consumer group %s: %w", c.cfg.Group, Explain(session.Err)))
		case errors.As(f.Err, &truncated):
			c.cfg.Log.Warnf("%s dropped records that had already been read: %v", c.cfg.Name, f.Err)
		case p == nil:
		case errors.Is(f.Err, kerr.OffsetOutOfRange):
			outOfRange = append(outOfRange, p)
		default:
			c.note(&p.fetchErr, fmt.Errorf("cannot read topic %s: %w", f.Topic, Explain(f.Err)))
			p.fetchErrAt = time.Now()
		}
	})
	return outOfRange
}

// waitForRoom is the back pressure. It prefers not polling to pausing, because a resumed partition has to wait out the
// long poll that idle partitions began without it.
func (c *Consumer) waitForRoom(ctx context.Context, client *kgo.Client) bool {
	patience := time.NewTimer(pauseAfter)
	defer patience.Stop()
	for pause := false; ctx.Err() == nil; {
		c.mu.Lock()
		blocked := c.buffered > max(maxBufferedBytes, c.cfg.BufferBytes) || c.failure != nil
		for p := range c.partitions {
			switch {
			case p.paused || !c.full(p):
			case pause:
				p.paused = true
				client.PauseFetchPartitions(p.asSet())
			default:
				blocked = true
			}
		}
		c.mu.Unlock()
		if !blocked {
			return true
		}
		select {
		case <-c.room:
		case <-patience.C:
			pause = true
		case <-ctx.Done():
		}
	}
	return false
}

// note stores a problem and logs it when it begins. The caller holds mu.
func (c *Consumer) note(slot *error, err error) {
	if *slot == nil && err != nil {
		c.cfg.Log.Warnf("%s: %v", c.cfg.Name, err)
	}
	*slot = err
	signal(c.wake)
}

func (c *Consumer) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure == nil {
		c.failure = fmt.Errorf("%s: %w", c.cfg.Name, err)
	}
	signal(c.wake)
}
