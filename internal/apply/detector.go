package apply

import (
	"maps"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/wait"
)

// outageDetector tells a bad record from an outage, for one kind of failure of one verb on one table. The answers look
// the same, so it counts the records that have failed since the last success. Its times are the table's ticks.
type outageDetector struct {
	threshold int
	breaker   *breaker // paces the failed records alone, so that fresh ones can disprove the outage

	mu sync.Mutex
	// lastSuccess is when the latest write that succeeded was sent.
	lastSuccess int64
	// failed holds when a write was sent to each record that has failed since then.
	failed map[string]int64
}

func newDetector(threshold int, waits wait.Backoff) *outageDetector {
	return &outageDetector{threshold: threshold, breaker: &breaker{waits: waits}, failed: map[string]int64{}}
}

func (d *outageDetector) succeeded(sentAt int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastSuccess = max(d.lastSuccess, sentAt)
	maps.DeleteFunc(d.failed, func(_ string, failedSend int64) bool { return failedSend < sentAt })
	if !d.reached() {
		d.breaker.reset()
	}
}

func (d *outageDetector) add(record string, sentAt, failedAt int64) *suspect {
	d.mu.Lock()
	defer d.mu.Unlock()
	if sentAt > d.lastSuccess {
		d.failed[record] = sentAt
	}
	return &suspect{detector: d, failedAt: failedAt, since: time.Now()}
}

// remove takes out a record whose failure turned out to be something else.
func (d *outageDetector) remove(record string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.failed, record)
	if !d.reached() {
		d.breaker.reset()
	}
}

// forget takes out a record that has gone to another owner, unless it has failed again since the given time.
func (d *outageDetector) forget(record string, failedAt int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failed[record] < failedAt {
		delete(d.failed, record)
	}
	if !d.reached() {
		d.breaker.reset()
	}
}

func (d *outageDetector) reached() bool { return d.threshold > 0 && len(d.failed) >= d.threshold }

func (d *outageDetector) isOutage() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.reached()
}

// suspect is a message that has failed, and may or may not be at fault.
type suspect struct {
	detector *outageDetector
	failedAt int64
	// since is the start of its grace period.
	since time.Time
	// singledOut is set when a write that was sent after this message failed had succeeded by the last refresh. If the
	// message then fails once more, the fault is its own.
	singledOut bool
}

// refresh may be called on nil.
func (s *suspect) refresh() {
	if s != nil {
		s.detector.mu.Lock()
		defer s.detector.mu.Unlock()
		s.singledOut = s.detector.lastSuccess > s.failedAt
	}
}
