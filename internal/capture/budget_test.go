package capture_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// estate makes the rig read so many tables like the given one, each with a few old rows.
func (r *rig) estate(tables int, like capture.TableConfig) {
	r.emptyEstate(tables, like)
	for _, table := range r.conf.Tables {
		r.in.Seed(table.Name, fake.Seeding{Rows: 3})
	}
}

func (r *rig) emptyEstate(tables int, like capture.TableConfig) {
	r.conf.Tables = nil
	for i := range tables {
		like.Name = fmt.Sprint("u_table", i)
		r.defineTable(like.Name)
		r.conf.Tables = append(r.conf.Tables, like)
	}
	r.in.Delete(items, r.seed(1)[0]) // An empty audit is not followed.
}

// busiestHour is the most requests that any 60 minutes held.
func busiestHour(requests []fake.Request) (most int) {
	slices.SortStableFunc(requests, func(a, b fake.Request) int { return a.Time.Compare(b.Time) })
	first := 0
	for i, req := range requests {
		for req.Time.Sub(requests[first].Time) > time.Hour {
			first++
		}
		most = max(most, i-first+1)
	}
	return most
}

// estateChange is known by its row and the value that it wrote, which is empty for a delete.
type estateChange struct{ id, n string }

type estateHistory struct {
	*rig
	random *rand.Rand
	rows   map[string][]string
	// visibleAt holds the changes that have not been delivered.
	visibleAt map[estateChange]time.Time
	writes    int
}

// change leaves each row with at most one update, so that none hides another and each has a delay of its own.
func (h *estateHistory) change(table string) {
	late := time.Duration(0)
	if table != h.table().Name && h.random.IntN(5) == 0 {
		late = time.Duration(h.random.Int64N(int64(h.conf.LateCommitWindow)))
	}
	h.writes++
	made := estateChange{n: strconv.Itoa(h.writes)}
	switch roll, rows := h.random.IntN(10), h.rows[table]; {
	case roll == 0 && len(rows) > 0:
		made, h.rows[table] = estateChange{id: rows[0]}, rows[1:]
		h.in.Delete(table, made.id, fake.Late(late))
	case roll < 4 && len(rows) > 0:
		made.id, h.rows[table] = rows[0], rows[1:]
		h.in.Update(table, made.id, fake.Row{"n": made.n}, fake.Late(late))
	default:
		made.id = fmt.Sprintf("%032x", h.writes)
		h.in.Insert(table, fake.Row{"sys_id": made.id, "n": made.n}, fake.Late(late))
	}
	if late > 0 {
		h.visibleAt[made] = time.Time{} // It must come, at any time.
	} else {
		h.visibleAt[made] = time.Now()
	}
}

func TestAHundredTablesKeepToTheBudgetForSixHours(t *testing.T) {
	const budget, changing, backfilled = 5000, 30, 30_000
	withRig(t, fake.Options{Settings: fake.Settings{RateLimit: budget, Latency: fake.Latency{PerRequest: 100 * time.Millisecond}}}, func(r *rig) {
		r.limits.RequestsPerHour = budget
		r.estate(100, capture.TableConfig{Deletes: capture.DeletesTombstone, Start: capture.Start{Now: true}})
		high, large := r.table(), &r.conf.Tables[99]
		high.Priority = servicenow.RankHigh
		// Small pages make it as many requests as 1.5 million rows.
		large.Start, large.PageSize = capture.Start{}, 20
		r.in.Seed(large.Name, fake.Seeding{Rows: backfilled - 3})
		h := &estateHistory{rig: r, random: rand.New(rand.NewPCG(1, 1)), rows: map[string][]string{}, visibleAt: map[estateChange]time.Time{}}
		for _, table := range r.conf.Tables[:changing] {
			h.rows[table.Name] = r.in.Seed(table.Name, fake.Seeding{Rows: 600})
		}

		run := r.start()
		r.wait(time.Minute)
		// The high table changes about every 15 s, and each of the others every 90 s.
		for began := time.Now(); time.Since(began) < 6*time.Hour; r.wait(time.Duration(h.random.Int64N(int64(5 * time.Second)))) {
			h.change(r.conf.Tables[max(0, h.random.IntN(changing+5)-5)].Name)
		}
		r.wait(r.conf.LateCommitWindow + 10*time.Minute)

		slowest, read, lastRead := map[bool]time.Duration{}, 0, time.Time{}
		for _, event := range r.take() {
			if event.Operation == emit.OpRead {
				read, lastRead = read+1, event.at
				continue
			}
			change := estateChange{event.ID, event.field("n")}
			visibleAt, awaited := h.visibleAt[change]
			require.True(t, awaited, "%v of %s was sent twice", change, event.alias)
			if isHigh := event.alias == high.Name; !visibleAt.IsZero() {
				slowest[isHigh] = max(slowest[isHigh], event.at.Sub(visibleAt))
			}
			delete(h.visibleAt, change)
		}
		requests := r.in.Requests()
		t.Logf("%d changes; the busiest hour had %d requests; the longest delay was %v for the high table and %v for others; "+
			"the backfill took %v", h.writes, busiestHour(requests), slowest[true], slowest[false], lastRead.Sub(requests[0].Time))
		assert.Empty(t, h.visibleAt, "changes that never came")
		assert.Equal(t, backfilled, read)
		assert.LessOrEqual(t, busiestHour(requests), budget)
		assert.False(t, slices.ContainsFunc(requests, func(req fake.Request) bool { return req.Status == http.StatusTooManyRequests }))
		assert.LessOrEqual(t, slowest[true], 2*capture.DefaultPollInterval)
		assert.LessOrEqual(t, slowest[false], 5*time.Minute)
		assert.Equal(t, capture.DefaultPollInterval, run.Status()[0].PollInterval)
		assert.Greater(t, run.Status()[1].PollInterval, time.Minute)
		assert.NotContains(t, r.log.text(), "ERROR")
	})
}

func TestAQuietTableSlowsDownAndSpeedsUpOnAChange(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.conf.MaxPollInterval = 30 * time.Minute
		r.estate(2, capture.TableConfig{Start: capture.Start{Now: true}})
		quiet, high := r.conf.Tables[0].Name, &r.conf.Tables[1]
		high.Priority = servicenow.RankHigh
		run := r.start()
		r.wait(2 * time.Hour)
		assert.Equal(t, r.conf.MaxPollInterval, run.Status()[0].PollInterval)
		assert.Equal(t, health.OnPace, run.Status()[0].Waiting.On)
		assert.Equal(t, capture.DefaultPollInterval, run.Status()[1].PollInterval)

		first := r.in.Insert(quiet, nil, fake.Late(r.conf.LateCommitWindow-time.Second))
		for began := time.Now(); run.Status()[0].PollInterval > capture.DefaultPollInterval; r.wait(time.Second) {
			require.Less(t, time.Since(began), r.conf.MaxPollInterval+r.conf.LateCommitWindow)
		}
		second := r.in.Insert(quiet, nil)
		r.wait(capture.DefaultPollInterval)
		assert.Equal(t, []string{first, second}, idsOf(r.take()))
	})
}

func TestABudgetThatIsTooSmallSaysSoAndLosesNothing(t *testing.T) {
	withRig(t, fake.Options{Settings: fake.Settings{RateLimit: 40}}, func(r *rig) {
		r.limits.RequestsPerHour = 40
		r.estate(12, capture.TableConfig{Deletes: capture.DeletesEvent})
		run := r.start()
		r.wait(10 * time.Minute)
		assert.Regexp(t, `WARN Budget: requests_per_hour 40 .* too small .* Raise it to 68 or more`, r.log.text())
		assert.Contains(t, r.log.text(), "has been waiting for 30s for the budget")
		for _, table := range run.Status() { // Which of them has got as far as the dictionary depends on their order.
			assert.Contains(t, []health.Cause{health.OnBudget, health.OnDictionary}, table.Waiting.On)
		}

		r.wait(12 * time.Hour)
		read := r.take()
		require.Equal(t, 3*12, len(read))
		r.in.Delete(read[0].alias, read[0].ID, fake.Late(r.conf.LateCommitWindow-time.Second))
		id := r.in.Insert(read[0].alias, nil, fake.Late(r.conf.LateCommitWindow-time.Second))
		r.wait(6 * time.Hour)
		assert.ElementsMatch(t, []string{"delete " + read[0].ID, "insert " + id}, summary(r.take()))
		assert.LessOrEqual(t, busiestHour(r.in.Requests()), 40)
		assert.NotContains(t, r.log.text(), "pruned")
	})
}

func TestTablesThatWaitForTheSharedDictionarySaySo(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.estate(3, capture.TableConfig{Deletes: capture.DeletesEvent})
		readsClasses := func(req fake.Request) bool { return req.Table == "sys_db_object" }
		r.in.SetFaults(fake.When(readsClasses, fake.Next(1, fake.Fault{Delay: 50 * time.Second})))
		run := r.start()
		r.wait(40 * time.Second)
		for _, table := range run.Status() {
			assert.Equal(t, health.OnDictionary, table.Waiting.On)
		}
		assert.Contains(t, r.log.text(), "has been waiting for 30s for the dictionary")
	})
}

func TestLowTablesAreSlowedMost(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.limits.RequestsPerHour = 1500
		r.estate(3, capture.TableConfig{})
		r.conf.Tables[0].Priority, r.conf.Tables[2].Priority = servicenow.RankHigh, servicenow.RankLow
		conf := r.connected()
		require.NoError(t, conf.Normalize())
		estimate := conf.Estimate()
		conf.Client.Close()
		run := r.start()
		r.wait(time.Hour)
		status := run.Status()
		assert.Equal(t, capture.DefaultPollInterval, status[0].PollInterval)
		assert.InEpsilon(t, estimate.Slowed[servicenow.RankNormal], status[1].PollInterval, 0.25)
		assert.InEpsilon(t, 4*status[1].PollInterval, status[2].PollInterval, 0.25)
	})
}

func TestTheEstimateIsNearWhatIsRequested(t *testing.T) {
	withRig(t, fake.Options{}, func(r *rig) {
		r.estate(2, capture.TableConfig{Deletes: capture.DeletesEvent})
		conf := r.connected()
		require.NoError(t, conf.Normalize())
		r.start()
		r.wait(20 * time.Minute)
		r.in.ResetJournal()
		r.wait(20 * time.Minute)
		assert.InEpsilon(t, conf.Estimate().Idle, 3*len(r.in.Requests()), 0.05)
		r.in.ResetJournal()
		for range 20 * 12 {
			for _, table := range r.conf.Tables {
				r.in.Insert(table.Name, nil)
			}
			r.wait(capture.DefaultPollInterval)
		}
		assert.InEpsilon(t, conf.Estimate().Busy, 3*len(r.in.Requests()), 0.25)
	})
}

func TestRangeRightsLostWhileAProbeIsPutOffLoseNoRow(t *testing.T) {
	for _, how := range []fake.Denial{fake.TermDropped, fake.NoRows} {
		for _, after := range []time.Duration{time.Hour, 80 * time.Minute, 100 * time.Minute} {
			withRig(t, fake.Options{}, func(r *rig) {
				r.conf.MaxPollInterval = 5 * time.Minute
				r.seed(5)
				run := r.start()
				r.wait(after)
				r.take()
				r.in.SetAccess(items, func(a *fake.Access) { a.NoRangeFields, a.QueryDenial = []string{"sys_updated_on"}, how })
				id := r.in.Insert(items, nil)
				r.wait(time.Hour + 2*r.conf.MaxPollInterval)
				require.True(t, run.ended(), how)
				require.ErrorContains(t, run.err, "query_range")

				r.in.SetAccess(items, func(a *fake.Access) { a.NoRangeFields = nil })
				require.NoError(t, r.export())
				assert.Equal(t, []string{id}, idsOf(r.take()))
			})
		}
	}
}
