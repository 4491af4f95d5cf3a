package kafkaio

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/wait"
)

// repeatProblemAfter spaces out Connect's errors, each of which Benthos logs.
const repeatProblemAfter = 15 * time.Second

// Source is one cluster that an Input reads.
type Source struct {
	Consumer *kafka.Consumer
	Meta     func(topic string) []Meta // optional; more metadata for the topic's messages
	Identity string                    // names the cluster in loop guard headers; empty: its own id
}

// InputConfig describes an Input.
type InputConfig struct {
	Sources     []Source
	Log         *service.Logger
	Stream      hosting.Stream
	Handover    *Handover
	MultiHeader bool // headers become lists of values
	DropNacked  bool // rather than replay them
	AllowSlow   bool // an output that takes long over a batch is no stall
	Replicate   bool // an output's unset fields keep the record as it was read
	// Report, if set, runs from the first Connect until its context ends.
	Report func(context.Context)
	// Ended, if set, ends the input when it is closed.
	Ended <-chan struct{}
}

// Input reads one or more clusters, taking turns. It counts as connected while any of them can be read.
type Input struct {
	cfg        InputConfig
	label      string
	leave      func()
	wake       wait.Wakeup
	turn       int
	started    sync.Once
	stop       context.CancelFunc
	reporter   sync.WaitGroup
	reportedAt time.Time // when Connect last returned the present problem
}

// NewInput returns an input that starts its consumers on the first Connect.
func NewInput(res *service.Resources, cfg InputConfig) *Input {
	in := &Input{cfg: cfg, label: res.Label(), wake: wait.NewWakeup(), stop: func() {}}
	in.leave = JunctionOf(res).joinInput(in)
	return in
}

// Label is the one that the config gives it.
func (in *Input) Label() string { return in.label }

// IsHermes tells servicenow_hermes from kafka_franz.
func (in *Input) IsHermes() bool { return in.cfg.Sources[0].Identity != "" }

// Consumers has one for each cluster.
func (in *Input) Consumers() (all []*kafka.Consumer) {
	in.each(func(c *kafka.Consumer) { all = append(all, c) })
	return all
}

// Connect waits until there is something to read from.
func (in *Input) Connect(ctx context.Context) error {
	if err := in.cfg.Stream.Built(ctx); err != nil {
		return err
	}
	in.started.Do(func() { in.start(ctx) })
	repeat := time.After(repeatProblemAfter)
	for {
		if in.failed() {
			return service.ErrEndOfInput
		}
		problem := in.problem()
		if problem == nil || slices.ContainsFunc(in.cfg.Sources, func(s Source) bool { return s.Consumer.Ready() }) {
			return nil
		}
		// While one partition is stalled, Benthos calls Connect after each batch of the others; the log need not repeat it.
		if time.Since(in.reportedAt) >= repeatProblemAfter && !errors.Is(problem, kafka.ErrConnecting) {
			in.reportedAt = time.Now()
			return service.NewErrBackOff(problem, 0)
		}
		select {
		case <-in.wake:
		case <-repeat:
			in.reportedAt = time.Now()
			return service.NewErrBackOff(problem, 0)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// start takes the context that Benthos ends when it begins to stop. Close comes only after the last acknowledgement, which
// is too late to ask for batches back.
func (in *Input) start(consuming context.Context) {
	in.cfg.Handover.announce()
	for _, s := range in.cfg.Sources {
		s.Consumer.Start(in.wake, func() { in.each((*kafka.Consumer).Recall) })
	}
	context.AfterFunc(consuming, func() { in.each((*kafka.Consumer).Stop) })
	if in.cfg.Report != nil {
		var ctx context.Context
		ctx, in.stop = context.WithCancel(context.Background())
		in.reporter.Go(func() { in.cfg.Report(ctx) })
	}
}

func (in *Input) each(do func(*kafka.Consumer)) {
	for _, s := range in.cfg.Sources {
		do(s.Consumer)
	}
}

func (in *Input) problem() error {
	var problems []error
	for _, s := range in.cfg.Sources {
		if err := s.Consumer.Stalled(in.cfg.AllowSlow); err != nil {
			return err
		}
		if err := s.Consumer.Problem(); err != nil {
			problems = append(problems, err)
		}
	}
	if len(problems) < len(in.cfg.Sources) {
		return nil
	}
	return errors.Join(problems...)
}

// failed reports a permanent failure: one consumer's, or a login that every cluster refuses from the start.
func (in *Input) failed() bool {
	var failure error
	refused := true
	for _, s := range in.cfg.Sources {
		failure = errors.Join(failure, s.Consumer.Failure())
		refused = refused && s.Consumer.Refused()
	}
	if failure == nil && refused {
		failure = in.problem()
	}
	if failure != nil {
		in.cfg.Log.Error(failure.Error())
		in.cfg.Stream.Fail(failure)
		in.each((*kafka.Consumer).Stop)
	}
	return failure != nil
}

// ReadBatch returns the next batch of one partition.
func (in *Input) ReadBatch(ctx context.Context) (service.MessageBatch, service.AckFunc, error) {
	for !in.failed() {
		if d := in.next(); d != nil {
			if messages := d.messages(); len(messages) > 0 {
				return messages, in.acknowledger(d), nil
			}
			d.batch.Ack()
			continue
		}
		if in.problem() != nil {
			return nil, nil, service.ErrNotConnected
		}
		in.reportedAt = time.Time{}
		select {
		case <-in.wake:
		case <-in.cfg.Ended:
			return nil, nil, service.ErrEndOfInput
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
	return nil, nil, service.ErrEndOfInput
}

func (in *Input) next() *delivery {
	for range in.cfg.Sources {
		in.turn = (in.turn + 1) % len(in.cfg.Sources)
		source := in.cfg.Sources[in.turn]
		batch := source.Consumer.Next()
		if batch == nil {
			continue
		}
		cluster, partitions := batch.Topic.Shape()
		if source.Identity != "" {
			cluster = source.Identity
		}
		d := &delivery{
			batch: batch, loan: batch.Loan, mark: LoopMark(cluster, batch.Topic.Name), partitions: partitions,
			multi: in.cfg.MultiHeader, replica: in.cfg.Replicate, handover: in.cfg.Handover,
		}
		if source.Meta != nil {
			d.extra = source.Meta(batch.Topic.Name)
		}
		return d
	}
	return nil
}

// acknowledger replays by itself. Benthos' own replay sleeps for all partitions at once, and goes on replaying a
// partition that has moved to another member.
func (in *Input) acknowledger(d *delivery) service.AckFunc {
	return func(ctx context.Context, err error) error {
		switch {
		case err == nil:
			d.batch.Ack()
		case in.cfg.DropNacked && ctx.Err() == nil:
			in.cfg.Log.Warnf("Dropping %d rejected messages of topic %s because auto_replay_nacks is false: %v",
				len(d.undelivered(err)), d.batch.Topic.Name, err)
			d.batch.Ack()
		default:
			d.batch.Retry(d.undelivered(err), causeOf(err))
		}
		return nil
	}
}

// causeOf goes by the text, since reject_errored has no sentinel or type for its error.
func causeOf(nack error) error {
	if strings.HasPrefix(nack.Error(), "rejecting due to failed processing") {
		return fmt.Errorf("%w: %w", kafka.ErrProcessing, nack)
	}
	return nack
}

// undelivered returns every record that err does not show to have been delivered.
func (d *delivery) undelivered(err error) []*kgo.Record {
	var partial *service.BatchError
	if !errors.As(err, &partial) || partial.IndexedErrors() == 0 {
		return d.batch.Records
	}
	delivered, traced := map[*kgo.Record]bool{}, true
	//nolint:staticcheck // The indexed walk needs a second tag on every message; origin already is one.
	partial.WalkMessages(func(_ int, msg *service.Message, err error) bool {
		o := originOf(msg)
		if o == nil {
			traced = traced && err == nil
		} else if earlier, seen := delivered[o.record]; o.delivery == d {
			delivered[o.record] = err == nil && (earlier || !seen)
		}
		return true
	})
	if !traced {
		return d.batch.Records
	}
	return slices.DeleteFunc(slices.Clone(d.batch.Records), func(r *kgo.Record) bool { return delivered[r] })
}

// Close commits what was acknowledged and leaves the groups.
func (in *Input) Close(context.Context) error {
	var closing sync.WaitGroup
	in.each(func(c *kafka.Consumer) { closing.Go(c.Close) })
	closing.Wait()
	in.stop()
	in.reporter.Wait()
	in.leave()
	return nil
}
