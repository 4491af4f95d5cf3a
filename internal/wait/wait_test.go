package wait

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errDown = errors.New("down")

func TestBackoffDoublesUpToItsBound(t *testing.T) {
	waits := Backoff{First: time.Second, Longest: 5 * time.Second}
	for failures, seconds := range map[int]float64{1: 1, 2: 2, 3: 4, 4: 5, 1 << 30: 5} {
		require.Equal(t, seconds, waits.After(failures).Seconds())
	}

	waits.Jitter = 0.5
	seen := map[time.Duration]bool{}
	for range 100 {
		d := waits.After(2)
		require.InDelta(t, 2*time.Second, d, float64(time.Second))
		seen[d] = true
	}
	require.Greater(t, len(seen), 1)
}

func TestRetryEndsWithSuccessARefusalOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waits := Backoff{First: time.Second, Longest: time.Minute}
		var failures []Failure
		err := Retry(t.Context(), waits, func() error { return errDown }, func(f Failure) bool {
			failures = append(failures, f)
			return f.Tries < 3
		})
		require.ErrorIs(t, err, errDown)
		require.Equal(t, Failure{Err: errDown, Tries: 3, Elapsed: 3 * time.Second, Wait: 4 * time.Second}, failures[2])

		always := func(Failure) bool { return true }
		results := []error{errDown, nil}
		require.NoError(t, Retry(t.Context(), waits, func() (err error) {
			err, results = results[0], results[1:]
			return err
		}, always))

		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		require.ErrorIs(t, Retry(ctx, waits, func() error { return errDown }, always), context.DeadlineExceeded)
	})
}

func TestAWaitForALockEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lock Lock
		require.NoError(t, lock.Lock(t.Context()))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, lock.Lock(ctx), context.DeadlineExceeded)
		lock.Unlock()
		require.NoError(t, lock.Lock(t.Context()))
	})
}

func TestBroadcastWakesEveryWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var changed Broadcast
		var ready atomic.Bool
		var woken atomic.Int64
		for range 3 {
			go func() {
				if changed.Until(t.Context(), ready.Load) == nil {
					woken.Add(1)
				}
			}()
		}
		synctest.Wait()
		changed.Notify()
		synctest.Wait()
		require.Zero(t, woken.Load())

		ready.Store(true)
		changed.Notify()
		synctest.Wait()
		require.EqualValues(t, 3, woken.Load())
	})
}

func TestWakeupsAreKeptAndCountAsOne(t *testing.T) {
	wakeup := NewWakeup()
	wakeup.Raise()
	wakeup.Raise()
	require.Len(t, wakeup, 1)
}

func TestAListenerHearsAtOnceAndAtEachNotifyUntilItLeaves(t *testing.T) {
	var listeners Listeners
	heard := ""
	leave := listeners.Add(func() { heard += "a" })
	listeners.Add(func() { heard += "b" })
	listeners.Notify()
	leave()
	listeners.Notify()
	require.Equal(t, "ababb", heard)
}
