package tableapi_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
)

// The time here is virtual, so this checks the scheduling and not the machine.
func TestSlotsAreKeptFull(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		r.Write(r.creates(1)...)
		r.In.ResetJournal()
		r.In.Set(func(s *fake.Settings) {
			s.Latency = fake.Latency{PerRequest: 100 * time.Millisecond, PerWrite: 50 * time.Millisecond, Slots: 8}
		})
		began := time.Now()
		for range 2 {
			r.Write(r.creates(1000)...)
		}
		speedUp := float64(2000*150*time.Millisecond) / float64(time.Since(began))
		r.Logf("%.1f times one request at a time, in %d requests", speedUp, r.In.Stats().Requests)
		assert.Greater(r, speedUp, map[bool]float64{false: 7.5, true: 19}[r.conf.BatchAPI])
		assert.LessOrEqual(r, r.In.Stats().Requests, 2000)
		assert.LessOrEqual(r, r.In.Stats().MaxConcurrency, 8)
	})
}

func TestSlowRecordHoldsUpOnlyItsKey(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		slow := r.In.Insert("incident", fake.Row{})
		r.In.Set(func(s *fake.Settings) { s.Latency.PerRequest = 100 * time.Millisecond })
		r.Started()
		r.In.SetFaults(fake.When(func(req fake.Request) bool { return req.ID == slow }, fake.Next(1, fake.Fault{Delay: time.Minute})))
		time.AfterFunc(10*time.Second, func() { assert.Len(r, r.In.Writes("", ""), 100) })
		r.Write(append([]tableapi.Message{r.message("", `{"sys_id":%q,"state":2}`, slow), r.message("", `{"sys_id":%q,"state":3}`, slow)}, r.creates(100)...)...)
		assert.Equal(r, "3", r.In.Get("incident", slow)["state"])
	})
}

func runBatched(t *testing.T, name string, test func(r *rig)) {
	t.Helper()
	run(t, name, func(r *rig) {
		r.conf.BatchAPI = true
		r.Write(r.creates(1)...)
		r.In.ResetJournal()
		test(r)
	})
}

func TestBatches(t *testing.T) {
	runBatched(t, "stay well inside the time limit", func(r *rig) {
		r.In.Set(func(s *fake.Settings) { s.Latency.PerWrite = 2 * time.Second })
		for _, result := range r.Write(r.creates(500)...) {
			require.Equal(r, 1, result.Attempts)
		}
	})
	runBatched(t, "send unserviced items again and match answers by id", func(r *rig) {
		r.In.Set(func(s *fake.Settings) { s.BatchItemLimit, s.ShuffleBatchAnswers, s.ShuffleBatchRuns = 3, true, true })
		messages := r.creates(100)
		for i, result := range r.Write(messages...) {
			require.Equal(r, apply.Created, result.Outcome)
			require.Contains(r, string(messages[i].Body), `"`+r.In.Get("incident", result.SysID)["short_description"]+`"`)
		}
	})
	runBatched(t, "settle every item of a lost answer", func(r *rig) {
		r.In.SetFaults(fake.When(fake.Request.IsBatch, fake.Next(1, lostAnswer)))
		assert.Equal(r, map[apply.Outcome]int{apply.Duplicate: 5}, applytest.Tally(r.Write(r.creates(5)...)))
		assert.Equal(r, []int{5, 5}, []int{len(r.In.Writes("", "")), r.Settlements(apply.SettledFound)})
	})
	runBatched(t, "split by size", func(r *rig) {
		var messages []tableapi.Message
		for range 4 {
			messages = append(messages, r.message("create", `{"cause":%q}`, strings.Repeat("x", 1<<20)))
		}
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 4}, applytest.Tally(r.Write(messages...)))
		assert.Equal(r, 2, r.In.Stats().Batches)
	})
	runBatched(t, "keep an item's Retry-After", func(r *rig) {
		r.FailNextWrite(fake.Fault{Kind: fake.RateLimited, RetryAfter: time.Hour})
		began := time.Now()
		r.Write(r.creates(5)...)
		assert.GreaterOrEqual(r, time.Since(began), time.Hour)
	})
	run(t, "give way to single requests when the API is refused", func(r *rig) {
		r.conf.BatchAPI, r.Transport = true, refuseBatches{r.In.Transport()}
		assert.Equal(r, map[apply.Outcome]int{apply.Created: 30}, applytest.Tally(r.Write(r.creates(30)...)))
		assert.Equal(r, 1, r.Warned("Batch API was refused"))
	})
}

// refuseBatches is a gateway that passes only the Table API.
type refuseBatches struct{ http.RoundTripper }

func (g refuseBatches) RoundTrip(req *http.Request) (*http.Response, error) {
	if strings.HasSuffix(req.URL.Path, "/batch") {
		return &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{}, Body: http.NoBody}, nil
	}
	return g.RoundTripper.RoundTrip(req)
}
