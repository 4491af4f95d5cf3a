package redpandacache

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/snconnect/snconnect/internal/wait"
)

// staleAfter is how long an unread replica is trusted. Compaction drops a tombstone after delete.retention.ms
// (a day by default), and a replica that slept through that would keep the deleted item.
const staleAfter = time.Hour

// replica is the topic's latest value per key, brought up to date by each read.
type replica struct {
	topic   *topic
	located atomic.Bool   // if not, the leader must be looked up before the next request
	fetches atomic.Uint64 // fetches begun

	turn      wait.Lock // guards the rest
	leader    leadership
	items     map[string][]byte // nil: load again from the start
	next      int64             // items covers the offsets below this
	end       int64             // the highest end of the log that the leader has reported
	endFetch  uint64            // the fetch that last confirmed end
	fetchedAt time.Time
}

// lookUp makes at most one fetch. It is done once the replica has reached an end of the log that was learnt after the
// read began, which was when fetchesBefore had begun. Reads that wait together therefore share a fetch.
// The value of an absent key is nil.
func (r *replica) lookUp(ctx context.Context, key string, fetchesBefore uint64) (value []byte, done bool, err error) {
	if err := r.turn.Lock(ctx); err != nil {
		return nil, false, err
	}
	defer r.turn.Unlock()

	current := func() bool { return r.items != nil && r.endFetch > fetchesBefore && r.next >= r.end }
	if !current() {
		if err := r.advance(ctx); err != nil {
			r.located.Store(false)
			return nil, false, err
		}
	}
	return bytes.Clone(r.items[key]), current(), nil
}

func (r *replica) ensureLocated(ctx context.Context) error {
	if r.located.Load() {
		return nil
	}
	if err := r.turn.Lock(ctx); err != nil {
		return err
	}
	defer r.turn.Unlock()
	return r.locate(ctx)
}

func (r *replica) locate(ctx context.Context) error {
	if r.located.Load() {
		return nil
	}
	leader, err := r.topic.findLeader(ctx)
	if err != nil {
		return err
	}
	if leader != r.leader || r.items == nil {
		if err := r.topic.checkRetention(ctx); err != nil {
			return err
		}
		if leader.topicID != r.leader.topicID {
			// The producer would go on writing to the deleted topic of the same name.
			r.topic.client.PurgeTopicsFromProducing(r.topic.name)
		}
		// An unclean election may have rewritten offsets that we have read.
		r.leader, r.items = leader, nil
	}
	r.located.Store(true)
	return nil
}

func (r *replica) advance(ctx context.Context) error {
	if err := r.locate(ctx); err != nil {
		return err
	}
	if r.items == nil || time.Since(r.fetchedAt) > staleAfter {
		if err := r.rewind(ctx); err != nil {
			return err
		}
	}
	number := r.fetches.Add(1)
	fetched, next, err := r.topic.fetch(ctx, r.leader, r.next)
	if errors.Is(err, kerr.OffsetOutOfRange) {
		r.items = nil
	}
	if err != nil {
		return err
	}
	for _, record := range fetched.Records {
		if record.Value == nil {
			delete(r.items, string(record.Key))
		} else {
			// A copy, or each item would pin the whole fetch.
			r.items[string(record.Key)] = bytes.Clone(record.Value)
		}
	}
	r.end = max(r.end, fetched.HighWatermark)
	if next == r.next && next < r.end {
		return fmt.Errorf("the broker sent nothing from offset %d although the log ends at %d", next, r.end)
	}
	r.next, r.endFetch, r.fetchedAt = next, number, time.Now()
	return nil
}

func (r *replica) rewind(ctx context.Context) error {
	start, err := r.topic.listOffset(ctx, r.leader, earliestOffset)
	if err != nil {
		return err
	}
	// A new leader's fetches can report an end short of acknowledged writes; this request fails until it knows better.
	end, err := r.topic.listOffset(ctx, r.leader, latestOffset)
	if err != nil {
		return err
	}
	r.items, r.next, r.end, r.endFetch, r.fetchedAt = map[string][]byte{}, start, end, 0, time.Now()
	return nil
}
