package apply

import (
	"maps"
	"sync"
	"time"
)

// streak tells a bad record from an outage, for one kind of failure of one verb on one table. The answers look the same,
// so it goes by what happens to other records. Events are ordered by the Writer's ticks.
type streak struct {
	threshold int
	gate      *gate // paces retries during an outage

	mu sync.Mutex
	// lastSuccess is when the latest write that succeeded was sent.
	lastSuccess int64
	// failed holds when a write was sent to each record that has failed since then.
	failed map[string]int64
}

// suspicion is one message's standing in a streak.
type suspicion struct {
	streak   *streak
	failedAt int64
	since    time.Time
}

func (s *streak) succeeded(sentAt int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastSuccess = max(s.lastSuccess, sentAt)
	maps.DeleteFunc(s.failed, func(_ string, failedSend int64) bool { return failedSend < sentAt })
	if !s.reached() {
		s.gate.open()
	}
}

func (s *streak) join(record string, sentAt, failedAt int64) *suspicion {
	s.mu.Lock()
	defer s.mu.Unlock()
	if sentAt > s.lastSuccess {
		s.failed[record] = sentAt
	}
	return &suspicion{streak: s, failedAt: failedAt, since: time.Now()}
}

// leave takes out a record whose failure turned out to be something else.
func (s *streak) leave(record string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.failed, record)
	if !s.reached() {
		s.gate.open()
	}
}

func (s *streak) reached() bool { return s.threshold > 0 && len(s.failed) >= s.threshold }

func (s *streak) isOutage() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reached()
}

// singledOut reports whether a write that was sent after this message failed has succeeded. If the message then fails
// once more, the fault is its own.
func (s *suspicion) singledOut() bool {
	if s == nil {
		return false
	}
	s.streak.mu.Lock()
	defer s.streak.mu.Unlock()
	return s.streak.lastSuccess > s.failedAt
}
