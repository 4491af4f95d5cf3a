package apply

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/snconnect/snconnect/internal/wait"
)

// permit is a lane's right to make requests, which it gives up whenever it waits. It keeps it from one message to the
// next, so that a long lane does not queue behind the whole batch each time.
type permit struct {
	pool *semaphore.Weighted
	held bool
}

func (p *permit) take(ctx context.Context) error {
	if !p.held {
		if err := p.pool.Acquire(ctx, 1); err != nil {
			return err
		}
		p.held = true
	}
	return ctx.Err()
}

func (p *permit) release() {
	if p.held {
		p.held = false
		p.pool.Release(1)
	}
}

func (p *permit) sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	p.release()
	if err := wait.Sleep(ctx, d); err != nil {
		return err
	}
	return p.take(ctx)
}

// pass returns, with the permit held, once the breaker lets the lane through. trial is set if it is still tripped.
func (p *permit) pass(ctx context.Context, b *breaker) (trial bool, err error) {
	for {
		if err := p.take(ctx); err != nil || trial || !b.isTripped() {
			return trial, err
		}
		p.release()
		if trial, err = b.await(ctx); err != nil {
			return false, err
		}
	}
}
