package kafka

import (
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var errThrottled = errors.New("the brokers are slowing this client down to its quota: write less, or have the quota raised")

// quota notices that brokers throttle a client, as Hermes may at 2 MB/s. Writes are then slow, and nothing is wrong.
type quota struct {
	mu    sync.Mutex
	until time.Time
}

// OnBrokerThrottle makes it a kgo.HookBrokerThrottle.
func (q *quota) OnBrokerThrottle(_ kgo.BrokerMetadata, pause time.Duration, _ bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// The writes that waited out the pause have yet to be sent.
	if until := time.Now().Add(pause + SlowWrite); until.After(q.until) {
		q.until = until
	}
}

// problem is errThrottled or nil.
func (q *quota) problem() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if time.Now().Before(q.until) {
		return errThrottled
	}
	return nil
}
