package portion

import (
	"context"
	"errors"
	"slices"

	"github.com/redpanda-data/benthos/v4/public/service"
	"golang.org/x/sync/semaphore"

	"github.com/snconnect/snconnect/internal/wait"
)

var errStopped = errors.New("the pipeline stopped before the message's turn")

// Input wraps one whose batches may be heavy. A batch's portions go on one at a time, each when the one before has been
// acknowledged, which keeps any order that the input promises. The batch is acknowledged after its last.
func Input(res *service.Resources, whole service.BatchInput) service.BatchInput {
	return &input{BatchInput: whole, splitter: NewSplitter(res), room: semaphore.NewWeighted(2 * Bytes)}
}

type input struct {
	service.BatchInput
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

// Close hands back what has not gone on, under a context that has ended, which is how an input tells a stop from a refusal.
func (in *input) Close(ctx context.Context) error {
	if d := in.current; d != nil && len(d.turn) > 0 {
		in.current = nil
		stopped, stop := context.WithCancel(ctx)
		stop()
		d.note(slices.Repeat([]error{errStopped}, len(d.batch)-d.done))
		_ = d.finish(stopped) // Whatever is not acknowledged comes again.
	}
	return in.BatchInput.Close(ctx)
}
