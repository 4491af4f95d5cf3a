package tableapi_test

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/applytest"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func recalledAfter(d time.Duration) *applytest.Loan {
	l := applytest.NewLoan()
	time.AfterFunc(d, l.Recall)
	return l
}

// lent is a message and its note.
type lent struct {
	tableapi.Message
	note string
}

// lend writes the messages under one loan, and returns those that were given back, and how long that took.
func (r *rig) lend(l *applytest.Loan, messages ...*lent) (back []*lent, took time.Duration) {
	r.Helper()
	var plain []tableapi.Message
	var claims []apply.Claim
	for _, m := range messages {
		plain, claims = append(plain, m.Message), append(claims, l.Claim(&m.note))
	}
	began := time.Now()
	results, err := r.Started().WriteClaimed(r.Context(), plain, claims, nil)
	require.NoError(r, err)
	for i, result := range results {
		require.NoError(r, result.Err)
		if result.Outcome == apply.GivenBack {
			back = append(back, messages[i])
		}
	}
	return back, time.Since(began)
}

func (r *rig) noteOn(id, note string) *lent {
	return &lent{Message: r.message("patch", `{"sys_id":%q,"work_notes":%q}`, id, note)}
}

// handTo has a writer that remembers nothing finish the messages, on an instance that is well.
func (r *rig) handTo(back []*lent) {
	r.In.SetFaults(nil)
	require.NoError(r, r.Restart())
	left, _ := r.lend(applytest.NewLoan(), back...)
	require.Empty(r, left)
}

func TestRecallAwaitsTheWriteOnTheWireAndStartsNoOther(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		a, b := r.In.Insert("incident", fake.Row{}), r.In.Insert("incident", fake.Row{})
		r.Started()
		r.In.Set(func(s *fake.Settings) { s.Latency.PerWrite = time.Second })
		back, _ := r.lend(recalledAfter(500*time.Millisecond), r.noteOn(a, "1"), r.noteOn(b, "1"), r.noteOn(a, "2"), r.noteOn(b, "2"))
		assert.Len(r, back, 2)
		assert.Equal(r, []string{"1", "1"}, slices.Concat(r.notes(a), r.notes(b)))
	})
}

func TestRecallEndsTheWaitForARetryAfter(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		var messages []*lent
		for range 300 {
			messages = append(messages, r.noteOn(r.In.Insert("incident", fake.Row{}), "note"))
		}
		r.Started()
		r.In.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1000, fake.Fault{Kind: fake.RateLimited, RetryAfter: 50 * time.Second})))
		back, took := r.lend(recalledAfter(5*time.Second), messages...)
		assert.Len(r, back, 300)
		assert.Equal(r, 5*time.Second, took)
		r.In.SetFaults(nil)
		time.Sleep(time.Hour)
		assert.Empty(r, r.In.Writes("incident", ""))
		inFlight, held := r.Gauges()
		assert.Zero(r, inFlight+held)
	})
}

func TestNoWriteLeavesAfterAnEvictionDuringItsWait(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		id, l := r.In.Insert("incident", fake.Row{}), applytest.NewLoan()
		r.FailNextWrite(fake.Fault{Kind: fake.RateLimited, RetryAfter: 50 * time.Second})
		time.AfterFunc(49*time.Second, func() { l.Evicted.Store(true) })
		back, _ := r.lend(l, r.noteOn(id, "late"))
		assert.Len(r, back, 1)
		assert.Empty(r, r.notes(id))
	})
}

// loseAnswerAndGoDown leaves the writer no way to find out what became of its next write.
func (r *rig) loseAnswerAndGoDown(fault fake.Fault) {
	r.Started()
	var down atomic.Bool
	r.In.SetFaults(func(req fake.Request) fake.Fault {
		switch {
		case down.Load():
			return fake.Fault{Kind: fake.Unavailable}
		case req.IsWrite():
			down.Store(true)
			return fault
		}
		return fake.Fault{}
	})
}

func TestNextOwnerSettlesALostAnswer(t *testing.T) {
	for name, fault := range map[string]fake.Fault{
		"ran":        {Kind: fake.BadGateway, AfterCommit: true},
		"never ran":  {Kind: fake.BadGateway},
		"runs late":  {Kind: fake.BadGateway, RunsAfter: 4 * time.Second},
		"unanswered": {Kind: fake.Timeout, AfterCommit: true},
	} {
		run(t, name, func(r *rig) {
			id := r.In.Insert("incident", fake.Row{})
			r.loseAnswerAndGoDown(fault)
			back, took := r.lend(recalledAfter(time.Second), r.noteOn(id, "first"), r.noteOn(id, "second"))
			require.Len(r, back, 2)
			assert.LessOrEqual(r, took, time.Second+applytest.Grace)
			r.handTo(back)
			assert.Equal(r, []string{"first", "second"}, r.notes(id))
		})
	}
}

func TestNextOwnerDoesNotTakeAnEqualNoteForTheOneInDoubt(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		id := r.In.Insert("incident", fake.Row{})
		r.lend(applytest.NewLoan(), r.noteOn(id, "ping"))
		r.loseAnswerAndGoDown(fake.Fault{Kind: fake.BadGateway})
		back, _ := r.lend(recalledAfter(time.Second), r.noteOn(id, "ping"))
		r.handTo(back)
		assert.Equal(r, []string{"ping", "ping"}, r.notes(id))
	})
}

func TestNextOwnerAllowsANewRecordTimeToShow(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.CorrelationFields = []string{"correlation_id"}
		r.FailNextWrite(fake.Fault{CommitDelay: 3 * time.Second})
		r.lend(applytest.NewLoan(), &lent{Message: r.message("upsert", `{"correlation_id":"a","short_description":"open"}`)})
		r.handTo([]*lent{{Message: r.message("upsert", `{"correlation_id":"a","short_description":"closed"}`)}})
		time.Sleep(time.Minute)
		require.Equal(r, 1, r.In.Count("incident"))
		assert.Equal(r, "closed", r.In.Rows("incident")[0]["short_description"])
	})
}

func TestNextOwnerDoesNotTrustAnEarlyMissAtALateTurn(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.CorrelationFields = []string{"correlation_id"}
		slow := r.In.Insert("incident", fake.Row{"correlation_id": "slow"})
		r.FailNextWrite(fake.Fault{CommitDelay: 3 * time.Second})
		r.lend(applytest.NewLoan(), &lent{Message: r.message("upsert", `{"correlation_id":"a","short_description":"open"}`)})
		require.NoError(r, r.Restart())
		r.FailNextWrite(fake.Fault{Delay: 7 * time.Second})
		// The id puts the second message behind the first, whose look-up it shares.
		r.lend(applytest.NewLoan(), &lent{Message: r.message("upsert", `{"sys_id":%q,"correlation_id":"slow","state":2}`, slow)},
			&lent{Message: r.message("upsert", `{"sys_id":%q,"correlation_id":"a","short_description":"closed"}`, slow)})
		assert.Equal(r, "slow", r.In.Get("incident", slow)["correlation_id"])
		var states []string
		for _, row := range r.In.Rows("incident") {
			if row["correlation_id"] == "a" {
				states = append(states, row["short_description"])
			}
		}
		assert.Equal(r, []string{"closed"}, states)
	})
}

func TestNextOwnerSendsACreateInDoubtAgainAmongRecordsThatLookAlike(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		alert := func() *lent { return &lent{Message: r.message("create", `{"short_description":"Disk full"}`)} }
		r.lend(applytest.NewLoan(), alert())
		r.loseAnswerAndGoDown(fake.Fault{Kind: fake.BadGateway})
		back, _ := r.lend(recalledAfter(time.Second), alert())
		r.handTo(back)
		assert.Equal(r, 2, r.In.Count("incident"))
	})
}

func TestRefusalsThatWereHandedOverNoLongerCountAsAnOutage(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		var messages []*lent
		for range 5 {
			messages = append(messages, r.noteOn(r.In.Insert("incident", fake.Row{}), "note"))
		}
		r.access(func(a *fake.Access) { a.WriteACL = func(fake.Attempt) bool { return false } })
		back, _ := r.lend(recalledAfter(time.Minute), messages...)
		require.Len(r, back, 5)
		assert.Equal(r, apply.ClassACL, r.Write(r.noteOn(r.In.Insert("incident", fake.Row{}), "protected").Message)[0].Class)
	})
}

func TestMessageThatItsSourceNoLongerTakesIsWritten(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		id, l := r.In.Insert("incident", fake.Row{}), applytest.NewLoan()
		l.Recall()
		l.Acknowledged.Store(true)
		back, _ := r.lend(l, r.noteOn(id, "first"), r.noteOn(id, "second"))
		assert.Empty(r, back)
		assert.Equal(r, []string{"first", "second"}, r.notes(id))
	})
}

func TestMessageThatIsGivenBackLetsNoneOvertakeAnEarlierBatch(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		id := r.In.Insert("incident", fake.Row{})
		first, second, third := r.noteOn(id, "first"), r.noteOn(id, "second"), r.noteOn(id, "third")
		r.FailNextWrite(fake.Fault{Delay: 10 * time.Second})
		go r.lend(applytest.NewLoan(), first)
		time.Sleep(time.Second)
		back, took := r.lend(recalledAfter(time.Second), second)
		assert.Len(r, back, 1)
		assert.Equal(r, time.Second, took)
		r.lend(applytest.NewLoan(), third)
		assert.Equal(r, []string{"first", "third"}, r.notes(id))
	})
}

func TestNextOwnerWaitsForAWriteThatWasAbandonedOnTheWire(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		id := r.In.Insert("incident", fake.Row{})
		r.Started()
		r.In.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1, fake.Fault{Delay: 40 * time.Second})))
		back, _ := r.lend(recalledAfter(time.Second), r.noteOn(id, "1"), r.noteOn(id, "2"))
		require.Len(r, back, 2)
		r.handTo(back)
		time.Sleep(time.Minute)
		assert.Equal(r, []string{"1", "2"}, r.notes(id))
	})
}

func TestAWriteThatLeftLateAndWasAbandonedIsStillAwaited(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		id := r.In.Insert("incident", fake.Row{})
		r.Slots = 1
		r.lend(applytest.NewLoan(), r.noteOn(id, "0")) // So that the write itself waits, and no read of the dictionary.
		// Two slow writes keep it from the only slot for longer than the client's timeout.
		r.In.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(2, fake.Fault{Delay: 80 * time.Second})))
		var ahead sync.WaitGroup
		for range 2 {
			ahead.Go(func() {
				create := servicenow.Request{Method: http.MethodPost, Path: servicenow.TablePath("incident"), Body: []byte("{}")}
				_, err := r.Client.Send(r.Context(), create)
				assert.NoError(r, err)
			})
		}
		time.AfterFunc(2*time.Minute, func() {
			r.In.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1, fake.Fault{Kind: fake.Timeout, RunsAfter: time.Minute})))
		})
		time.Sleep(time.Second)
		back, _ := r.lend(recalledAfter(161*time.Second), r.noteOn(id, "1"), r.noteOn(id, "2"))
		ahead.Wait()
		require.Len(r, back, 2)
		r.handTo(back)
		time.Sleep(2 * time.Minute)
		assert.Equal(r, []string{"0", "1", "2"}, r.notes(id))
	})
}
