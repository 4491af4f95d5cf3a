package boltcache

import (
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"
	"go.etcd.io/bbolt"
)

// groupWriter lets the writes that arrive during one sync to disk share the next, so that a thousand tables do not queue
// for one each. Unlike bbolt's Batch, it never delays a write that comes alone.
type groupWriter struct {
	// writing is held by the first member of a group, who writes for all.
	writing sync.Mutex

	mu   sync.Mutex
	next *writeGroup
}

type writeGroup struct {
	items []service.CacheItem
	done  chan struct{}
	err   error
}

// write returns once the items are on the disk.
func (w *groupWriter) write(db *bbolt.DB, items []service.CacheItem) error {
	group, isFirst := w.join(items)
	if !isFirst {
		<-group.done
		return group.err
	}
	w.writing.Lock()
	defer w.writing.Unlock()
	defer close(group.done)
	w.mu.Lock()
	w.next = nil
	w.mu.Unlock()
	group.err = db.Update(func(tx *bbolt.Tx) error {
		for _, item := range group.items {
			if err := put(tx.Bucket(itemsBucket), item.Key, item.Value, item.TTL); err != nil {
				return err
			}
		}
		return nil
	})
	return group.err
}

func (w *groupWriter) join(items []service.CacheItem) (group *writeGroup, isFirst bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if isFirst = w.next == nil; isFirst {
		w.next = &writeGroup{done: make(chan struct{})}
	}
	w.next.items = append(w.next.items, items...)
	return w.next, isFirst
}
