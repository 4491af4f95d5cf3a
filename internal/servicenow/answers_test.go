package servicenow

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func TestNoBadAnswerPassesForAPage(t *testing.T) {
	kinds := map[fake.FaultKind]Kind{
		fake.NullBody: KindMalformed, fake.EmptyObject: KindMalformed, fake.BareList: KindMalformed, fake.EmptyBody: KindMalformed,
		fake.Garbled: KindMalformed, fake.CutJSON: KindTooBig, fake.CancelledInResult: KindTooBig, fake.CancelledCut: KindTooBig,
		fake.CancelledOnly: KindTooBig, fake.StringInResult: KindTooBig, fake.Cancelled500: KindTooBig, fake.StalledBody: KindNetwork, fake.ResetMidBody: KindNetwork,
		fake.Timeout: KindNetwork, fake.Reset: KindNetwork, fake.Hibernating: KindNotRun, fake.LoginPage: KindNotRun,
		fake.Redirect: KindNotRun, fake.Accepted: KindNotRun, fake.BadGateway: KindServer, fake.ServerError: KindServer,
		fake.Unavailable: KindServer, fake.RateLimited: KindThrottled, fake.QueueFull: KindThrottled,
	}
	for _, fault := range fake.ReadFaults() {
		if fault.Kind == fake.Unauthorized || fault.Kind == fake.RowWithoutID {
			continue // One is repeated inside Send, and the other is a page.
		}
		virtually(t, string(fault.Kind), func(t *testing.T, in *fake.Instance) {
			in.Seed("incident", fake.Seeding{Rows: 10})
			in.SetFaults(fake.Next(3, fault))
			client, req := connect(t, in, Config{}), ListRequest{Table: "incident", Limit: 100}
			page, err := client.ListOnce(t.Context(), req)
			assert.Equal(t, kinds[fault.Kind], KindOf(err), "%v", err)
			assert.Empty(t, page.Rows)

			page, err = client.List(t.Context(), req)
			require.NoError(t, err)
			assert.Len(t, page.Rows, 10)
		})
	}
}

func TestRefusalsArePermanentAndNameTheirRemedy(t *testing.T) {
	for _, c := range []struct {
		table  string
		access fake.Access
		kind   Kind
		remedy string
	}{
		{"incidents", fake.Access{}, KindUnknownTable, "not its label"},
		{"incident", fake.Access{Denied: true}, KindTableDenied, "grant it a role"},
		{"incident", fake.Access{NoRangeFields: []string{"sys_id"}}, KindQueryDenied, "query_range"},
	} {
		in := fake.New(fake.Options{})
		in.SetAccess("incident", func(a *fake.Access) { *a = c.access })
		client := connect(t, in, Config{})
		_, err := client.List(t.Context(), ListRequest{Table: c.table, Query: "sys_id>0", Limit: 1})
		assert.Equal(t, c.kind, KindOf(err))
		assert.ErrorContains(t, err, c.remedy)
		assert.Equal(t, 1, in.Stats().Requests)
		assert.True(t, client.LoggedIn())
	}
}

func TestMissingRecordIsToldFromAMissingAPI(t *testing.T) {
	in, get := fake.New(fake.Options{}), Request{Method: http.MethodGet, Path: TablePath("sys_user") + "/nobody"}
	_, err := connect(t, in, Config{}).Send(t.Context(), get)
	assert.Equal(t, KindNotFound, KindOf(err))
	_, err = connect(t, in, Config{Transport: answering(http.StatusNotFound, "<html>")}).Send(t.Context(), get)
	assert.Equal(t, KindNotRun, KindOf(err))
}

func TestInstanceTextIsQuotedOnOneBoundedLine(t *testing.T) {
	body := `{"error":{"message":"first\nsecond","detail":"` + strings.Repeat("é", 5000) + `"}}`
	err := read(t.Context(), connect(t, nil, Config{Transport: answering(http.StatusForbidden, body)}))
	assert.ErrorContains(t, err, "first second")
	assert.Less(t, len(err.Error()), 2*maxQuotedText)
}

func TestWriteWhoseAnswerIsLostCountsAsSentAndIsNotRepeated(t *testing.T) {
	for _, fault := range fake.LostAnswers() {
		virtually(t, string(fault.Kind), func(t *testing.T, in *fake.Instance) {
			in.SetFaults(fake.Next(1, fault))
			// Send leaves the body of a success status for the writer to judge.
			if _, err := connect(t, in, Config{}).Send(t.Context(), createUser); err != nil {
				assert.True(t, failureOf(t, err).Sent, "%v", err)
			}
			assert.Len(t, in.Writes("", ""), 1)
			assert.Equal(t, 1, in.Stats().Requests)
		})
	}
}

func TestThrottledWriteCountsAsUnsent(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.RateLimited}))
		_, err := connect(t, in, Config{}).Send(t.Context(), createUser)
		assert.False(t, failureOf(t, err).Sent)
		assert.Empty(t, in.Writes("", ""))
	})
}

func TestWriteCancelledOnItsWayCountsAsSent(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		setLatency(in, time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := connect(t, in, Config{}).Send(ctx, createUser)
		assert.True(t, failureOf(t, err).Sent)
		assert.NotErrorIs(t, err, ErrTimeout, "it was the caller's deadline, not the configured one")
	})
}

func TestTimeoutCoversTheBody(t *testing.T) {
	for _, kind := range []fake.FaultKind{fake.Timeout, fake.StalledBody} {
		virtually(t, string(kind), func(t *testing.T, in *fake.Instance) {
			in.SetFaults(fake.Next(1, fake.Fault{Kind: kind}))
			began := time.Now()
			assert.ErrorIs(t, read(t.Context(), connect(t, in, Config{})), ErrTimeout)
			assert.Equal(t, DefaultTimeout, time.Since(began))
		})
	}
}

func TestNowFollowsTheInstanceAndIsNeverAheadOfIt(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		setLatency(in, 130*time.Millisecond)
		client := connect(t, in, Config{})
		assert.True(t, client.Now().Equal(time.Now()))
		for _, offset := range []time.Duration{-10 * time.Minute, 10*time.Minute + 700*time.Millisecond, 9 * time.Minute} {
			in.Set(func(s *fake.Settings) { s.ClockOffset = offset })
			for range 20 {
				require.NoError(t, read(t.Context(), client))
				time.Sleep(time.Minute)
				behind := in.Now().Sub(client.Now())
				require.True(t, behind >= 0 && behind < time.Second, "behind by %v", behind)
			}
			assert.Less(t, in.Now().Sub(client.Now()), 200*time.Millisecond, "the best bound is kept")
		}

		in.Set(func(s *fake.Settings) { s.ClockOffset = 5 * time.Hour })
		in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.Hibernating}))
		require.Error(t, read(t.Context(), client))
		assert.WithinDuration(t, time.Now().Add(9*time.Minute), client.Now(), time.Second, "an error page sets no clock")
	})
}
