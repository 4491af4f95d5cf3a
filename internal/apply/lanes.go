package apply

import (
	"context"
	"slices"
	"sync"
)

// lanes keeps items in order by key, within a batch and across the batches in flight, so that two partitions never race
// on one key.
type lanes[T any] struct {
	mu sync.Mutex
	// last holds, for each key of an open lane, the latest such lane.
	last map[string]*lane[T]
}

// lane is the items of one batch that share a key, in order.
type lane[T any] struct {
	items []T
	keys  []string
	// after holds the lanes of earlier batches that have one of the keys.
	after []*lane[T]
	done  chan struct{}
}

func newLanes[T any]() *lanes[T] { return &lanes[T]{last: map[string]*lane[T]{}} }

// open splits a batch into lanes, longest first, and queues them behind those that are open. Each must be closed.
func (ls *lanes[T]) open(items []T, keysOf func(T) []string) []*lane[T] {
	opened := groupByKey(items, keysOf)
	slices.SortStableFunc(opened, func(a, b *lane[T]) int { return len(b.items) - len(a.items) })
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range opened {
		for _, key := range l.keys {
			if earlier := ls.last[key]; earlier != nil {
				l.after = append(l.after, earlier)
			}
			ls.last[key] = l
		}
	}
	return opened
}

// close lets later lanes go on. If l has not waited for the earlier ones, they go on only after those.
func (ls *lanes[T]) close(l *lane[T]) {
	if len(l.after) > 0 {
		go func() {
			_ = l.awaitEarlier(context.Background(), func() {})
			ls.close(l)
		}()
		return
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, key := range l.keys {
		if ls.last[key] == l {
			delete(ls.last, key)
		}
	}
	close(l.done)
}

// awaitEarlier calls beforeWait if there is a lane to wait for.
func (l *lane[T]) awaitEarlier(ctx context.Context, beforeWait func()) error {
	for ; len(l.after) > 0; l.after = l.after[1:] {
		beforeWait()
		select {
		case <-l.after[0].done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	l.after = nil
	return ctx.Err()
}

// groupByKey is a union-find, because an item with two keys ties their lanes together.
func groupByKey[T any](items []T, keysOf func(T) []string) (groups []*lane[T]) {
	parent := make([]int, len(items))
	root := func(i int) int {
		for parent[i] != i {
			parent[i] = parent[parent[i]]
			i = parent[i]
		}
		return i
	}
	firstWith := map[string]int{}
	for i, item := range items {
		parent[i] = i
		for _, key := range keysOf(item) {
			if first, ok := firstWith[key]; ok {
				parent[root(i)] = root(first)
			} else {
				firstWith[key] = i
			}
		}
	}
	byRoot := make([]*lane[T], len(items))
	for i, item := range items {
		r := root(i)
		if byRoot[r] == nil {
			byRoot[r] = &lane[T]{done: make(chan struct{})}
			groups = append(groups, byRoot[r])
		}
		byRoot[r].items = append(byRoot[r].items, item)
	}
	for key, first := range firstWith {
		l := byRoot[root(first)]
		l.keys = append(l.keys, key)
	}
	return groups
}
