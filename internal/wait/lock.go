package wait

import (
	"context"
	"sync"
)

// Lock is a mutex for work that takes long, such as a request: a wait for it ends with its context. The zero value is
// unlocked.
type Lock struct {
	once sync.Once
	held chan struct{}
}

// Lock waits for the lock. After an error it is not held.
func (l *Lock) Lock(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	l.once.Do(func() { l.held = make(chan struct{}, 1) })
	return Send(ctx, l.held, struct{}{})
}

// Unlock lets the next waiter in.
func (l *Lock) Unlock() { <-l.held }
