package servicenow

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

// peak makes the given number of reads at once, and returns how many the instance had in hand together.
func peak(t *testing.T, in *fake.Instance, reads int, clients ...*Client) int {
	in.ResetJournal()
	next := make(chan *Client, reads)
	for i := range reads {
		next <- clients[i%len(clients)]
	}
	together(reads, func() { assert.NoError(t, read(t.Context(), <-next)) })
	return in.Stats().MaxConcurrency
}

func TestLimitHalvesOnThrottlingAndRecovers(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		setLatency(in, time.Second)
		client := connect(t, in, Config{})
		require.Equal(t, 8, peak(t, in, 30, client))

		in.SetFaults(fake.Next(8, fake.Fault{Kind: fake.QueueFull}))
		together(8, func() { assert.Equal(t, KindThrottled, KindOf(read(t.Context(), client))) })
		assert.Equal(t, 4, peak(t, in, 9, client), "refusals of requests in flight together count once")

		for range 5 {
			in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.QueueFull}))
			require.Error(t, read(t.Context(), client))
			time.Sleep(time.Millisecond)
		}
		assert.Equal(t, 1, peak(t, in, 9, client))
		peak(t, in, 7*successesPerSlot, client)
		assert.Equal(t, 8, peak(t, in, 100, client))
	})
}

func TestClientsOfOneInstanceShareTheSmallestLimit(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		setLatency(in, time.Second)
		shared := &Registry{}
		wide := connect(t, in, Config{Registry: shared, MaxConcurrent: 6})
		narrow := connect(t, in, Config{Registry: shared, MaxConcurrent: 2, Auth: oauthLogin(GrantPassword)})
		elsewhere, _ := ParseURL("other.service-now.invalid")
		connect(t, in, Config{Registry: shared, MaxConcurrent: 1, URL: elsewhere, Transport: in.Transport()})
		assert.Equal(t, 2, peak(t, in, 20, wide, narrow))

		in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.RateLimited, RetryAfter: time.Minute}))
		require.Error(t, read(t.Context(), narrow))
		assert.Equal(t, time.Minute, time.Until(wide.PausedUntil()))

		narrow.Close()
		narrow.Close()
		assert.Equal(t, 6, peak(t, in, 40, wide))
	})
}

func TestAnHourLongRetryAfterHoldsEveryCaller(t *testing.T) {
	forEachLogin(t, "basic client_credentials", func(t *testing.T, in *fake.Instance, auth Auth) {
		setLatency(in, 100*time.Millisecond)
		in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.RateLimited, RetryAfter: time.Hour}))
		observed := &recorder{}
		client := connect(t, in, Config{Auth: auth, Observer: observed})
		together(callers, func() {
			_, err := client.List(t.Context(), oneUser)
			assert.NoError(t, err)
		})
		requests := in.Requests()
		assert.Equal(t, time.Hour+100*time.Millisecond, requests[1].Time.Sub(requests[0].Time))
		assert.Equal(t, time.Hour, observed.throttled)
	})
}

func TestRetryAfterIsReadInEachForm(t *testing.T) {
	const date = "Mon, 01 Jan 1990 00:00:00 GMT"
	for value, want := range map[string]time.Duration{
		"120": 2 * time.Minute, " 1.5 ": 1500 * time.Millisecond, "Mon, 01 Jan 1990 00:10:00 GMT": 10 * time.Minute,
		"1e30": 365 * 24 * time.Hour, "-5": 0, "soon": 0, "NaN": 0,
	} {
		virtually(t, value, func(t *testing.T, in *fake.Instance) {
			for _, status := range []int{http.StatusTooManyRequests, http.StatusServiceUnavailable} {
				client := connect(t, in, Config{Transport: answering(status, "", "Retry-After", value, "Date", date)})
				require.Error(t, read(t.Context(), client))
				assert.Equal(t, want, max(0, time.Until(client.PausedUntil())))
			}
		})
	}
}

func TestCancelledWaitGivesUpItsPlace(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		setLatency(in, time.Second)
		client := connect(t, in, Config{MaxConcurrent: 2})
		in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.RateLimited, RetryAfter: time.Hour}))
		require.Error(t, read(t.Context(), client))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		together(callers, func() { assert.Equal(t, context.DeadlineExceeded, read(ctx, client)) })
		assert.Equal(t, 2, peak(t, in, 30, client))
	})
}

func TestRetriesAreBounded(t *testing.T) {
	policy := RetryPolicy{MaxAttempts: 6, MaxElapsed: time.Hour, InitialInterval: time.Second, MaxInterval: 5 * time.Second}
	gaps := func(t *testing.T, in *fake.Instance, policy RetryPolicy) (seconds []float64) {
		in.SetFaults(fake.Next(1000, fake.Fault{Kind: fake.Unavailable}))
		observed := &recorder{}
		_, err := connect(t, in, Config{Retry: policy, Observer: observed}).List(t.Context(), oneUser)
		assert.Equal(t, KindServer, KindOf(err))
		requests := in.Requests()
		for i, req := range requests[1:] {
			seconds = append(seconds, req.Time.Sub(requests[i].Time).Seconds())
		}
		assert.Len(t, seconds, observed.retries)
		assert.Len(t, observed.statuses, len(requests))
		return seconds
	}
	virtually(t, "by attempts", func(t *testing.T, in *fake.Instance) {
		assert.Equal(t, []float64{1, 2, 4, 5, 5}, gaps(t, in, policy))
	})
	virtually(t, "by time", func(t *testing.T, in *fake.Instance) {
		short := policy
		short.MaxElapsed = 10 * time.Second
		assert.Equal(t, []float64{1, 2, 4}, gaps(t, in, short))
	})
	virtually(t, "with jitter", func(t *testing.T, in *fake.Instance) {
		waits := gaps(t, in, DefaultRetry)
		assert.InEpsilonSlice(t, []float64{0.5, 1, 2, 4}, waits, 0.501)
		assert.NotEqual(t, []float64{0.5, 1, 2, 4}, waits)
	})
	virtually(t, "by the context", func(t *testing.T, in *fake.Instance) {
		in.SetFaults(fake.Next(1000, fake.Fault{Kind: fake.Unavailable}))
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
		defer cancel()
		_, err := connect(t, in, Config{Retry: policy}).List(ctx, oneUser)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.Equal(t, 2, in.Stats().Requests)
	})
}
