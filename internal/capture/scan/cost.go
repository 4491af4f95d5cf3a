package scan

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// countRecord remembers which counts the instance has cancelled, since each such try can cost it a minute.
type countRecord struct {
	mu sync.Mutex
	// longFailed is for the rest of a long read, and failedUntil for reads by time that begin before that stamp.
	longFailed  bool
	failedUntil *servicenow.Stamp
}

func (c *countRecord) observe(r Read, answer servicenow.Page) {
	if !answer.CountFailed {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.Long {
		c.longFailed = true
	} else if r.ByTime {
		c.failedUntil = &r.Until.Stamp
	}
}

// mayBeCheap reports whether to ask for a count that only might save a request.
func (c *countRecord) mayBeCheap(r Read) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !r.ByTime || c.failedUntil == nil || r.After.Stamp >= *c.failedUntil
}

// likelyFails reports whether to narrow a read before counting it.
func (c *countRecord) likelyFails(r Read) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return r.Long && c.longFailed
}

const (
	// SlowPoll is the time for an empty answer from which the instance is taken to be scanning the table.
	SlowPoll = 500 * time.Millisecond
	// pollShare is the inverse of the share of time that such a table is polled.
	pollShare = 5
)

// pace works out what polling costs the instance apart from the rows that it serves.
type pace struct {
	mu sync.Mutex
	// empties are the times of the last polls that found next to nothing. The least counts, so that a hiccup does not.
	empties [3]time.Duration
	// queries are the times of those made since take was last called.
	queries []time.Duration
}

// maxQueriesWeighed is about the most that a poll makes when it has no backlog.
const maxQueriesWeighed = 12

func (p *pace) observe(ctx context.Context, took time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if servicenow.PriorityOf(ctx) != servicenow.PrioritySnapshot && len(p.queries) < maxQueriesWeighed {
		p.queries = append(p.queries, took)
	}
}

// observeRead leaves out look-ups and the later pages of a backlog, which have to be read whatever they cost.
func (p *pace) observeRead(ctx context.Context, r Read, answer servicenow.Page) {
	isEmpty := len(answer.Rows) <= firstPageRows && !answer.Filled
	if !r.ByTime || r.byID || servicenow.PriorityOf(ctx) == servicenow.PrioritySnapshot || (r.After.ID != "" && !isEmpty) {
		return
	}
	p.observe(ctx, answer.Took)
	if isEmpty {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.empties = [3]time.Duration{answer.Took, p.empties[0], p.empties[1]}
	}
}

// take returns what the queries since the last call cost. What one took beyond an empty poll went on its rows.
func (p *pace) take() (cost time.Duration, slow bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	empty := slices.Min(p.empties[:])
	for _, took := range p.queries {
		cost += min(took, empty)
	}
	p.queries = p.queries[:0]
	return cost, empty >= SlowPoll
}

// Spacing returns the least time from the start of the poll that has just ended to the start of the next. It is zero
// unless polls are slow.
func (s *Source) Spacing() time.Duration {
	cost, slow := s.pace.take()
	if !slow {
		return 0
	}
	s.monitor.WarnOnce("polls are slow even when nothing has changed, so they are spaced out to take a fifth of the time; "+
		"add an index on %s to %s", s.table.CursorField, s.table.Name)
	return pollShare * cost
}
