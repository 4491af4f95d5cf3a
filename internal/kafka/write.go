package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// SlowWrite is how long a write may take, with no known cause, before it counts as held up.
	SlowWrite = 5 * time.Second
	// slowThrottledWrite takes its place while the brokers enforce a quota.
	slowThrottledWrite = time.Minute
)

var resendWaits = wait.Backoff{First: 50 * time.Millisecond, Longest: 2 * time.Second}

// ErrAbandoned ends a write whose records have been left to their next owner.
var ErrAbandoned = errors.New("the write was abandoned")

// Write is a set of records on its way to the brokers, in order.
type Write struct {
	p          *Producer
	partitions map[string]int32
	maxBytes   int
	abandon    func() bool
	began      time.Time
	done       chan struct{}
	rejected   map[*kgo.Record]error
	err        error
	problem    atomic.Pointer[error] // why the last send failed
}

// Start sends records and keeps at it until each is stored or is refused for what it is. partitions names every topic
// written to, with the partition count to create it with (-1 for the broker's default). maxBytes, unless it is zero,
// stands in for a higher MaxRecordBytes. abandon is asked after each failed attempt, when nothing is on the wire.
func (p *Producer) Start(records []*kgo.Record, partitions map[string]int32, maxBytes int, abandon func() bool) *Write {
	w := &Write{
		p: p, partitions: partitions, maxBytes: cmp.Or(maxBytes, p.cfg.MaxRecordBytes), abandon: abandon,
		began: time.Now(), done: make(chan struct{}),
	}
	p.work.Go(func() {
		defer close(w.done)
		w.err = w.run(records)
		p.destinations.wroteTo(partitions)
	})
	return w
}

// Done is closed when the write has ended.
func (w *Write) Done() <-chan struct{} { return w.done }

// Result, after Done, gives the records that were refused. An error is ErrAbandoned, or says that the producer was closed.
func (w *Write) Result() (rejected map[*kgo.Record]error, err error) { return w.rejected, w.err }

// Ended reports whether Done is closed.
func (w *Write) Ended() bool {
	select {
	case <-w.done:
		return true
	default:
		return false
	}
}

// Problem says why the write has not ended.
func (w *Write) Problem() error { return cmp.Or(w.cause(), w.p.quota.problem(), errUnacknowledged) }

var errUnacknowledged = errors.New("the brokers have not acknowledged a write: " +
	"check that each partition has a reachable leader and enough in-sync replicas; if so, " + capVersion)

func (w *Write) cause() error {
	err := cmp.Or(w.p.unanswered.cause(), w.p.identifying.silence())
	if problem := w.problem.Load(); err == nil && problem != nil {
		return *problem
	}
	return err
}

// Holdup is Problem once the write has taken long enough for that to be news, and else nil.
func (w *Write) Holdup() error {
	switch took := time.Since(w.began); {
	case took < diagnoseAfter || w.Ended():
		return nil
	case took < SlowWrite, took < slowThrottledWrite && w.p.quota.problem() != nil:
		return w.cause()
	}
	return w.Problem()
}

// run sends runs of ordinary records together, and a record too large for a shared batch by itself between them.
func (w *Write) run(records []*kgo.Record) error {
	run := make([]*kgo.Record, 0, len(records))
	for _, r := range records {
		size := RecordSize(r)
		switch {
		case size > w.maxBytes:
			w.reject(r, fmt.Errorf("it is larger than the limit of %d bytes (%s)", w.maxBytes, w.p.cfg.TooLarge))
		case size+framingBytes+10*len(r.Headers) > w.p.sharedBatchBytes():
			if err := w.deliver(run, false); err != nil {
				return err
			}
			if err := w.deliver([]*kgo.Record{r}, true); err != nil {
				return err
			}
			run = run[:0]
		default:
			run = append(run, r)
		}
	}
	return w.deliver(run, false)
}

// deliver returns once every record is stored or rejected. A broker refuses a whole batch for one bad record, and
// franz-go then fails all that was queued behind it, so the failed records are halved until the bad one stands alone.
func (w *Write) deliver(records []*kgo.Record, solo bool) error {
	if len(records) == 0 {
		return nil
	}
	var (
		c         *clients
		failed    []*kgo.Record
		abandoned bool
	)
	cause := wait.Retry(w.p.ctx, resendWaits, func() (err error) {
		c = w.p.current()
		failed, err = w.send(c, records, solo)
		return err
	}, func(f wait.Failure) bool {
		if blamesRecord(f.Err) {
			return false
		}
		w.prepareRetry(c, failed[0].Topic, f.Err)
		records, abandoned = failed, w.abandon()
		return !abandoned
	})
	switch {
	case cause == nil:
		return nil
	case abandoned:
		return ErrAbandoned
	case w.p.ctx.Err() != nil:
		return w.p.ctx.Err()
	case solo && len(records) == 1:
		w.reject(records[0], Explain(cause))
		return nil
	}
	half := len(failed) / 2
	if err := w.deliver(failed[:half], true); err != nil {
		return err
	}
	return w.deliver(failed[half:], true)
}

func blamesRecord(err error) bool {
	return isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord, kerr.InvalidTimestamp, kerr.CorruptMessage)
}

func blamesTopic(err error) bool {
	return isAny(err, kerr.TopicAuthorizationFailed, kerr.InvalidTopicException, kerr.PolicyViolation,
		kerr.UnsupportedCompressionType, kerr.UnsupportedForMessageFormat)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

func (w *Write) prepareRetry(c *clients, topic string, cause error) {
	if isAny(cause, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID) {
		w.p.destinations.doubt.Raise()
	}
	var creation creationError
	switch {
	case errors.Is(cause, kgo.ErrClientClosed):
		return
	case errors.Is(cause, kerr.UnknownTopicOrPartition):
		c.existing.Delete(topic)
	case isMissingPartition(cause):
		c.shared.ForceMetadataRefresh()
	case blamesTopic(cause), errors.As(cause, &creation):
		// The client is sound, and replacing it would repeat other topics' records.
	default:
		if errors.Is(cause, kerr.UnknownTopicID) {
			_, _ = w.p.checkCluster() // for its log line; the client goes either way
		}
		w.p.rebuild(c)
	}
	if creation.error == nil {
		cause = fmt.Errorf("cannot write to topic %s: %w", topic, Explain(cause))
	}
	w.problem.Store(&cause)
}

type creationError struct{ error }

// send makes one attempt. It returns what has to be sent again, in order, and the first failure.
func (w *Write) send(c *clients, records []*kgo.Record, solo bool) ([]*kgo.Record, error) {
	p := w.p
	p.unanswered.add(w)
	defer p.unanswered.remove(w)
	if p.cfg.CreateTopics {
		for topic, partitions := range w.partitions {
			if err := p.ensureTopic(c, topic, partitions, w.maxBytes); err != nil {
				return records, creationError{err}
			}
		}
	}
	if solo {
		return c.solo.send(p.ctx, records)
	}
	return unfinished(records, c.shared.ProduceSync(p.ctx, records...))
}

// unfinished lists the failed records, and any stored after a failed one with the same key: repeating those keeps the
// key's last record last.
func unfinished(records []*kgo.Record, results kgo.ProduceResults) (again []*kgo.Record, cause error) {
	if results.FirstErr() == nil {
		return nil, nil
	}
	failures := map[*kgo.Record]error{}
	for _, result := range results {
		failures[result.Record] = result.Err
	}
	type topicKey struct{ topic, key string }
	overtaken := map[topicKey]bool{}
	for _, r := range records {
		key := topicKey{r.Topic, string(r.Key)}
		if err := failures[r]; err != nil {
			cause, overtaken[key] = cmp.Or(cause, err), r.Key != nil
		} else if !overtaken[key] {
			continue
		}
		again = append(again, r)
	}
	return again, cause
}

func (w *Write) reject(r *kgo.Record, cause error) {
	if w.rejected == nil {
		w.rejected = map[*kgo.Record]error{}
	}
	w.rejected[r] = &rejection{key: r.Key, size: RecordSize(r), topic: r.Topic, cause: cause}
}

// rejection is why a record can never be written.
type rejection struct {
	key   []byte
	size  int
	topic string
	cause error
}

func (r *rejection) Error() string {
	if r.key == nil {
		return r.words("without a key ")
	}
	return r.words(fmt.Sprintf("with key %.64q ", r.key))
}

func (r *rejection) Unwrap() error { return r.cause }

func (r *rejection) words(which string) string {
	return fmt.Sprintf("cannot write the message %s(%d bytes) to topic %s: %v", which, r.size, r.topic, r.cause)
}
