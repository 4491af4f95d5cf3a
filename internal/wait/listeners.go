package wait

import (
	"slices"
	"sync"
)

// Listeners is a Broadcast for those who are too many to wait in a goroutine each. The zero value is ready to use.
type Listeners struct {
	mu  sync.Mutex
	all []*func()
}

// Add calls hear now and at each Notify, one call at a time, and never after leave has returned. hear must not block,
// or use the Listeners.
func (l *Listeners) Add(hear func()) (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, &hear)
	hear()
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.all = slices.DeleteFunc(l.all, func(other *func()) bool { return other == &hear })
	}
}

// Notify calls each listener, in the order in which they were added.
func (l *Listeners) Notify() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, hear := range l.all {
		(*hear)()
	}
}
