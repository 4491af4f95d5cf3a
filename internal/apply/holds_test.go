package apply_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// startWrite has an error output, which takes everything.
func (r *rig) startWrite(lines ...string) <-chan []apply.Result {
	done := make(chan []apply.Result, 1)
	go func() {
		results, _ := r.writer.Write(r.Context(), lines, func(context.Context, int, apply.Result) error { return nil })
		done <- results
	}()
	return done
}

func (r *rig) refuseBad(failure *servicenow.Error) {
	r.refuse = func(line string) *servicenow.Error {
		return map[bool]*servicenow.Error{true: failure}[strings.HasSuffix(line, ":bad")]
	}
}

func TestRejectHeldFailsThreeRefusedRowsAndNoneBehindThem(t *testing.T) {
	withToy(t, func(r *rig) {
		r.refuseBad(forbidden)
		began, done := time.Now(), r.startWrite("a:bad", "b:bad", "c:bad", "a:1", "a:2")
		time.Sleep(time.Hour)
		require.Len(r, r.writer.Held(), 3)
		held := r.writer.Held()[0]
		assert.Equal(r, "log", held.Table)
		assert.Contains(r, held.Reason, "resume --reject-held")
		assert.WithinDuration(r, began, held.Since, time.Second)

		assert.Equal(r, 3, r.writer.RejectHeld(r.Context()))
		for _, result := range (<-done)[:3] {
			assert.Equal(r, apply.Rejected, result.Outcome)
			assert.Equal(r, apply.ClassHeld, result.Class)
			assert.Equal(r, "ACL Exception", result.Detail)
			assert.True(r, result.Reported)
		}
		assert.Equal(r, []string{"a:1", "a:2"}, r.log)
		assert.Empty(r, r.writer.Held())
		assert.Zero(r, r.writer.RejectHeld(r.Context()))
	})
}

func TestRejectedRowsNoLongerCountTowardsAnOutage(t *testing.T) {
	withToy(t, func(r *rig) {
		r.refuseBad(forbidden)
		done := r.startWrite("a:bad", "b:bad", "c:bad")
		time.Sleep(time.Hour)
		r.writer.RejectHeld(r.Context())
		<-done
		assert.False(r, r.writer.Holding())
		assert.Equal(r, []apply.Outcome{apply.Rejected}, r.write("d:bad"))
	})
}

func TestARowThatIsRejectedDuringATryIsRejectedAsHeldToo(t *testing.T) {
	withToy(t, func(r *rig) {
		r.refuseBad(forbidden)
		done := r.startWrite("a:bad", "b:bad", "c:bad")
		time.Sleep(time.Hour)
		for r.carrying.Load() == 0 {
			time.Sleep(50 * time.Millisecond)
		}
		r.writer.RejectHeld(r.Context())
		for _, result := range <-done {
			assert.Equal(r, apply.ClassHeld, result.Class, "one that is refused by itself would count towards the next outage")
		}
	})
}

func TestRejectHeldSaysThatAnUnconfirmedWriteIsUnknownAndItsKeyWaits(t *testing.T) {
	withToy(t, func(r *rig) {
		var lastFailure, next time.Time
		r.refuse = func(line string) *servicenow.Error {
			if line == "a:next" {
				next = time.Now()
				return nil
			}
			lastFailure = time.Now()
			return &servicenow.Error{Kind: servicenow.KindServer, Status: http.StatusBadGateway, Sent: true}
		}
		done := r.startWrite("a:bad", "b:bad", "c:bad", "a:next")
		time.Sleep(150 * time.Millisecond)
		assert.Equal(r, 3, r.writer.RejectHeld(r.Context()))
		for _, result := range (<-done)[:3] {
			assert.Equal(r, apply.Unknown, result.Outcome)
			assert.ErrorContains(r, result.Err, "may or may not have taken effect")
		}
		assert.Equal(r, []string{"a:next"}, r.log)
		assert.GreaterOrEqual(r, next.Sub(lastFailure), apply.DefaultPolicy.SettleTime)
	})
}

func TestRejectHeldLetsATryUnderWaySucceed(t *testing.T) {
	withToy(t, func(r *rig) {
		rejected, tries := make(chan int), 0
		r.refuse = func(string) *servicenow.Error {
			if tries++; tries <= 2 { // The toy asks twice for a failure.
				return forbidden
			}
			go func() { rejected <- r.writer.RejectHeld(r.Context()) }()
			time.Sleep(time.Second)
			return nil
		}
		done := r.startWrite("a:1")
		assert.Zero(r, <-rejected)
		assert.Equal(r, apply.Created, (<-done)[0].Outcome)
	})
}

func TestAHoldsReasonQuotesNoRecord(t *testing.T) {
	withToy(t, func(r *rig) {
		r.refuseBad(&servicenow.Error{
			Kind: servicenow.KindServer, Status: http.StatusInternalServerError, Sent: true,
			Message: "No salary for Pat (grade 9); ask HR", Detail: "Duplicate entry 'pat@example.com'",
		})
		done := r.startWrite("a:bad", "b:bad", "c:bad")
		time.Sleep(time.Hour)
		require.Len(r, r.writer.Held(), 3)
		for _, held := range r.writer.Held() {
			assert.NotRegexp(r, "Pat|pat@|HR|:bad", held.Reason)
			assert.Regexp(r, `\(HTTP 500\).*--reject-held`, held.Reason)
		}
		r.writer.RejectHeld(r.Context())
		assert.ErrorContains(r, (<-done)[0].Err, "No salary for Pat")
	})
}
