package servicenow

import (
	"sort"
	"time"
)

// budgetPeriod is what a rate limit rule counts over.
const budgetPeriod = time.Hour

// ledger counts the requests of the last hour. Each is entered when it ends, which is no earlier than the instance saw it.
type ledger struct {
	entries             []ledgerEntry // the oldest first
	requests, throttled int
}

// ledgerEntry stands for the requests that ended in the second before until.
type ledgerEntry struct {
	until               time.Time
	requests, throttled int
}

func (l *ledger) add(now time.Time, requests, throttled int) {
	l.expire(now)
	if len(l.entries) == 0 || !now.Before(l.entries[len(l.entries)-1].until) {
		l.entries = append(l.entries, ledgerEntry{until: now.Add(time.Second)})
	}
	last := &l.entries[len(l.entries)-1]
	last.requests, last.throttled = last.requests+requests, last.throttled+throttled
	l.requests, l.throttled = l.requests+requests, l.throttled+throttled
}

func (l *ledger) expire(now time.Time) {
	for len(l.entries) > 0 && now.Sub(l.entries[0].until) >= budgetPeriod {
		l.requests, l.throttled = l.requests-l.entries[0].requests, l.throttled-l.entries[0].throttled
		l.entries = l.entries[1:]
	}
}

// since counts the requests from a time on.
func (l *ledger) since(from time.Time) (requests int) {
	first := sort.Search(len(l.entries), func(i int) bool { return l.entries[i].until.After(from) })
	for _, entry := range l.entries[first:] {
		requests += entry.requests
	}
	return requests
}
