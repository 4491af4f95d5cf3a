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

// health is how the writes to one table are faring. All its messages share it.
type health struct {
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
func (h *health) tick() int64 { return h.ticks.Add(1) }

func (h *health) succeeded(write attempt) {
	h.denials[write.verb].succeeded(write.sentAt)
	h.serverFailures[write.verb].succeeded(write.sentAt)
}

func (h *health) logHold(reason error) {
	h.holdLog.Do(func() { h.log.Warnf("A write to %s is held and will be tried again: %v", h.table, reason) })
}

func (h *health) resume() {
	if h.breaker.reset() {
		h.log.Infof("Writes to %s go on", h.table)
	}
}

// healthByTable makes each table's health when it is first written to.
type healthByTable struct {
	probe     func(ctx context.Context, table string) error
	threshold int
	waits     wait.Backoff
	log       Logger

	mu     sync.Mutex
	tables map[string]*health
}

func (all *healthByTable) of(table string) *health {
	all.mu.Lock()
	defer all.mu.Unlock()
	if h := all.tables[table]; h != nil {
		return h
	}
	h := &health{
		table: table, probe: func(ctx context.Context) error { return all.probe(ctx, table) }, log: all.log,
		breaker: &breaker{waits: all.waits}, holdLog: rate.Sometimes{Interval: holdLogInterval},
	}
	for verb := range verbs {
		h.denials[verb], h.serverFailures[verb] = newDetector(all.threshold, all.waits), newDetector(all.threshold, all.waits)
	}
	all.tables[table] = h
	return h
}

func (all *healthByTable) holding() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, h := range all.tables {
		if h.breaker.isTripped() || slices.ContainsFunc(h.denials[:], func(d *outageDetector) bool { return d.breaker.isTripped() }) {
			return true
		}
	}
	return false
}
