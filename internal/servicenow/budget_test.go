package servicenow

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

// busiestHour is the most requests, with the items of batches, that any 60 minutes held.
func busiestHour(in *fake.Instance) (most int) {
	requests, first := in.Requests(), 0
	slices.SortStableFunc(requests, func(a, b fake.Request) int { return a.Time.Compare(b.Time) })
	for i, req := range requests {
		for req.Time.Sub(requests[first].Time) > time.Hour {
			first++
		}
		most = max(most, i-first+1)
	}
	return most
}

func TestNoHourHoldsMoreThanTheBudget(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		const budget = 200
		setLatency(in, time.Second)
		in.SetFaults(fake.Sometimes(1, 0.1, fake.Fault{Kind: fake.BadGateway}))
		shared, observed := &Registry{}, &recorder{}
		batches := connect(t, in, Config{Registry: shared})
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Hour)
		defer cancel()
		strict := connect(t, in, Config{Registry: shared, RequestsPerHour: budget, Auth: oauthLogin(GrantPassword)})
		lax := connect(t, in, Config{Registry: shared, RequestsPerHour: 10 * budget, Observer: observed})
		go func() {
			for ctx.Err() == nil {
				_, _ = batches.SendBatch(ctx, slices.Repeat([]Request{createUser}, 5))
			}
		}()
		hammer(t, 3*time.Hour, strict, lax)

		assert.LessOrEqual(t, busiestHour(in), budget)
		assert.Greater(t, len(in.Requests()), 3*budget*8/10, "most of the budget can be used")
		assert.Equal(t, budget, observed.budget)
		assert.Positive(t, observed.waited)
		assert.Contains(t, observed.warnings[0], "requests_per_hour is 2000 here and 200 in another component")
		assert.Contains(t, observed.warnings[1], "Requests are waiting for the budget of 200")
	})
}

func TestRequestsThatWaitedForASlotCannotCrowdAnHour(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		const budget = 100
		client := connect(t, in, Config{RequestsPerHour: budget, MaxConcurrent: 1, Timeout: 2 * time.Hour})
		setLatency(in, 50*time.Minute)
		time.AfterFunc(time.Minute, func() { setLatency(in, 0) })
		together(2*budget, func() { assert.NoError(t, read(t.Context(), client)) })
		assert.LessOrEqual(t, busiestHour(in), budget)
	})
}

func TestWaitingForTheBudgetUsesNoneOfTheTimeout(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		setLatency(in, time.Second)
		client := connect(t, in, Config{RequestsPerHour: 10, Timeout: 5 * time.Second})
		require.NoError(t, read(t.Context(), client))
		began := time.Now()
		time.AfterFunc(time.Minute, func() {
			assert.Equal(t, Usage{Host: client.Host(), User: fake.Username, Requests: 1, Budget: 10, Waiting: 1, WaitingSince: began}, client.Usage())
		})
		require.NoError(t, read(WithTimeout(t.Context(), 2*time.Second), client))
		assert.Greater(t, time.Since(began), 6*time.Minute)

		began = time.Now()
		assert.ErrorIs(t, read(WithTimeout(OutsideBudget(t.Context()), time.Millisecond), client), ErrTimeout)
		assert.Equal(t, time.Millisecond, time.Since(began))
	})
}

func TestAWaitThatIsCalledOffCostsNothing(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		client := connect(t, in, Config{RequestsPerHour: 10})
		began := time.Now()
		require.NoError(t, read(t.Context(), client))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		together(callers, func() { assert.ErrorIs(t, read(Withdrawal{When: ctx}.Attach(t.Context()), client), ErrWithdrawn) })
		unwanted := Withdrawal{When: t.Context(), Wanted: func() bool { return false }}
		assert.ErrorIs(t, read(unwanted.Attach(t.Context()), client), ErrWithdrawn)
		require.NoError(t, read(t.Context(), client))
		assert.InDelta(t, time.Hour/9, time.Since(began), float64(time.Second))
		assert.Equal(t, 2, client.Usage().Requests)
	})
}

func TestPollsWritesAndSnapshotsAllGetAShare(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		client := connect(t, in, Config{RequestsPerHour: 1000})
		together(100, func() { assert.NoError(t, read(t.Context(), client)) }) // the reserve
		ctx, cancel := context.WithTimeout(t.Context(), 22*time.Minute)
		defer cancel()
		var made [claimants]atomic.Int64
		var group sync.WaitGroup
		for _, ctx := range []context.Context{
			client.NewPace(RankHigh, time.Second).Attach(ctx), client.NewPace(RankLow, time.Second).Attach(ctx),
			ctx, WithPriority(ctx, PrioritySnapshot),
		} {
			for range callers {
				group.Go(func() {
					for read(ctx, client) == nil {
						made[claimantOf(ctx)].Add(1)
					}
				})
			}
		}
		group.Wait()
		for who, want := range []int{160, 80, 80, 10} {
			assert.InDelta(t, want, made[who].Load(), 2, "claimant %d", who)
		}
	})
}

func TestPollsMakeRoomForWritesAndSnapshots(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		client := connect(t, in, Config{RequestsPerHour: 400})
		pace := client.NewPace(RankNormal, time.Second)
		round := func() time.Duration {
			require.NoError(t, read(pace.Attach(t.Context()), client))
			return pace.EndRound(time.Second)
		}
		alone := round()
		assert.InDelta(t, time.Hour/324, alone, float64(planStep))
		hammer(t, 20*time.Minute, client)
		assert.InEpsilon(t, 2*alone, round(), 0.02)
		time.Sleep(time.Hour)
		assert.Equal(t, alone, round())

		ctx, cancel := context.WithCancel(WithPriority(t.Context(), PrioritySnapshot))
		defer cancel()
		go together(100, func() { _ = read(ctx, client) })
		time.Sleep(time.Minute)
		assert.InEpsilon(t, 2*alone, round(), 0.02)
	})
}

func TestRetryAfterHoldsOnlyItsUser(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		shared := &Registry{}
		throttled := connect(t, in, Config{Registry: shared, MaxConcurrent: 1, RequestsPerHour: 100})
		other := connect(t, in, Config{Registry: shared, Auth: oauthLogin(GrantClientCredentials)})
		in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.RateLimited, RetryAfter: 30 * time.Minute}))
		began := time.Now()
		require.Error(t, read(t.Context(), throttled))
		go func() { assert.NoError(t, read(t.Context(), throttled)) }()
		synctest.Wait()
		for range 200 {
			require.NoError(t, read(t.Context(), other))
		}
		assert.Zero(t, time.Since(began))
		assert.Equal(t, Usage{Host: other.Host(), User: fake.ClientID, Requests: 201}, other.Usage(), "the token request counts too")
		usage := throttled.Usage()
		assert.Equal(t, []int{1, 1}, []int{usage.Requests, usage.Throttled})
		assert.Equal(t, 30*time.Minute, time.Until(usage.PausedUntil))
		time.Sleep(time.Hour + time.Second)
		assert.Equal(t, Usage{Host: other.Host(), User: fake.Username, Requests: 1, Budget: 100}, throttled.Usage())
	})
}

func TestAPaceThatWouldPassTheInstancesLimitDrawsOneWarning(t *testing.T) {
	for budget, warnings := range map[int]int{0: 1, 700: 1, 500: 0} {
		onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
			in.Set(func(s *fake.Settings) { s.RateLimit = 600 })
			observed := &recorder{}
			client := connect(t, in, Config{Observer: observed, RequestsPerHour: budget})
			client.NewPace(RankNormal, 5*time.Second)
			for range 10 {
				require.NoError(t, read(t.Context(), client))
				time.Sleep(time.Minute)
			}
			assert.Equal(t, []int{600, 600}, []int{observed.limit, client.Usage().Limit})
			require.Len(t, observed.warnings, warnings, "budget %d", budget)
			for _, warning := range observed.warnings {
				assert.Contains(t, warning, "the instance allows this user 600. It would refuse the rest of the hour; set requests_per_hour to 540")
			}
		})
	}
}
