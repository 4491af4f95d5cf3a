package tableapi_test

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const grace = 12 * time.Second

// loan is a source's side of the claims on one batch.
type loan struct {
	recalled, overdue context.Context
	began             time.Time
	recall, abandon   context.CancelFunc
	// evicted is a loss of membership that nobody has been told of, and acknowledged a buffer's acknowledgement.
	evicted, acknowledged atomic.Bool
}

func newLoan() *loan {
	l := &loan{began: time.Now()}
	l.recalled, l.recall = context.WithCancel(context.Background())
	l.overdue, l.abandon = context.WithCancel(context.Background())
	context.AfterFunc(l.recalled, func() { time.AfterFunc(grace, l.abandon) })
	return l
}

func recalledAfter(d time.Duration) *loan {
	l := newLoan()
	time.AfterFunc(d, l.recall)
	return l
}

// claim keeps the message's note where the next loan finds it.
type claim struct {
	*loan
	note *string
}

func (c claim) Recalled() context.Context { return c.recalled }
func (c claim) Overdue() context.Context  { return c.overdue }
func (c claim) Note() string              { return *c.note }
func (c claim) TakenOver() time.Time      { return c.began }
func (c claim) Finish()                   {}

func (c claim) Owned() bool {
	if c.evicted.Load() {
		c.recall()
	}
	return !c.evicted.Load()
}

func (c claim) GiveBack(note string) bool {
	if note != "" {
		*c.note = note
	}
	return !c.acknowledged.Load()
}

// lent is a message and its note.
type lent struct {
	tableapi.Message
	note string
}

// lend writes the messages under one loan, and returns those that were given back, and how long that took.
func (r *rig) lend(l *loan, messages ...*lent) (back []*lent, took time.Duration) {
	r.Helper()
	var plain []tableapi.Message
	var claims []apply.Claim
	for _, m := range messages {
		plain, claims = append(plain, m.Message), append(claims, claim{l, &m.note})
	}
	began := time.Now()
	results, err := r.started().WriteClaimed(r.Context(), plain, claims, nil)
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
	r.in.SetFaults(nil)
	require.NoError(r, r.restart())
	left, _ := r.lend(newLoan(), back...)
	require.Empty(r, left)
}

func TestRecallAwaitsTheWriteOnTheWireAndStartsNoOther(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		a, b := r.in.Insert("incident", fake.Row{}), r.in.Insert("incident", fake.Row{})
		r.started()
		r.in.Set(func(s *fake.Settings) { s.Latency.PerWrite = time.Second })
		back, _ := r.lend(recalledAfter(500*time.Millisecond), r.noteOn(a, "1"), r.noteOn(b, "1"), r.noteOn(a, "2"), r.noteOn(b, "2"))
		assert.Len(r, back, 2)
		assert.Equal(r, []string{"1", "1"}, slices.Concat(r.notes(a), r.notes(b)))
	})
}

func TestRecallEndsTheWaitForARetryAfter(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		var messages []*lent
		for range 300 {
			messages = append(messages, r.noteOn(r.in.Insert("incident", fake.Row{}), "note"))
		}
		r.started()
		r.in.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1000, fake.Fault{Kind: fake.RateLimited, RetryAfter: 50 * time.Second})))
		back, took := r.lend(recalledAfter(5*time.Second), messages...)
		assert.Len(r, back, 300)
		assert.Equal(r, 5*time.Second, took)
		r.in.SetFaults(nil)
		time.Sleep(time.Hour)
		assert.Empty(r, r.in.Writes("incident", ""))
		assert.Zero(r, r.inFlight+r.held)
	})
}

func TestNoWriteLeavesAfterAnEvictionDuringItsWait(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		id, l := r.in.Insert("incident", fake.Row{}), newLoan()
		r.failNextWrite(fake.Fault{Kind: fake.RateLimited, RetryAfter: 50 * time.Second})
		time.AfterFunc(49*time.Second, func() { l.evicted.Store(true) })
		back, _ := r.lend(l, r.noteOn(id, "late"))
		assert.Len(r, back, 1)
		assert.Empty(r, r.notes(id))
	})
}

// loseAnswerAndGoDown leaves the writer no way to find out what became of its next write.
func (r *rig) loseAnswerAndGoDown(fault fake.Fault) {
	r.started()
	var down atomic.Bool
	r.in.SetFaults(func(req fake.Request) fake.Fault {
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
			id := r.in.Insert("incident", fake.Row{})
			r.loseAnswerAndGoDown(fault)
			back, took := r.lend(recalledAfter(time.Second), r.noteOn(id, "first"), r.noteOn(id, "second"))
			require.Len(r, back, 2)
			assert.LessOrEqual(r, took, time.Second+grace)
			r.handTo(back)
			assert.Equal(r, []string{"first", "second"}, r.notes(id))
		})
	}
}

func TestNextOwnerDoesNotTakeAnEqualNoteForTheOneInDoubt(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		id := r.in.Insert("incident", fake.Row{})
		r.lend(newLoan(), r.noteOn(id, "ping"))
		r.loseAnswerAndGoDown(fake.Fault{Kind: fake.BadGateway})
		back, _ := r.lend(recalledAfter(time.Second), r.noteOn(id, "ping"))
		r.handTo(back)
		assert.Equal(r, []string{"ping", "ping"}, r.notes(id))
	})
}

func TestNextOwnerAllowsANewRecordTimeToShow(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.CorrelationFields = []string{"correlation_id"}
		r.failNextWrite(fake.Fault{CommitDelay: 3 * time.Second})
		r.lend(newLoan(), &lent{Message: r.message("upsert", `{"correlation_id":"a","short_description":"open"}`)})
		r.handTo([]*lent{{Message: r.message("upsert", `{"correlation_id":"a","short_description":"closed"}`)}})
		time.Sleep(time.Minute)
		require.Equal(r, 1, r.in.Count("incident"))
		assert.Equal(r, "closed", r.in.Rows("incident")[0]["short_description"])
	})
}

func TestNextOwnerDoesNotTrustAnEarlyMissAtALateTurn(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		r.conf.CorrelationFields = []string{"correlation_id"}
		slow := r.in.Insert("incident", fake.Row{"correlation_id": "slow"})
		r.failNextWrite(fake.Fault{CommitDelay: 3 * time.Second})
		r.lend(newLoan(), &lent{Message: r.message("upsert", `{"correlation_id":"a","short_description":"open"}`)})
		require.NoError(r, r.restart())
		r.failNextWrite(fake.Fault{Delay: 7 * time.Second})
		// The id puts the second message behind the first, whose look-up it shares.
		r.lend(newLoan(), &lent{Message: r.message("upsert", `{"sys_id":%q,"correlation_id":"slow","state":2}`, slow)},
			&lent{Message: r.message("upsert", `{"sys_id":%q,"correlation_id":"a","short_description":"closed"}`, slow)})
		assert.Equal(r, "slow", r.in.Get("incident", slow)["correlation_id"])
		var states []string
		for _, row := range r.in.Rows("incident") {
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
		r.lend(newLoan(), alert())
		r.loseAnswerAndGoDown(fake.Fault{Kind: fake.BadGateway})
		back, _ := r.lend(recalledAfter(time.Second), alert())
		r.handTo(back)
		assert.Equal(r, 2, r.in.Count("incident"))
	})
}

func TestRefusalsThatWereHandedOverNoLongerCountAsAnOutage(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		var messages []*lent
		for range 5 {
			messages = append(messages, r.noteOn(r.in.Insert("incident", fake.Row{}), "note"))
		}
		r.access(func(a *fake.Access) { a.WriteACL = func(fake.Attempt) bool { return false } })
		back, _ := r.lend(recalledAfter(time.Minute), messages...)
		require.Len(r, back, 5)
		assert.Equal(r, apply.ClassACL, r.write(r.noteOn(r.in.Insert("incident", fake.Row{}), "protected").Message)[0].Class)
	})
}

func TestMessageThatItsSourceNoLongerTakesIsWritten(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		id, l := r.in.Insert("incident", fake.Row{}), newLoan()
		l.recall()
		l.acknowledged.Store(true)
		back, _ := r.lend(l, r.noteOn(id, "first"), r.noteOn(id, "second"))
		assert.Empty(r, back)
		assert.Equal(r, []string{"first", "second"}, r.notes(id))
	})
}

func TestMessageThatIsGivenBackLetsNoneOvertakeAnEarlierBatch(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		id := r.in.Insert("incident", fake.Row{})
		first, second, third := r.noteOn(id, "first"), r.noteOn(id, "second"), r.noteOn(id, "third")
		r.failNextWrite(fake.Fault{Delay: 10 * time.Second})
		go r.lend(newLoan(), first)
		time.Sleep(time.Second)
		back, took := r.lend(recalledAfter(time.Second), second)
		assert.Len(r, back, 1)
		assert.Equal(r, time.Second, took)
		r.lend(newLoan(), third)
		assert.Equal(r, []string{"first", "third"}, r.notes(id))
	})
}

func TestNextOwnerWaitsForAWriteThatWasAbandonedOnTheWire(t *testing.T) {
	withAndWithoutBatches(t, func(r *rig) {
		id := r.in.Insert("incident", fake.Row{})
		r.started()
		r.in.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1, fake.Fault{Delay: 40 * time.Second})))
		back, _ := r.lend(recalledAfter(time.Second), r.noteOn(id, "1"), r.noteOn(id, "2"))
		require.Len(r, back, 2)
		r.handTo(back)
		time.Sleep(time.Minute)
		assert.Equal(r, []string{"1", "2"}, r.notes(id))
	})
}

func TestAWriteThatLeftLateAndWasAbandonedIsStillAwaited(t *testing.T) {
	onVirtualTime(t, func(r *rig) {
		id := r.in.Insert("incident", fake.Row{})
		r.slots = 1
		r.lend(newLoan(), r.noteOn(id, "0")) // So that the write itself waits, and no read of the dictionary.
		// Two slow writes keep it from the only slot for longer than the client's timeout.
		r.in.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(2, fake.Fault{Delay: 80 * time.Second})))
		var ahead sync.WaitGroup
		for range 2 {
			ahead.Go(func() {
				create := servicenow.Request{Method: http.MethodPost, Path: servicenow.TablePath("incident"), Body: []byte("{}")}
				_, err := r.client.Send(r.Context(), create)
				assert.NoError(r, err)
			})
		}
		time.AfterFunc(2*time.Minute, func() {
			r.in.SetFaults(fake.When(fake.Request.IsWrite, fake.Next(1, fake.Fault{Kind: fake.Timeout, RunsAfter: time.Minute})))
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
