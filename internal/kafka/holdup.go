package kafka

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// ErrHeldUp marks a topic that can be read, but whose records the output does not take.
var ErrHeldUp = errors.New("is held up")

// ErrProcessing marks a cause given to Batch.Retry as a processor's failure, for which the destination is not to blame.
var ErrProcessing = errors.New("a processor fails")

// outputFault makes an error an ErrHeldUp, without changing its words.
type outputFault struct{ error }

func (f outputFault) Unwrap() []error { return []error{f.error, ErrHeldUp} }

// refusal is why the pipeline handed a batch back. Any output can be its author, so it may quote the record.
type refusal struct {
	offset int64
	cause  error
}

func (r *refusal) Error() string { return "the output refuses them: " + r.cause.Error() }
func (r *refusal) Unwrap() error { return r.cause }

var ownAddress = regexp.MustCompile(`(tcp )\S+:\d+->`)

// Public words a topic's error without quoting a record or its key. It leaves out a connection's own port too, so that topics
// in the same trouble have the same words.
func Public(err error) string { return ownAddress.ReplaceAllString(withoutRecord(err), "$1") }

func withoutRecord(err error) string {
	refused, found := errors.AsType[*refusal](err)
	if !found {
		return err.Error()
	}
	what, reason := "the output refuses", "the log has the reason"
	if rejected, ours := errors.AsType[*rejection](refused); ours {
		reason = rejected.words("")
	} else if errors.Is(refused, ErrProcessing) {
		what, reason = "a processor fails on", reason+" (mend the processor, or add a catch that deals with such records)"
	}
	return strings.Replace(err.Error(), refused.Error(), fmt.Sprintf("%s offset %d: %s", what, refused.offset, reason), 1)
}

// holdup says why the output does not take p's batch, as far as it has said. One that is over in a moment does not count.
func (p *partition) holdup() error {
	switch {
	case !p.owned || time.Since(p.movedAt) < diagnoseAfter:
		return nil
	case p.refusal != nil:
		return p.refusal
	case p.inFlight():
		return p.loan.holdup()
	}
	return nil
}

// holdup names the lowest partition, so that the words stay the same from one look to the next.
func (t *Topic) holdup() (err error) {
	lowest := int32(-1)
	for id, p := range t.partitions {
		if cause := p.holdup(); cause != nil && (err == nil || id < lowest) {
			lowest, err = id, fmt.Errorf("topic %s partition %d %w: %w", t.Name, id, ErrHeldUp, cause)
		}
	}
	return err
}
