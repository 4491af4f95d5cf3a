package kafkaio

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"golang.org/x/time/rate"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/hold"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
)

// holdAfter is how long a write may take before the output shows as disconnected.
const holdAfter = 5 * time.Second

// OutputConfig describes an Output.
type OutputConfig struct {
	Name     string // the cluster, in errors
	Producer *kafka.Producer
	Stream   hosting.Stream
	Encoding Encoding
	Identity string        // names the cluster in loop guard headers; empty: its own id
	Limiter  *rate.Limiter // optional; in bytes
	// Report, if set, runs from the first Connect until its context ends.
	Report func(context.Context)
}

// Output writes batches. The only errors that it gives Benthos are for single messages that can never be written.
// Anything else is "not connected", which no fallback acts on, while the write itself carries on.
type Output struct {
	cfg      OutputConfig
	started  sync.Once
	stop     context.CancelFunc
	reporter sync.WaitGroup
	held     hold.Writes[*pending] // the slow ones

	mu         sync.Mutex
	connected  bool
	connectErr error
	reported   bool
	topics     map[string]*topicTally
}

type pending struct {
	*encoded
	write *kafka.Write
}

// NewOutput returns an output that has yet to connect.
func NewOutput(cfg OutputConfig) *Output {
	return &Output{cfg: cfg, stop: func() {}, connectErr: kafka.ErrConnecting, topics: map[string]*topicTally{}}
}

// Connect proves the login the first time, and afterwards waits for the held writes.
func (out *Output) Connect(ctx context.Context) error {
	if err := out.cfg.Stream.Built(ctx); err != nil {
		return err
	}
	out.started.Do(func() {
		if out.cfg.Report != nil {
			var reportCtx context.Context
			reportCtx, out.stop = context.WithCancel(context.Background())
			out.reporter.Go(func() { out.cfg.Report(reportCtx) })
		}
	})
	out.mu.Lock()
	connected, held, patience := out.connected, out.held.All(), repeatProblemAfter
	if !out.reported {
		patience = 0
	}
	out.mu.Unlock()
	if !connected {
		return out.login(ctx)
	}
	problem := firstProblem(ctx, held, patience)
	out.mu.Lock()
	out.reported = problem != nil
	out.mu.Unlock()
	if problem = cmp.Or(ctx.Err(), problem); problem != nil {
		return service.NewErrBackOff(fmt.Errorf("holding messages for %s: %w", out.cfg.Name, problem), 0)
	}
	return nil
}

func (out *Output) login(ctx context.Context) error {
	err := out.cfg.Producer.Connect(ctx)
	if err != nil {
		err = fmt.Errorf("%s: %w", out.cfg.Name, err)
	}
	out.mu.Lock()
	out.connected, out.connectErr = err == nil, err
	out.mu.Unlock()
	if kafka.IsLoginFailure(err) {
		out.cfg.Stream.Fail(err)
		return service.NewErrBackOff(err, repeatProblemAfter)
	}
	return err
}

// firstProblem waits for the writes to end. It gives up when patience runs out or a write's problem changes.
func firstProblem(ctx context.Context, held []*pending, patience time.Duration) error {
	began := time.Now()
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for _, p := range held {
		for known := p.write.Problem().Error(); !p.ended(); {
			problem := p.write.Problem()
			if waited := time.Since(began); waited >= patience || waited > holdAfter && problem.Error() != known {
				return problem
			}
			select {
			case <-p.write.Done():
			case <-tick.C:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

func (p *pending) ended() bool {
	select {
	case <-p.write.Done():
		return true
	default:
		return false
	}
}

// WriteBatch returns once each message is stored or refused.
func (out *Output) WriteBatch(ctx context.Context, batch service.MessageBatch) error {
	if len(batch) == 0 {
		return nil
	}
	p, held := out.held.Resume(batch)
	if !held {
		e := out.cfg.Encoding.encode(batch, cmp.Or(out.cfg.Identity, out.cfg.Producer.ClusterID()))
		if out.throttle(ctx, e) != nil {
			return service.ErrNotConnected
		}
		p = &pending{e, out.cfg.Producer.Start(e.records, e.partitions, e.maxBytes)}
	}
	slow := time.NewTimer(holdAfter)
	defer slow.Stop()
	select {
	case <-p.write.Done():
	case <-slow.C:
	case <-ctx.Done():
	}

	if !p.ended() {
		return out.held.Park(batch, p)
	}
	out.mu.Lock()
	defer out.mu.Unlock()
	out.held.Release(p)
	return out.answer(batch, p)
}

func (out *Output) throttle(ctx context.Context, e *encoded) error {
	if out.cfg.Limiter == nil {
		return nil
	}
	size := 0
	for _, r := range e.records {
		size += kafka.RecordSize(r)
	}
	for burst := out.cfg.Limiter.Burst(); size > 0; size -= burst {
		if err := out.cfg.Limiter.WaitN(ctx, min(size, burst)); err != nil {
			return err
		}
	}
	return nil
}

// answer turns an ended write into Benthos' answer. The caller holds mu.
func (out *Output) answer(batch service.MessageBatch, p *pending) error {
	rejected, err := p.write.Result()
	if err != nil {
		return service.ErrNotConnected
	}
	out.tally(p, rejected)
	if len(rejected)+len(p.refused) == 0 {
		return nil
	}
	var failure *service.BatchError
	for i, msg := range batch {
		err := cmp.Or(p.refused[i], rejected[&p.slots[i]])
		if err == nil {
			continue
		}
		if o := originOf(msg); o != nil {
			err = fmt.Errorf("%w; it was read from topic %s partition %d offset %d", err, o.record.Topic, o.record.Partition, o.record.Offset)
		}
		if failure == nil {
			// The headline is all that the log, drop_on, and fallback with a batch of one ever see.
			failure = service.NewBatchError(batch, err)
		}
		failure = failure.Failed(i, err)
	}
	return failure
}

// Close abandons unfinished writes; their messages were never acknowledged.
func (out *Output) Close(context.Context) error {
	out.stop()
	out.reporter.Wait()
	out.cfg.Producer.Close()
	return nil
}
