package health

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Cause is what a table is waiting for. The values are those of a metric's label.
type Cause string

// The causes.
const (
	OnSlot   Cause = "slot"
	OnBudget Cause = "budget"
	OnAnswer Cause = "answer"
	OnRetry  Cause = "retry"
	OnMemory Cause = "memory"
	OnOutput Cause = "output"
	OnPace   Cause = "pace"
	// OnDictionary covers all that the catalog reads, also while another table is the one that asks.
	OnDictionary Cause = "dictionary"
)

// Causes lists them all.
var Causes = []Cause{OnSlot, OnBudget, OnAnswer, OnRetry, OnMemory, OnOutput, OnPace, OnDictionary}

// explanations is without the causes that are reported as they arise.
var explanations = map[Cause]string{
	OnSlot:       "a request slot; the instance has asked for a pause, or other requests fill max_concurrent_requests",
	OnBudget:     "the budget; raise requests_per_hour, or give the table priority: high",
	OnAnswer:     "the instance to answer; check its load, and that the cursor field has an index",
	OnMemory:     "room for a page; other pages are on their way, or are waiting for the output or the budget",
	OnOutput:     "the output to acknowledge earlier rows; look for its errors",
	OnDictionary: "the dictionary; check the instance's load, and raise any requests_per_hour",
}

const (
	// longWait is worth a line in the log, and repeatAfter spaces the lines for one cause.
	longWait    = 30 * time.Second
	repeatAfter = 5 * time.Minute
)

// Wait is something that a table has been waiting for. The zero value is nothing.
type Wait struct {
	On    Cause
	Since time.Time
}

// Overdue words a wait that has lasted long enough to be a problem, and returns "" for any other.
func (w Wait) Overdue() string {
	if explanations[w.On] == "" || time.Since(w.Since) < longWait {
		return ""
	}
	return "waiting for " + explanations[w.On]
}

type waits struct {
	mu         sync.Mutex
	current    []*Wait // the oldest first
	reportedAt map[Cause]time.Time
}

// Waiting shows a wait until the function that it returns is first called.
func (m *Monitor) Waiting(on Cause) (over func()) {
	w, this := &m.waits, &Wait{On: on, Since: time.Now()}
	alarm := time.AfterFunc(longWait, func() {
		if explanations[on] != "" && w.isDue(on) {
			m.Reportf(Retrying, "has been waiting for %v for %s", longWait, explanations[on])
		}
	})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.current = append(w.current, this)
	return func() {
		alarm.Stop()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.current = slices.DeleteFunc(w.current, func(other *Wait) bool { return other == this })
	}
}

// RetryDictionary is Retry for what reads the catalog, whose requests do not show their own waits.
func (m *Monitor) RetryDictionary(ctx context.Context, try func() error) error {
	return m.Retry(ctx, func() error {
		defer m.Waiting(OnDictionary)()
		return try()
	})
}

// LongestWait returns the oldest wait that is not over.
func (m *Monitor) LongestWait() Wait {
	m.waits.mu.Lock()
	defer m.waits.mu.Unlock()
	if len(m.waits.current) == 0 {
		return Wait{}
	}
	return *m.waits.current[0]
}

func (w *waits) isDue(on Cause) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if at, reported := w.reportedAt[on]; reported && time.Since(at) < repeatAfter {
		return false
	}
	if w.reportedAt == nil {
		w.reportedAt = map[Cause]time.Time{}
	}
	w.reportedAt[on] = time.Now()
	return true
}
