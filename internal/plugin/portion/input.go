package portion

import (
	"context"
	"errors"
	"slices"

	"github.com/redpanda-data/benthos/v4/public/service"
	"golang.org/x/sync/semaphore"

	"github.com/snconnect/snconnect/internal/wait"
)

var (
	errStopped = errors.New("the pipeline stopped before the message's turn")
	errNotSent = errors.New("not sent, because an earlier message of its batch failed")
)

// AfterFailure is what becomes of a batch's other portions when one has failed.
type AfterFailure int

const (
	// GoOn is for an input that drops what fails, or has each key once in a batch.
	GoOn AfterFailure = iota
	// HandBack fails them unsent, so that they do not overtake a message that the input will replay.
	HandBack
)

// Input wraps one whose batches may be heavy. A batch's portions go on one at a time, each when the one before has been
// acknowledged, which keeps any order that the input promises. The batch is acknowledged after its last.
func Input(res *service.Resources, whole service.BatchInput, after AfterFailure) service.BatchInput {
	return &input{BatchInput: whole, after: after, splitter: NewSplitter(res), room: semaphore.NewWeighted(2 * Bytes)}
}

type input struct {
	service.BatchInput
	after    AfterFailure
	splitter Splitter
	room     *semaphore.Weighted
	// current is nil unless a batch has portions left. Benthos never calls ReadBatch or Close concurrently.
	current *delivery
}

// delivery is a batch that goes on in portions. Whoever has taken its turn owns the other fields.
type delivery struct {
	turn  wait.Wakeup
	batch service.MessageBatch
	ack   service.AckFunc
	left  []Portion
	// done counts the messages whose portions have come back, and failed holds their failures, if any.
	done   int
	failed *service.BatchError
}

func (in *input) ReadBatch(ctx context.Context) (service.MessageBatch, service.AckFunc, error) {
	if in.current == nil {
		batch, ack, err := in.BatchInput.ReadBatch(ctx)
		portions := in.splitter.Split(batch)
		if err != nil || portions[0].Weight == 0 {
			return batch, ack, err
		}
		in.current = &delivery{turn: wait.NewWakeup(), batch: batch, ack: ack, left: portions}
		in.current.turn.Raise()
	}
	d := in.current
	select {
	case <-d.turn:
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
	if d.failed != nil && in.after == HandBack {
		if err := in.handBack(ctx, errNotSent); err != nil {
			return nil, nil, err
		}
		return in.ReadBatch(ctx)
	}
	next := d.left[0]
	if err := in.room.Acquire(ctx, next.Weight); err != nil {
		d.turn.Raise()
		return nil, nil, err
	}
	if d.left = d.left[1:]; len(d.left) == 0 {
		in.current = nil
	}
	// Copies, so that what processors put into the messages is not kept until the whole batch is done.
	messages := next.Messages.Copy()
	index := messages.Index()
	return messages, func(ctx context.Context, err error) error {
		in.room.Release(next.Weight)
		d.note(failuresIn(err, index, len(next.Messages)))
		if len(d.left) > 0 {
			d.turn.Raise()
			return nil
		}
		return d.finish(ctx)
	}, nil
}

// failuresIn gives err to each message that it does not show to have been delivered.
func failuresIn(err error, index *service.Indexer, messages int) []error {
	failures := slices.Repeat([]error{err}, messages)
	partly, ok := errors.AsType[*service.BatchError](err)
	if !ok || partly.IndexedErrors() == 0 {
		return failures
	}
	seen := make([]bool, messages)
	partly.WalkMessagesIndexedBy(index, func(i int, _ *service.Message, err error) bool {
		if !seen[i] || err != nil {
			seen[i], failures[i] = true, err
		}
		return true
	})
	return failures
}

func (d *delivery) note(failures []error) {
	for _, failure := range failures {
		if failure != nil && d.failed == nil {
			d.failed = service.NewBatchError(d.batch, failure)
		}
		if failure != nil {
			d.failed = d.failed.Failed(d.done, failure)
		}
		d.done++
	}
}

func (d *delivery) finish(ctx context.Context) error {
	if d.failed != nil {
		return d.ack(ctx, d.failed)
	}
	return d.ack(ctx, nil)
}

// handBack ends the current delivery, whose turn it must be.
func (in *input) handBack(ctx context.Context, why error) error {
	d := in.current
	in.current = nil
	d.note(slices.Repeat([]error{why}, len(d.batch)-d.done))
	return d.finish(ctx)
}

// Close hands back what has not gone on, under a context that has ended, which is how an input tells a stop from a refusal.
func (in *input) Close(ctx context.Context) error {
	if d := in.current; d != nil && len(d.turn) > 0 {
		stopped, stop := context.WithCancel(ctx)
		stop()
		_ = in.handBack(stopped, errStopped) // Whatever is not acknowledged comes again.
	}
	return in.BatchInput.Close(ctx)
}
