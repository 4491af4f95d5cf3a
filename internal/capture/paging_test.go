package capture_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/fake"
)

// inBothPhases runs test with rows old enough for the backfill, and again with rows young enough for the tail.
func inBothPhases(t *testing.T, options fake.Options, test func(r *rig, stamp time.Time)) {
	t.Helper()
	for name, age := range map[string]time.Duration{"backfill": time.Hour, "tail": time.Minute} {
		t.Run(name, func(t *testing.T) {
			withRig(t, options, func(r *rig) { test(r, r.in.Now().Add(-age)) })
		})
	}
}

func TestFiftyThousandRowsInOneSecondSurviveARestartAfterEveryPage(t *testing.T) {
	inBothPhases(t, fake.Options{CountersOnly: true}, func(r *rig, stamp time.Time) {
		r.in.Seed(items, fake.Seeding{Rows: 50_000, From: stamp, HiddenShare: 0.05})
		r.table().Fields, r.table().PageSize = []string{"n"}, 2000
		r.conf.StopWhenCaughtUp = true
		restarts := 0
		for finished := false; !finished; restarts++ {
			require.Less(r.t, restarts, 100, "the restarts make no headway")
			run := r.startIdle()
			// A run begins with a few rows, to learn what they weigh.
			for rows := 0; rows < 100 && !finished; {
				synctest.Wait() // Every worker now has a page in hand, as behind a slow output.
				select {
				case batch := <-run.Batches():
					r.deliver(batch)
					rows += len(batch.Events)
					synctest.Wait()
				case <-run.done:
					require.NoError(r.t, run.err)
					finished = true
				}
			}
			run.stop()
		}
		assert.GreaterOrEqual(r.t, restarts, 25)
		r.requireEachOnce("")
	})
}

func TestARunOfHiddenRowsFivePagesLongIsCrossed(t *testing.T) {
	for _, omitUncounted := range []bool{false, true} {
		inBothPhases(t, fake.Options{Settings: fake.Settings{OmitUncountedTotal: omitUncounted}}, func(r *rig, stamp time.Time) {
			r.table().PageSize = 20
			// Hidden at the start, in the middle and at the end.
			r.in.Seed(items, fake.Seeding{Rows: 320, From: stamp, Values: func(i int) fake.Row {
				return fake.Row{"sys_id": fmt.Sprintf("%032x", i), "secret": map[bool]string{true: "yes"}[i%110 < 100]}
			}})
			require.NoError(r.t, r.export())
			r.requireEachOnce("")
		})
	}
}

func TestHiddenRowsThatLeaveDuringTheCrossingHideNoReadableRow(t *testing.T) {
	for leaving := 1; leaving <= 45; leaving += 4 {
		for _, countFirst := range []bool{false, true} {
			withRig(t, fake.Options{}, func(r *rig) {
				r.table().PageSize, r.conf.BackfillParallelism = 20, 1
				r.in.Seed(items, fake.Seeding{Rows: 200, Values: func(i int) fake.Row {
					return fake.Row{"sys_id": fmt.Sprintf("%032x", i), "secret": map[bool]string{true: "yes"}[i != 0 && i != 61]}
				}})
				r.in.SetFaults(fake.When(func(req fake.Request) bool { return req.Offset >= 40 && req.Query != "" },
					fake.Next(1, fake.Fault{CountFirst: countFirst, BetweenQueries: func() {
						for i := range leaving {
							r.in.Delete(items, fmt.Sprintf("%032x", 1+i))
						}
					}})))
				require.NoError(t, r.export())
				r.requireEachOnce("")
			})
		}
	}
}

func TestHiddenRowsThatChangeDuringASweepsCrossingHideNoReadableRow(t *testing.T) {
	for _, lateBy := range []time.Duration{0, time.Minute} {
		withRig(t, fake.Options{}, func(r *rig) {
			id := func(i int) string { return fmt.Sprintf("%032x", i) }
			r.table().PageSize = 20
			r.in.Insert(items, fake.Row{"sys_id": id(0)})
			require.NoError(t, r.export())
			time.Sleep(time.Minute)
			for i := 1; i < 200; i++ {
				r.in.Insert(items, fake.Row{"sys_id": id(i), "secret": map[bool]string{true: "yes"}[i != 61]})
			}
			time.Sleep(time.Hour) // Past the window, so that no re-listing mends a jump.
			var moved atomic.Bool
			r.in.SetFaults(fake.When(func(req fake.Request) bool {
				return req.Offset >= 40 && strings.Contains(req.Query, "ORDERBYsys_updated_on")
			},
				fake.Next(1, fake.Fault{CountFirst: true, BetweenQueries: func() {
					moved.Store(true)
					for i := 1; i <= 45; i++ {
						r.in.Update(items, id(i), fake.Row{"n": "1"}, fake.At(r.in.Now().Add(-lateBy)))
					}
				}})))
			require.NoError(t, r.export())
			require.True(t, moved.Load())
			r.requireEachOnce("")
		})
	}
}

func TestAnyIDArrivesUnderAnyCollation(t *testing.T) {
	ids := []string{"global", "glide.maint", "Zebra", "_system", "-1", "a b", "x,y", "50%&x=1#", "Ünï", "a^b", "zz^ORsys_id!=x", "javascript:1", "0", "FFFF"}
	for collation := range fake.Binary + 1 {
		inBothPhases(t, fake.Options{Collation: collation}, func(r *rig, stamp time.Time) {
			r.table().PageSize = 4
			r.in.Seed(items, fake.Seeding{Rows: 30, From: stamp})
			for _, id := range ids {
				r.in.Insert(items, fake.Row{"sys_id": id}, fake.At(stamp))
			}
			require.NoError(r.t, r.export())
			r.requireEachOnce("")
		})
	}
}

func TestRowsWithNoStampOrAFarFutureOneArrive(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.table().PageSize = 5
		for range 12 {
			r.in.Insert(items, nil, fake.Unstamped())
		}
		require.NoError(t, r.export())
		r.requireEachOnce("")

		r.conf.CheckpointKey = "again"
		r.seed(10)
		r.in.Insert(items, nil, fake.At(r.in.Now().AddDate(70, 0, 0)))
		require.NoError(t, r.export())
		r.requireEachOnce("")
	})
}

func TestNoBadAnswerLosesARow(t *testing.T) {
	for _, fault := range fake.ReadFaults() {
		t.Run(string(fault.Kind), func(t *testing.T) {
			inBothPhases(t, fake.Options{}, func(r *rig, stamp time.Time) {
				r.table().PageSize = 10
				r.in.Seed(items, fake.Seeding{Rows: 100, From: stamp, HiddenShare: 0.1})
				r.in.SetFaults(func(req fake.Request) fake.Fault {
					if req.Seq%5 == 2 {
						return fault
					}
					return fake.Fault{}
				})
				require.NoError(r.t, r.export())
				assert.Greater(r.t, r.in.Stats().Faults, 2)
				r.requireEachOnce("")
			})
		})
	}
}

func TestAMissingCountNeverPassesForTheEnd(t *testing.T) {
	withRig(t, fake.Options{Settings: fake.Settings{OmitTotal: true}}, func(r *rig) {
		r.seed(5)
		r.conf.StopWhenCaughtUp = true
		run := r.start()
		r.wait(time.Hour)
		require.False(t, run.ended())
		_, outage := run.Ready()
		require.ErrorContains(t, outage, "X-Total-Count")
	})
}

func TestAFilterWithOrAndNewQuerySelectsExactlyItsRows(t *testing.T) {
	const query = "kind=a^n=1^ORn=2^NQn=4^EQ"
	inBothPhases(t, fake.Options{}, func(r *rig, stamp time.Time) {
		r.table().PageSize = 7
		r.filter(query)
		want := 0
		r.in.Seed(items, fake.Seeding{Rows: 300, From: stamp, Span: 5 * time.Second, Values: func(i int) fake.Row {
			if (i%3 == 0 && (i%5 == 1 || i%5 == 2)) || i%5 == 4 {
				want++
			}
			return fake.Row{"kind": string(rune('a' + i%3)), "n": fmt.Sprint(i % 5)}
		}})
		require.NoError(r.t, r.export())
		require.Len(r.t, r.events, want)
		r.requireEachOnce(query)
	})
}

func TestThePageShrinksWhileTheInstanceCancelsAndGrowsBack(t *testing.T) {
	for _, how := range []fake.FaultKind{fake.CancelledInResult, fake.Cancelled500, fake.CutJSON} {
		withRig(t, fake.Options{Settings: fake.Settings{CancelAbove: 30, CancelAs: how}}, func(r *rig) {
			r.table().PageSize = 400
			r.seed(1000)
			r.start()
			r.wait(time.Minute)
			r.requireEachOnce("")

			r.in.Set(func(s *fake.Settings) { s.CancelAbove = 0 })
			r.wait(time.Hour)
			r.in.ResetJournal()
			r.in.BulkUpdate(items, 1000, fake.Row{"n": "1"})
			r.wait(time.Minute)
			r.requireEachOnce("")
			assert.True(t, slices.ContainsFunc(r.in.Requests(), func(req fake.Request) bool { return req.Rows == 400 && len(req.Fields) == 0 }))
		})
	}
}

func TestABackfillKeepsEveryWorkerBusyHoweverTheIDsCluster(t *testing.T) {
	const rows, fields, slots = 40_000, 4, 8
	latency := fake.Latency{PerRequest: 50 * time.Millisecond, PerValue: time.Millisecond, Slots: slots}
	for _, share := range []float64{0, 0.9} {
		withRig(t, fake.Options{Settings: fake.Settings{Latency: latency}}, func(r *rig) {
			r.in.Seed(items, fake.Seeding{Rows: rows, PrefixShare: share})
			r.table().Fields, r.conf.BackfillParallelism = []string{"n"}, slots
			began := time.Now()
			r.start()
			r.wait(time.Hour)
			took := r.events[len(r.events)-1].at.Sub(began)
			r.requireEachOnce("")
			limit := (rows*fields*latency.PerValue + rows/1000*latency.PerRequest) / slots
			assert.Greater(t, limit.Seconds()/took.Seconds(), 0.9)
			assert.Equal(t, slots, r.in.Stats().MaxConcurrency)
			assert.Regexp(t, `backfill at [\d,]+ rows, \d+ rows/s, \d+% done, about \S+ left`, r.log.text())
		})
	}
}

func TestStartFromIsInclusiveAndOnlyForTheFirstRun(t *testing.T) {
	inBothPhases(t, fake.Options{}, func(r *rig, stamp time.Time) {
		r.in.Insert(items, fake.Row{"sys_id": "before"}, fake.At(stamp.Add(-time.Second)))
		r.in.Insert(items, fake.Row{"sys_id": "unstamped"}, fake.Unstamped())
		r.in.Insert(items, fake.Row{"sys_id": "at"}, fake.At(stamp))
		r.table().Start = capture.Start{At: stamp}
		require.NoError(r.t, r.export())
		assert.Equal(r.t, []string{"at"}, idsOf(r.take()))

		r.table().Start = capture.Start{}
		require.NoError(r.t, r.export())
		assert.Empty(r.t, r.take())
	})
}

func TestNothingIsSkippedWhenTheUserIsNotOnUTCAndOurClockIsOff(t *testing.T) {
	for _, offset := range []time.Duration{10 * time.Minute, -10 * time.Minute} {
		settings := fake.Settings{ClockOffset: offset, UserZone: time.FixedZone("Sydney", 11*3600), DisplayLayout: "02/01/2006 15:04"}
		withRig(t, fake.Options{Settings: settings}, func(r *rig) {
			r.conf.LateCommitWindow = 0 // so that only the clock keeps rows from being skipped
			r.table().Start, r.table().Display = capture.Start{Now: true}, "true"
			r.in.Insert(items, nil, fake.At(r.in.Now().Add(-time.Minute)))
			r.start()
			var want []string
			for range 40 {
				r.wait(700 * time.Millisecond)
				want = append(want, r.in.Insert(items, nil))
			}
			r.wait(7 * time.Second)
			events := r.take()
			assert.ElementsMatch(t, want, idsOf(events))
			assert.Contains(t, events[0].field("sys_updated_on"), "/2000 ")
		})
	}
}

func TestAViewWithAOneToManyJoinLosesNoRowAtAPageEdge(t *testing.T) {
	for _, cursor := range []string{"it_sys_updated_on", "pt_sys_updated_on"} {
		inBothPhases(t, fake.Options{}, func(r *rig, stamp time.Time) {
			r.in.Define(fake.Table{Name: "u_part", Columns: []fake.Column{{Name: "item"}}})
			r.in.DefineView(fake.View{Name: "u_view", Tables: []fake.ViewTable{
				{Table: items, Prefix: "it"}, {Table: "u_part", Prefix: "pt", On: "item", Equals: "it_sys_id"},
			}})
			var parts []string
			for i, id := range r.in.Seed(items, fake.Seeding{Rows: 12, From: stamp}) {
				for j := range 1 + i*i%17 {
					parts = append(parts, r.in.Insert("u_part", fake.Row{"item": id}, fake.At(stamp.Add(time.Duration(j%2)*time.Second))))
				}
			}
			*r.table() = capture.TableConfig{Name: "u_view"}
			require.ErrorContains(r.t, r.export(), "set id_field to one of [it_sys_id pt_sys_id]")

			*r.table() = capture.TableConfig{Name: "u_view", IDField: "it_sys_id", CursorField: cursor, PageSize: 5}
			run := r.start()
			r.wait(20 * time.Minute)
			run.stop()
			var got []string
			for _, event := range r.take() {
				got = append(got, event.field("pt_sys_id"))
				assert.Equal(r.t, 0, event.ModCount)
			}
			assert.ElementsMatch(r.t, parts, got)
		})
	}
}

func TestARotatedLogIsBackfilledByTime(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		const shards = 30
		r.in.Define(fake.Table{Name: "u_log", NoUpdate: true, Shards: shards})
		r.in.Seed("u_log", fake.Seeding{Rows: 3000})
		*r.table() = capture.TableConfig{Name: "u_log", PageSize: 50}
		require.ErrorContains(t, r.export(), "set cursor_field: sys_created_on")

		r.in.ResetJournal()
		r.table().CursorField = "sys_created_on"
		require.NoError(t, r.export())
		r.requireEachOnce("")
		for _, req := range r.in.Requests() {
			if len(req.Fields) == 0 && req.Rows > 0 && !strings.Contains(req.Query, "ISNOTEMPTY") {
				assert.LessOrEqual(t, req.Shards, 2, req.Query)
			}
		}

		id := r.in.Insert("u_log", nil)
		require.NoError(t, r.export())
		assert.Equal(t, []string{"insert " + id}, summary(r.take()))
	})
}

func TestATableWithNoStampIsReadWholeAtEachInterval(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.seed(25)
		r.in.HideField(items, "sys_updated_on", "sys_created_on")
		require.ErrorContains(t, r.export(), "full_refresh_interval")

		r.table().FullRefresh, r.table().PageSize = time.Hour, 10
		run := r.start()
		r.wait(30 * time.Minute)
		r.requireEachOnce("")
		run.stop()

		r.start()
		r.wait(29 * time.Minute)
		assert.Empty(t, r.take(), "a restart does not bring the refresh forward")
		r.wait(2 * time.Minute)
		r.requireEachOnce("")
	})
}

// rewriting replaces text in every answer.
type rewriting struct {
	http.RoundTripper
	old, new string
}

func (w rewriting) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := w.RoundTripper.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	resp.Body, resp.ContentLength = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), w.old, w.new))), -1
	return resp, err
}

func TestARowWithoutItsIDOrStampStopsTheTableOrIsSkippedAndCounted(t *testing.T) {
	for _, bad := range []int{0, 3, 8} {
		for _, field := range []string{"sys_id", "sys_updated_on"} {
			inBothPhases(t, fake.Options{}, func(r *rig, stamp time.Time) {
				r.table().PageSize = 4
				ids := r.in.Seed(items, fake.Seeding{Rows: 9, From: stamp, Span: 18 * time.Second, Values: func(i int) fake.Row {
					return fake.Row{"sys_id": fmt.Sprint("id", i)}
				}})
				r.transport = rewriting{r.transport, fmt.Sprintf("%q:%q", field, r.in.Get(items, ids[bad])[field]), `"other":""`}
				err := r.export()
				require.ErrorContains(r.t, err, "has no "+field)
				require.ErrorContains(r.t, err, "on_bad_row: skip")
				r.take()

				r.table().SkipBadRows, r.conf.CheckpointKey = true, "skipping"
				run := r.start()
				r.wait(time.Hour)
				assert.ElementsMatch(r.t, slices.Delete(ids, bad, bad+1), idsOf(r.take()))
				assert.EqualValues(r.t, 1, run.Status()[0].Skipped)
			})
		}
	}
}
