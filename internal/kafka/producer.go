package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/wait"
)

// DefaultRecordBytes is about what a topic accepts unless it is told otherwise.
const DefaultRecordBytes = 1 << 20

const (
	// topicHeadroomBytes is what a created topic allows for a batch around its largest record.
	topicHeadroomBytes = 16 << 10
	// sharedBatchBytes keeps a batch of ordinary records within a broker's default limit, however large a single
	// record may be.
	sharedBatchBytes = 1_000_000
	// framingBytes is more than a batch adds around one record, headers aside.
	framingBytes = 512
)

// ProducerConfig describes how to write to one cluster.
type ProducerConfig struct {
	Client         []kgo.Opt // connection, partitioner, compression and acknowledgement options
	Log            Logger
	MaxRecordBytes int    // of key, value and headers
	TooLarge       string // the remedy for a record above that
	CreateTopics   bool   // create a topic that is missing
	AutoCreation   bool   // the client lets a broker do that, if it is set up to
	Compacted      bool   // make a created topic a compacted one
	Replicas       int16  // of a created topic; zero leaves it to the broker
	SizeTopics     bool   // give a created topic a size limit, if a broker's default is too low
}

// Producer writes to one cluster, or to whichever cluster its addresses lead to.
type Producer struct {
	cfg  ProducerConfig
	ctx  context.Context
	stop context.CancelFunc
	work sync.WaitGroup

	identifying  question
	unanswered   unanswered
	quota        quota
	destinations destinations

	// mu guards where writes go.
	mu        sync.Mutex
	clients   *clients
	clusterID string
}

// clients are replaced together.
type clients struct {
	shared   *kgo.Client
	solo     *soloClients
	existing sync.Map // names of topics known to exist
}

// NewProducer checks cfg. It opens no connection.
func NewProducer(cfg ProducerConfig) (*Producer, error) {
	p := &Producer{cfg: cfg, unanswered: unanswered{since: map[*Write]time.Time{}}}
	p.destinations = destinations{doubt: wait.NewWakeup(), topics: map[string]*destination{}}
	if err := kgo.ValidateOpts(p.options(p.soloBatchBytes())...); err != nil {
		return nil, fmt.Errorf("invalid producer settings: %w", err)
	}
	p.ctx, p.stop = context.WithCancel(context.Background())
	return p, nil
}

func (p *Producer) soloBatchBytes() int {
	return p.cfg.MaxRecordBytes + p.cfg.MaxRecordBytes/8 + framingBytes
}

func (p *Producer) sharedBatchBytes() int {
	return max(min(p.cfg.MaxRecordBytes, sharedBatchBytes), framingBytes)
}

func (p *Producer) options(batchBytes int, more ...kgo.Opt) []kgo.Opt {
	// The caller bounds what is in flight. A limit here would let one held topic block the others.
	own := []kgo.Opt{kgo.ProducerBatchMaxBytes(int32(batchBytes)), kgo.MaxBufferedRecords(math.MaxInt32), kgo.WithHooks(&p.quota)}
	if p.cfg.AutoCreation {
		own = append(own, kgo.AllowAutoTopicCreation())
	}
	return slices.Concat(p.cfg.Client, own, more)
}

// Connect proves that the cluster lets this client in. Writes need one successful Connect.
func (p *Producer) Connect(ctx context.Context) error {
	id, err := p.identify(ctx)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clients != nil {
		return nil
	}
	if p.clients, err = p.newClients(); err == nil {
		p.clusterID = id
		p.work.Go(p.watch)
		p.work.Go(p.watchDestinations)
	}
	return err
}

// ClusterID is the id of the cluster that was last reached.
func (p *Producer) ClusterID() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.clusterID
}

// MaxRecordBytes is the size above which a record is refused unsent.
func (p *Producer) MaxRecordBytes() int { return p.cfg.MaxRecordBytes }

// Close abandons unfinished writes.
func (p *Producer) Close() {
	p.stop()
	if c := p.current(); c != nil {
		c.close()
	}
	p.work.Wait()
}

func (p *Producer) newClients() (*clients, error) {
	shared, err := kgo.NewClient(p.options(p.sharedBatchBytes())...)
	if err != nil {
		return nil, err
	}
	solo := &soloClients{options: p.options(p.soloBatchBytes(), kgo.ManualFlushing()), byTopic: map[string]*soloClient{}}
	return &clients{shared: shared, solo: solo}, nil
}

func (c *clients) close() {
	c.shared.Close()
	c.solo.close()
}

func (p *Producer) current() *clients {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.clients
}

// rebuild replaces clients whose topic ids or producer id the cluster may not know. Their unfinished records fail and
// are sent again.
func (p *Producer) rebuild(old *clients) {
	p.mu.Lock()
	replaced := false
	if p.clients == old && p.ctx.Err() == nil {
		if fresh, err := p.newClients(); err == nil {
			p.clients, replaced = fresh, true
		}
	}
	p.mu.Unlock()
	if replaced {
		old.close()
	}
}

// identify uses a client of its own, which knows nothing but the seed addresses.
func (p *Producer) identify(ctx context.Context) (clusterID string, err error) {
	defer p.identifying.ask()()
	client, err := kgo.NewClient(p.cfg.Client...)
	if err != nil {
		return "", err
	}
	defer client.Close()
	info, err := describe(ctx, client, []string{})
	return info.id, err
}

// ensureTopic creates a topic unless it exists. It looks first, since a client may write to a topic that it may not create.
func (p *Producer) ensureTopic(c *clients, topic string, partitions int32, maxBytes int) error {
	if _, known := c.existing.Load(topic); known {
		return nil
	}
	info, err := describe(p.ctx, c.shared, []string{topic})
	if err != nil {
		return err
	}
	if errors.Is(info.topics[topic].err, kerr.UnknownTopicOrPartition) {
		ctx, cancel := context.WithTimeout(p.ctx, requestTimeout)
		defer cancel()
		configs := map[string]*string{}
		if p.cfg.Compacted {
			configs["cleanup.policy"] = new("compact")
		}
		if p.cfg.SizeTopics && maxBytes > DefaultRecordBytes {
			configs["max.message.bytes"] = new(strconv.Itoa(maxBytes + topicHeadroomBytes))
		}
		created, err := kadm.NewClient(c.shared).CreateTopic(ctx, partitions, cmp.Or(p.cfg.Replicas, -1), configs, topic)
		if err == nil {
			p.cfg.Log.Infof("Created topic %s with %d partitions", topic, created.NumPartitions)
		} else if !errors.Is(err, kerr.TopicAlreadyExists) {
			return fmt.Errorf("cannot create topic %s; create it by hand, or allow this client to: %w %s", topic, err, created.ErrMessage)
		}
	}
	c.existing.Store(topic, true)
	return nil
}
