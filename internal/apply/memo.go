package apply

import "sync"

const memoGeneration = 20_000

// memo remembers at least the memoGeneration latest entries, and at most twice as many. The zero value is ready.
type memo[V any] struct {
	mu         sync.Mutex
	young, old map[string]V
}

func (m *memo[V]) get(key string) (V, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if value, ok := m.young[key]; ok {
		return value, true
	}
	value, ok := m.old[key]
	return value, ok
}

func (m *memo[V]) put(key string, value V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.young == nil || len(m.young) >= memoGeneration {
		m.young, m.old = map[string]V{}, m.young
	}
	m.young[key] = value
}

func (m *memo[V]) forget(key string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.young, key)
	delete(m.old, key)
}
