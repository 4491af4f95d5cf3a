package apply

import "sync"

// maxWarnings bounds the memory and the log, since messages choose some topics.
const maxWarnings = 200

// Warnings logs each topic once. It is safe for concurrent use.
type Warnings struct {
	log   Logger
	mu    sync.Mutex
	given map[string]bool
}

// NewWarnings returns one that has given none.
func NewWarnings(log Logger) *Warnings { return &Warnings{log: log, given: map[string]bool{}} }

// Once warns unless the topic has come up before.
func (w *Warnings) Once(topic, format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.given[topic] && len(w.given) < maxWarnings {
		w.given[topic] = true
		w.log.Warnf(format, args...)
	}
}
