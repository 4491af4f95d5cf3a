package tableapi

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/snconnect/snconnect/internal/wait"
)

const (
	maxSharedKeys = 100
	// maxSharedBytes leaves half of a URL to the filter and the field list.
	maxSharedBytes = 4000
	// answerLife bounds how long before its write a key may have been looked up.
	answerLife = 10 * time.Second
	// linger lets writes that start together share a look-up.
	linger = 2 * time.Millisecond
)

// readAhead makes one look-up serve many messages. It hears of each key when its message is planned, and the first write
// to need an answer asks for those that follow it too. So look-ups are shared even when few writes run at a time.
type readAhead struct {
	mu sync.Mutex
	// questions goes by lookupKey.String, oldest first.
	questions *lru.Cache[string, *question]
}

type question struct {
	key lookupKey
	// urgent is set while a write is about to ask it.
	urgent bool
	// lookup is the latest that carried it, or nil.
	lookup *sharedLookup
}

// sharedLookup is one request. answers is set before done is closed, and ended under the readAhead's lock.
type sharedLookup struct {
	done         chan struct{}
	answers      map[string]match
	began, ended time.Time
}

// sharedAnswer is what a sharedLookup said of one key.
type sharedAnswer struct {
	match
	// asked is when the look-up began. The answer says nothing of a record that showed later.
	asked time.Time
	// fresh is set if that was after the write needed it, so that it is as good as a look-up of the write's own.
	fresh bool
}

func (q *question) needsAsking() bool {
	return q.lookup == nil || (!q.lookup.ended.IsZero() && time.Since(q.lookup.ended) > answerLife)
}

func newReadAhead() *readAhead { return &readAhead{questions: newCache[*question]()} }

// fitsInList reports whether the key can be an item of an IN list, which has no way to escape anything.
func (k lookupKey) fitsInList() bool {
	return !slices.ContainsFunc(k, func(value string) bool {
		return strings.Contains(value, ",") || value != strings.TrimSpace(value) || checkLookupValue(value) != nil
	})
}

// expect drops any answer that the key has, since that is older than the message.
func (r *readAhead) expect(key lookupKey) {
	if key.fitsInList() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.questions.Add(key.String(), &question{key: key})
	}
}

// forget drops an answer that a write may have made untrue, even if it is still on its way.
func (r *readAhead) forget(key lookupKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.questions.Remove(key.String())
}

// find reports false if the key has to be looked up by itself.
func (r *readAhead) find(ctx context.Context, f finder, key lookupKey) (found sharedAnswer, ok bool) {
	if !key.fitsInList() {
		return sharedAnswer{}, false
	}
	needed := time.Now()
	q, lookup := r.join(key)
	if lookup == nil {
		_ = wait.Sleep(ctx, linger) // The request notices a cancellation too.
		lookup = r.ask(ctx, f, q)
	}
	select {
	case <-lookup.done:
		found.match, ok = lookup.answers[key.String()]
		found.asked, found.fresh = lookup.began, lookup.began.After(needed)
	case <-ctx.Done():
	}
	return found, ok
}

// join returns the key's question, and the look-up that answers it if there is one.
func (r *readAhead) join(key lookupKey) (*question, *sharedLookup) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q, known := r.questions.Peek(key.String())
	if !known {
		q = &question{key: key}
		r.questions.Add(key.String(), q)
	}
	if q.urgent = q.needsAsking(); q.urgent {
		return q, nil
	}
	return q, q.lookup
}

// ask makes the request, unless another write has taken the question along meanwhile.
func (r *readAhead) ask(ctx context.Context, f finder, q *question) *sharedLookup {
	lookup, keys := r.gather(q, maxSharedBytes/f.filter.Blocks())
	if keys == nil {
		return lookup
	}
	lookup.answers = f.findMany(ctx, keys)
	r.mu.Lock()
	defer r.mu.Unlock()
	lookup.ended = time.Now()
	close(lookup.done)
	return lookup
}

// gather starts a look-up of q, the other urgent questions and those that came after q, and returns their keys.
func (r *readAhead) gather(q *question, room int) (_ *sharedLookup, keys []lookupKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !q.needsAsking() {
		return q.lookup, nil
	}
	all := r.questions.Values()
	urgent := slices.DeleteFunc(slices.Clone(all), func(other *question) bool { return !other.urgent })
	lookup := &sharedLookup{done: make(chan struct{}), began: time.Now()}
	for _, next := range slices.Concat([]*question{q}, urgent, all[slices.Index(all, q)+1:]) {
		if !next.needsAsking() {
			continue
		}
		room -= len(url.QueryEscape(strings.Join(next.key, ",") + ","))
		if next != q && (room < 0 || len(keys) == maxSharedKeys) {
			break
		}
		next.lookup, next.urgent, keys = lookup, false, append(keys, next.key)
	}
	return lookup, keys
}
