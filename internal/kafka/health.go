package kafka

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
)

// notifier tells the log and the consumer's reader of problems.
type notifier struct {
	cluster string
	log     Logger
	wake    wait.Wakeup
}

// note stores a problem, or nil, and logs it when it begins. The caller holds the lock that guards slot.
func (n *notifier) note(slot *error, err error) {
	if *slot == nil && err != nil {
		n.log.Warnf("%s: %v", n.cluster, err)
	}
	*slot = err
	n.wake.Raise()
}

// health is how a consumer stands with its cluster and its group, whatever the topic.
type health struct {
	news       *notifier
	group      string
	stallAfter time.Duration

	mu        sync.Mutex
	probed    bool      // a probe has ended
	reached   bool      // a probe has succeeded
	member    bool      // the current client has joined the group
	outsideAt time.Time // since when it has had topics to read without being a member; else zero
	reachErr  error
	groupErr  error
	commitErr error
	failure   error // has stopped the consumer for good
}

func (h *health) probeEnded(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err == nil && h.reachErr != nil {
		h.news.log.Infof("%s is reachable again", h.news.cluster)
	}
	h.probed, h.reached = true, h.reached || err == nil
	h.news.note(&h.reachErr, err)
}

// subscribed starts the wait to join the group.
func (h *health) subscribed() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.group != "" && !h.member && h.outsideAt.IsZero() {
		h.outsideAt = time.Now()
	}
}

func (h *health) joined() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.member, h.outsideAt = true, time.Time{}
}

func (h *health) left() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.member = false
}

// groupAnswered takes nil once the partitions have their offsets. A join proves less: it may be fetching those that fails.
func (h *health) groupAnswered(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.news.note(&h.groupErr, err)
}

func (h *health) commitEnded(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil || h.commitErr != nil {
		h.news.note(&h.commitErr, err)
	}
}

// fail stops the consumer for good. The first cause is kept.
func (h *health) fail(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = cmp.Or(h.failure, fmt.Errorf("%s: %w", h.news.cluster, err))
	h.news.wake.Raise()
}

func (h *health) failed() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.failure
}

// problem says why no topic of the cluster can be read, or returns nil.
func (h *health) problem() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.probed {
		return ErrConnecting
	}
	return cmp.Or(h.reachErr, h.groupErr)
}

func (h *health) commitProblem() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.commitErr
}

func (h *health) refused() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return !h.reached && IsLoginFailure(h.reachErr)
}

// joining keeps a consumer that has yet to get into its group, and so has no partitions and no lag, from looking idle.
func (h *health) joining() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch waited := time.Since(h.outsideAt); {
	case h.outsideAt.IsZero():
		return nil
	case waited < h.stallAfter:
		return ErrConnecting
	default:
		return fmt.Errorf("joining consumer group %s %w: it has not let this process in for %s; "+
			"check its coordinator and its other members", h.group, ErrStalled, waited.Round(time.Second))
	}
}
