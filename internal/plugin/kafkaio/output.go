package kafkaio

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"golang.org/x/time/rate"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/hold"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/wait"
)

var loginWaits = wait.Backoff{First: time.Second, Longest: time.Second}

// OutputConfig describes an Output.
type OutputConfig struct {
	Name        string // the cluster, in errors
	Producer    *kafka.Producer
	Stream      hosting.Stream
	Encoding    Encoding
	Identity    string // names the cluster in loop guard headers; empty: its own id
	Instance    string // of a Hermes, and else empty
	MaxInFlight int
	Limiter     *rate.Limiter // optional; in bytes
	// Report, if set, runs from the first Connect until its context ends.
	Report func(context.Context)
}

// Output writes batches. The only errors that it gives Benthos are for single messages that can never be written.
// Anything else is "not connected", which no fallback acts on, while the write itself carries on.
type Output struct {
	cfg      OutputConfig
	label    string
	main     bool // see Junction.MainOutput
	leave    func()
	turns    *turns // nil unless there are workers to spare
	started  sync.Once
	stop     context.CancelFunc
	reporter sync.WaitGroup
	// loginFailedAt is when Connect last said so.
	loginFailedAt time.Time
	// held has at most one slow write, which stands for all in /ready. Benthos lets one batch at a time reconnect, so a second
	// would wait for the first to end.
	held      hold.Writes[*pending]
	spokesman atomic.Pointer[pending]

	mu         sync.Mutex
	connected  bool
	connectErr error
	reported   bool
	writing    map[*pending]bool
	topics     map[string]*topicTally
}

type pending struct {
	*encoded
	write   *kafka.Write
	endTurn func()
}

// NewOutput returns an output that has yet to connect.
func NewOutput(res *service.Resources, cfg OutputConfig) *Output {
	junction := JunctionOf(res)
	out := &Output{
		cfg: cfg, label: res.Label(), main: isMainOutput(res), turns: newTurns(cfg.MaxInFlight, junction.Inputs()), stop: func() {},
		connectErr: kafka.ErrConnecting, writing: map[*pending]bool{}, topics: map[string]*topicTally{},
	}
	out.leave = junction.joinOutput(out)
	return out
}

// Label is the one that the config gives it.
func (out *Output) Label() string { return out.label }

// IsHermes tells servicenow_hermes from kafka_franz.
func (out *Output) IsHermes() bool { return out.cfg.Instance != "" }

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

// login returns its first failure at once, and then one now and again, since Benthos logs each.
func (out *Output) login(ctx context.Context) error {
	err := wait.Retry(ctx, loginWaits, func() error { return out.tryLogin(ctx) }, func(f wait.Failure) bool {
		return !kafka.IsLoginFailure(f.Err) && time.Since(out.loginFailedAt) < repeatProblemAfter
	})
	out.loginFailedAt = time.Now()
	if kafka.IsLoginFailure(err) {
		out.cfg.Stream.Fail(err)
		return service.NewErrBackOff(err, repeatProblemAfter)
	}
	return err
}

func (out *Output) tryLogin(ctx context.Context) error {
	err := out.cfg.Producer.Connect(ctx)
	if err != nil {
		err = fmt.Errorf("%s: %w", out.cfg.Name, err)
	}
	out.mu.Lock()
	defer out.mu.Unlock()
	out.connected, out.connectErr = err == nil, err
	return err
}

// firstProblem waits for the writes to end. It gives up when patience runs out or a write's problem changes.
func firstProblem(ctx context.Context, held []*pending, patience time.Duration) error {
	began := time.Now()
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for _, p := range held {
		for known := p.write.Problem().Error(); !p.write.Ended(); {
			problem := p.write.Problem()
			if waited := time.Since(began); waited >= patience || waited > kafka.SlowWrite && problem.Error() != known {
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

// WriteBatch returns once each message is stored or refused.
func (out *Output) WriteBatch(ctx context.Context, batch service.MessageBatch) error {
	if len(batch) == 0 {
		return nil
	}
	p, held := out.held.Resume(batch)
	if !held {
		var err error
		if p, err = out.start(ctx, batch); err != nil {
			return unwritten(err)
		}
	}
	if !out.await(ctx, p) {
		return out.held.Park(batch, p)
	}
	p.endTurn()
	out.held.Release(p)
	out.spokesman.CompareAndSwap(p, nil)
	out.mu.Lock()
	defer out.mu.Unlock()
	delete(out.writing, p)
	return out.answer(batch, p)
}

// unwritten acknowledges a batch that has been given back, since a fallback would take it otherwise.
func unwritten(err error) error {
	if errors.Is(err, kafka.ErrAbandoned) {
		return nil
	}
	return service.ErrNotConnected
}

// start fails when ctx ends, or with kafka.ErrAbandoned.
func (out *Output) start(ctx context.Context, batch service.MessageBatch) (*pending, error) {
	e := out.cfg.Encoding.encode(batch, cmp.Or(out.cfg.Identity, out.cfg.Producer.ClusterID()))
	// Any other output has only a part of the batch, and giving that back would have the main one repeat the rest.
	abandon := func() bool { return out.main && e.abandon() }
	endTurn, err := out.turns.take(ctx, batch, abandon)
	if err != nil {
		return nil, err
	}
	if err := out.throttle(ctx, e); err != nil {
		endTurn()
		return nil, err
	}
	p := &pending{e, out.cfg.Producer.Start(e.records, e.partitions, e.maxBytes, abandon), endTurn}
	for _, d := range e.deliveries {
		d.loan.Awaits(p.write)
	}
	out.mu.Lock()
	defer out.mu.Unlock()
	out.writing[p] = true
	return p, nil
}

// await returns false if the write is to be parked.
func (out *Output) await(ctx context.Context, p *pending) (ended bool) {
	slow := time.NewTimer(kafka.SlowWrite)
	defer slow.Stop()
	for {
		select {
		case <-p.write.Done():
			return true
		case <-ctx.Done():
			return p.write.Ended()
		case <-slow.C:
		}
		out.spokesman.CompareAndSwap(nil, p)
		if out.spokesman.Load() == p {
			return p.write.Ended()
		}
		slow.Reset(time.Second)
	}
}

func (out *Output) throttle(ctx context.Context, e *encoded) error {
	if out.cfg.Limiter == nil {
		return nil
	}
	size := 0
	for _, r := range e.records {
		// One that is too large is never sent, and each replay of it would use up the other topics' share.
		if own := kafka.RecordSize(r); own <= out.cfg.Producer.MaxRecordBytes() {
			size += own
		}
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
		return unwritten(err)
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
	out.leave()
	return nil
}
