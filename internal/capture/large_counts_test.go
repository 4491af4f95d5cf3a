package capture_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/fake"
)

func wasCancelled(req fake.Request) bool { return req.Fault != "" }

func TestNoWholeTableOrAuditIsCountedBeforeTheFirstRows(t *testing.T) {
	options := quickAnswers()
	options.CancelCountAbove = 1000
	withRig(t, options, func(r *rig) {
		r.table().Deletes = capture.DeletesTombstone
		ids := r.seed(5000)
		r.seedDeletes(fake.Seeding{Rows: 5000}, items)
		r.start()
		r.wait(time.Minute)

		events := r.take()
		require.Len(t, events, len(ids))
		for _, req := range r.served(wasCancelled) {
			assert.False(t, req.Time.Before(events[0].at), "counted %s with the query %q", req.Table, req.Query)
		}
		r.in.Delete(items, ids[0])
		r.wait(twoPolls + time.Second)
		assert.Equal(t, []string{"delete " + ids[0]}, summary(r.take()))
	})
}

func TestAMostlyHiddenTableIsReadThoughLargeCountsAreCancelled(t *testing.T) {
	for _, kind := range []fake.FaultKind{fake.CancelledInResult, fake.Cancelled500} {
		t.Run(string(kind), func(t *testing.T) {
			options := fake.Options{Settings: fake.Settings{CancelCountAbove: 1000, CancelAs: kind}}
			inBothPhases(t, options, func(r *rig, stamp time.Time) {
				r.in.Seed(items, fake.Seeding{Rows: 10_000, From: stamp, HiddenShare: 0.7})
				r.start()
				r.wait(time.Hour)
				r.requireEachOnce("")
				// On a real instance each of these takes a minute.
				assert.Less(r.t, len(r.served(wasCancelled)), 30, "a cancelled count is remembered")
				assert.Less(r.t, r.in.Stats().Requests, 2000, "the range is narrowed, not the page")

				r.in.ResetJournal()
				r.wait(time.Hour)
				assert.Empty(r.t, r.served(wasCancelled))
			})
		})
	}
}

func TestALongRunOfHiddenRowsIsCrossedThoughItCannotBeCounted(t *testing.T) {
	for name, values := range map[string]func(int) fake.Row{"random ids": nil, "ids with a long prefix": orderedIDs} {
		t.Run(name, func(t *testing.T) {
			inBothPhases(t, fake.Options{Settings: fake.Settings{CancelCountAbove: 100}}, func(r *rig, stamp time.Time) {
				r.table().PageSize = 50
				ids := slices.Sorted(slices.Values(r.in.Seed(items, fake.Seeding{Rows: 1000, From: stamp, Values: values})))
				r.in.Hide(items, ids[300:700]...)
				r.in.Hide(items, ids[850:]...)
				run := r.start()
				r.wait(10 * time.Minute)
				r.requireEachOnce("")
				status := run.Status()[0]
				assert.Equal(r.t, health.Following, status.Phase)
				assert.NoError(r.t, status.Problem)
			})
		})
	}
}

func TestSlowPollsTakeAtMostAFifthOfTheTime(t *testing.T) {
	const scan, span = 10 * time.Second, 4 * time.Hour
	for name, gap := range map[string]time.Duration{"idle": span, "changing": time.Minute} {
		t.Run(name, func(t *testing.T) {
			latency := fake.Latency{Unindexed: "sys_updated_on", PerScan: scan}
			withRig(t, fake.Options{Settings: fake.Settings{Latency: latency}}, func(r *rig) {
				r.seed(10)
				r.start()
				r.wait(30 * time.Minute)
				r.take()
				r.in.ResetJournal()
				var inserted []string
				for range span / gap {
					inserted = append(inserted, r.in.Insert(items, nil))
					r.wait(gap)
				}

				scans := r.served(func(req fake.Request) bool { return strings.Contains(req.Query, latency.Unindexed) })
				// The span can end between a poll and the rest that pays for it.
				assert.LessOrEqual(t, time.Duration(len(scans))*scan, span/5+5*scan)
				assert.Greater(t, time.Duration(len(scans))*scan, span/10, "it polls as often as it may")
				r.wait(10 * time.Minute)
				assert.ElementsMatch(t, inserted, idsOf(r.take()))
			})
		})
	}
}

func TestNeitherOneSlowAnswerNorAMassDeleteSpacesPollsOut(t *testing.T) {
	longestGap := func(r *rig, span time.Duration) (gap time.Duration) {
		for end := time.Now().Add(span); time.Now().Before(end); r.wait(time.Second) {
			id, began := r.in.Insert(items, nil), time.Now()
			for !slices.Contains(idsOf(r.take()), id) {
				r.wait(100 * time.Millisecond)
			}
			gap = max(gap, time.Since(began))
		}
		return gap
	}
	withRig(t, fake.Options{}, func(r *rig) {
		r.seed(1)
		r.following()
		r.in.SetFaults(fake.Next(1, fake.Fault{Delay: 8 * time.Second}))
		assert.Less(t, longestGap(r, time.Minute), 15*time.Second)
		assert.NotContains(t, r.log.text(), "add an index")
	})
	withRig(t, fake.Options{Settings: fake.Settings{Latency: fake.Latency{PerRequest: 600 * time.Millisecond}}}, func(r *rig) {
		r.table().Deletes, r.table().PollInterval = capture.DeletesEvent, time.Second
		ids := r.seed(3000)
		r.in.Delete(items, ids[0])
		require.NoError(t, r.export())
		r.start()
		r.wait(time.Minute)
		for _, id := range ids[2:] {
			r.in.Delete(items, id)
		}
		r.in.ResetJournal()
		r.wait(10 * time.Second)
		assert.Less(t, longestGap(r, time.Minute), 20*time.Second)
		assert.Len(t, r.served(func(req fake.Request) bool { return strings.Contains(req.Query, "sys_idIN") }), 30)
	})
}
