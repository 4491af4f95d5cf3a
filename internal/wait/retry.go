package wait

import (
	"context"
	"math/rand/v2"
	"time"
)

// Backoff is a run of waits that double from First up to Longest.
type Backoff struct {
	First, Longest time.Duration
	// Jitter is the share, from 0 to 1, by which each wait varies either way.
	Jitter float64
}

// After returns the wait that follows so many failures in a row, counted from 1.
func (b Backoff) After(failures int) time.Duration {
	d := b.First
	for n := 1; n < failures && d > 0 && d < b.Longest; n++ {
		d = min(2*d, b.Longest)
	}
	return d + time.Duration(b.Jitter*float64(d)*(2*rand.Float64()-1))
}

// Failure is a try that failed.
type Failure struct {
	Err error
	// Tries includes this one.
	Tries int
	// Elapsed is the time since the first try began, and Wait the time until the next would.
	Elapsed, Wait time.Duration
}

// Retry repeats try until it works, again returns false, or ctx ends. It returns the last try's error, or ctx's if that
// ends between two tries.
func Retry(ctx context.Context, waits Backoff, try func() error, again func(Failure) bool) error {
	began := time.Now()
	for tries := 1; ; tries++ {
		err := try()
		if err == nil || ctx.Err() != nil {
			return err
		}
		failure := Failure{Err: err, Tries: tries, Elapsed: time.Since(began), Wait: waits.After(tries)}
		if !again(failure) {
			return err
		}
		if err := Sleep(ctx, failure.Wait); err != nil {
			return err
		}
	}
}
