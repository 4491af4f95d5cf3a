package importapi

import (
	"maps"
	"slices"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
)

const (
	// stampMargin is how much older than a request a row can be and still seem to be its work. Stamps are in whole seconds, and
	// our idea of the instance's clock lags.
	stampMargin = 5 * time.Second
	// exampleLife is far less than the week for which staging rows are kept by default.
	exampleLife = time.Hour
	maxColumns  = 1000
)

// recentRows remembers what this process has staged, so that a search does not take an earlier row for the one that it seeks.
type recentRows struct {
	mu    sync.Mutex
	twins *lru.Cache[string, twins] // by content
	// columns are those that any message has filled.
	columns map[string]bool
	// older and newer are rows that are known to be there. older is at least stampMargin the older, unless it is the first.
	older, newer example
}

// twins is a run of equal rows, each sent soon after the one before it ended.
type twins struct {
	since, ended time.Time
	staged       int
	// unsure is set if more than those may have been staged.
	unsure bool
}

func (t twins) any() bool { return t.staged > 0 || t.unsure }

// example is a row that a search must be able to find.
type example struct {
	row         row
	sent, ended time.Time
}

func newRecentRows() *recentRows {
	cache, _ := lru.New[string, twins](40_000) // It fails only for a size below 1.
	return &recentRows{twins: cache, columns: map[string]bool{}}
}

// twinsBefore returns the run that a row sent at the given time continues, or starts.
func (r *recentRows) twinsBefore(content string, sent time.Time) twins {
	if run, ok := r.twins.Peek(content); ok && sent.Sub(run.ended) < stampMargin {
		return run
	}
	return twins{since: sent}
}

func (r *recentRows) noteStaged(content string, staged row, sent time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	run := r.twinsBefore(content, sent)
	run.staged, run.ended = run.staged+1, time.Now()
	r.twins.Add(content, run)
	if time.Since(r.newer.ended) >= stampMargin {
		r.older, r.newer = r.newer, example{staged, sent, time.Now()}
	}
}

func (r *recentRows) noteUnsure(content string, sent time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	run, ok := r.twins.Peek(content)
	if !ok {
		run.since = sent
	}
	run.unsure, run.ended = true, time.Now()
	r.twins.Add(content, run)
}

// example returns a recent row that has had time to show.
func (r *recentRows) example(hasShown func(ended time.Time) bool) (_ example, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range []example{r.newer, r.older} {
		if time.Since(e.ended) < exampleLife && hasShown(e.ended) {
			return e, true
		}
	}
	return example{}, false
}

func (r *recentRows) noteColumns(sent row) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range sent.fields {
		if len(r.columns) < maxColumns {
			r.columns[f.Name] = true
		}
	}
}

func (r *recentRows) filledColumns() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Sorted(maps.Keys(r.columns))
}
