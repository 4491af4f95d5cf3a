package apply

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/snconnect/snconnect/internal/wait"
)

const holdLogInterval = 30 * time.Second

// outageWatch follows how the writes to one table are faring, to notice an outage. All its messages share it.
type outageWatch struct {
	table string
	probe func(context.Context) error
	log   Logger

	// breaker holds all the table's writes while the instance is down.
	breaker                 *breaker
	denials, serverFailures [verbs]*outageDetector
	ticks                   atomic.Int64
	holdLog                 rate.Sometimes
}

// tick returns a number that orders the table's sends and failures, which a clock might give the same time.
func (h *outageWatch) tick() int64 { return h.ticks.Add(1) }

func (h *outageWatch) succeeded(write attempt) {
	h.denials[write.verb].succeeded(write.sentAt)
	h.serverFailures[write.verb].succeeded(write.sentAt)
}

func (h *outageWatch) logHold(reason error) {
	h.holdLog.Do(func() { h.log.Warnf("A write to %s is held and will be tried again: %v", h.table, reason) })
}

func (h *outageWatch) resume() {
	if h.breaker.reset() {
		h.log.Infof("Writes to %s go on", h.table)
	}
}

// outageWatches makes each table's outageWatch when it is first written to.
type outageWatches struct {
	probe     func(ctx context.Context, table string) error
	threshold int
	waits     wait.Backoff
	log       Logger

	mu     sync.Mutex
	tables map[string]*outageWatch
}

func (all *outageWatches) of(table string) *outageWatch {
	all.mu.Lock()
	defer all.mu.Unlock()
	if h := all.tables[table]; h != nil {
		return h
	}
	h := &outageWatch{
		table: table, probe: func(ctx context.Context) error { return all.probe(ctx, table) }, log: all.log,
		breaker: &breaker{waits: all.waits}, holdLog: rate.Sometimes{Interval: holdLogInterval},
	}
	for verb := range verbs {
		h.denials[verb], h.serverFailures[verb] = newDetector(all.threshold, all.waits), newDetector(all.threshold, all.waits)
	}
	all.tables[table] = h
	return h
}

func (all *outageWatches) holding() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, h := range all.tables {
		if h.breaker.isTripped() || slices.ContainsFunc(h.denials[:], func(d *outageDetector) bool { return d.breaker.isTripped() }) {
			return true
		}
	}
	return false
}
