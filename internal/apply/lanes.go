package apply

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/snconnect/snconnect/internal/wait"
)

// lane is the jobs of one batch that share a key, in order.
type lane struct {
	jobs []*job
	keys []string
	// after holds the lanes of earlier batches that have one of the keys.
	after []*lane
	done  chan struct{}

	// A lane holds a permit while it makes requests, and none while it waits. It keeps it from one job to the next, so
	// that a long lane does not queue behind the whole batch each time.
	permits *semaphore.Weighted
	holding bool
}

// groupByKey returns the lanes, longest first. A job with both an id and a business key ties those two together.
func groupByKey(jobs []*job) []*lane {
	parent := make([]int, len(jobs))
	root := func(i int) int {
		for parent[i] != i {
			parent[i] = parent[parent[i]]
			i = parent[i]
		}
		return i
	}
	owners := map[string]int{}
	for i, j := range jobs {
		parent[i] = i
		for _, key := range j.keys() {
			if owner, ok := owners[key]; ok {
				parent[root(i)] = root(owner)
			} else {
				owners[key] = i
			}
		}
	}
	var lanes []*lane
	byRoot := map[int]*lane{}
	for i, j := range jobs {
		if byRoot[root(i)] == nil {
			byRoot[root(i)] = &lane{done: make(chan struct{})}
			lanes = append(lanes, byRoot[root(i)])
		}
		j.lane = byRoot[root(i)]
		j.lane.jobs = append(j.lane.jobs, j)
	}
	for key, owner := range owners {
		jobs[owner].lane.keys = append(jobs[owner].lane.keys, key)
	}
	slices.SortStableFunc(lanes, func(a, b *lane) int { return len(b.jobs) - len(a.jobs) })
	return lanes
}

// enqueue puts lanes behind those of other batches in flight, so that two partitions never race on one key.
func (w *Writer) enqueue(lanes []*lane) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, l := range lanes {
		l.permits = w.permits
		for _, key := range l.keys {
			if earlier := w.lastLane[key]; earlier != nil {
				l.after = append(l.after, earlier)
			}
			w.lastLane[key] = l
		}
	}
}

func (w *Writer) dequeue(l *lane) {
	l.rest()
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, key := range l.keys {
		if w.lastLane[key] == l {
			delete(w.lastLane, key)
		}
	}
	l.after = nil
	close(l.done)
}

func (l *lane) awaitEarlier(ctx context.Context) error {
	for _, earlier := range l.after {
		l.rest()
		select {
		case <-earlier.done:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func (l *lane) take(ctx context.Context) error {
	if !l.holding {
		if err := l.permits.Acquire(ctx, 1); err != nil {
			return err
		}
		l.holding = true
	}
	return ctx.Err()
}

func (l *lane) rest() {
	if l.holding {
		l.holding = false
		l.permits.Release(1)
	}
}

func (l *lane) sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	l.rest()
	if err := wait.Sleep(ctx, d); err != nil {
		return err
	}
	return l.take(ctx)
}

// pass gets the lane through a gate, with a permit. trial is set when the gate is still closed.
func (l *lane) pass(ctx context.Context, g *gate) (trial bool, err error) {
	for {
		if err := l.take(ctx); err != nil || trial || !g.closed() {
			return trial, err
		}
		l.rest()
		if trial, err = g.wait(ctx); err != nil {
			return false, err
		}
	}
}
