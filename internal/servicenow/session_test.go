package servicenow

import (
	"context"
	"crypto/tls"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

// lastCookie is the session that the instance's latest request presented.
func lastCookie(in *fake.Instance) string {
	requests := in.Requests()
	return requests[len(requests)-1].Header.Get("Cookie")
}

func TestTenThousandWritesLeaveTwoSessionsASlotAtNoLowerARate(t *testing.T) {
	const writes, clients = 10_000, 4
	run := func(fresh bool) (took time.Duration, stats fake.Stats) {
		onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
			setLatency(in, 2*time.Second) // Slow enough for four renewals.
			var registry Registry
			var all []*Client
			for range clients {
				all = append(all, connect(t, in, Config{Registry: &registry, FreshSessions: fresh}))
			}
			var begun atomic.Int64
			began := time.Now()
			together(4*DefaultMaxConcurrent, func() {
				for n := begun.Add(1); n <= writes; n = begun.Add(1) {
					_, err := all[n%clients].Send(t.Context(), createUser)
					assert.NoError(t, err)
				}
			})
			took, stats = time.Since(began), in.Stats()
		})
		return took, stats
	}
	tookWithout, without := run(true)
	took, with := run(false)
	t.Logf("sessions alive at most: %d in %v; without reuse %d in %v", with.MaxSessions, took, without.MaxSessions, tookWithout)
	require.Equal(t, writes, with.Writes)
	assert.LessOrEqual(t, with.MaxSessions, 2*DefaultMaxConcurrent)
	assert.Greater(t, with.Sessions, 3*DefaultMaxConcurrent, "they are renewed")
	assert.LessOrEqual(t, took, tookWithout)
	assert.Equal(t, writes, without.Sessions)
}

func TestASessionIsGivenUpAfterAnAnswerThatSpeaksAgainstIt(t *testing.T) {
	for kind, kept := range map[fake.FaultKind]bool{
		fake.Unauthorized: false, fake.Accepted: false, fake.Timeout: false, fake.Reset: false, fake.ResetMidBody: false,
		fake.StalledBody: false, fake.BadGateway: false, fake.Redirect: false, fake.RateLimited: true, fake.Cancelled500: true,
	} {
		virtually(t, string(kind), func(t *testing.T, in *fake.Instance) {
			client := connect(t, in, Config{})
			require.NoError(t, read(t.Context(), client))
			in.SetFaults(fake.Next(1, fake.Fault{Kind: kind}))
			_ = read(t.Context(), client) // A 401 is repeated, and the others fail.
			require.NoError(t, read(t.Context(), client))
			first := in.Requests()[1].Header.Get("Cookie")
			require.Contains(t, first, "JSESSIONID")
			assert.Equal(t, kept, lastCookie(in) == first)
		})
	}
}

func TestACancelledRequestThatStillRunsHoldsUpNoOther(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		client := connect(t, in, Config{})
		require.NoError(t, read(t.Context(), client))
		in.SetFaults(fake.Next(1, fake.Fault{Delay: time.Minute}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.Error(t, read(ctx, client))
		began := time.Now()
		require.NoError(t, read(t.Context(), client))
		assert.Zero(t, time.Since(began))
	})
}

func TestRefusedRecordsRenewASessionSoonerButPileNoneUp(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		in.SetAccess("sys_user", func(a *fake.Access) { a.WriteDenied = true })
		setLatency(in, 5*time.Second)
		client := connect(t, in, Config{})
		for began := time.Now(); time.Since(began) < 9*time.Minute; {
			_, err := client.Send(t.Context(), createUser)
			require.Equal(t, http.StatusForbidden, failureOf(t, err).Status)
		}
		assert.Equal(t, 2, in.Stats().Sessions)
	})
}

func TestSessionsThatTheInstanceReplacesFailNoRequest(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		in.Set(func(s *fake.Settings) { s.SessionMaxAge = 90 * time.Second })
		setLatency(in, time.Second)
		client := connect(t, in, Config{})
		together(callers, func() {
			for range 400 {
				assert.NoError(t, read(t.Context(), client))
			}
		})
		assert.Equal(t, 5*callers, in.Stats().Sessions)
	})
}

func TestSessionsThatHaveEndedAreNotTakenForAWrongPassword(t *testing.T) {
	for quiet, refusals := range map[time.Duration]int{2 * time.Minute: 1, 6 * time.Minute: 0} {
		onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
			in.Set(func(s *fake.Settings) { s.SessionIdle, s.EndedSessionAs401 = time.Minute, true })
			setLatency(in, time.Second)
			client := connect(t, in, Config{})
			together(callers, func() { assert.NoError(t, read(t.Context(), client)) })
			time.Sleep(quiet)
			require.NoError(t, read(t.Context(), client))
			assert.Equal(t, refusals, in.Stats().ByStatus[http.StatusUnauthorized])
		})
	}
}

func TestSessionsThatEndTogetherHoldNothingUp(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		in.Set(func(s *fake.Settings) { s.SessionIdle, s.EndedSessionAs401 = time.Minute, true })
		setLatency(in, time.Second)
		client := connect(t, in, Config{Transport: distant{in.Transport()}})
		for range 3 {
			began := time.Now()
			together(callers, func() { assert.NoError(t, read(t.Context(), client)) })
			assert.Less(t, time.Since(began), 10*time.Second)
			time.Sleep(2 * time.Minute)
		}
		assert.Greater(t, in.Stats().ByStatus[http.StatusUnauthorized], 2)
	})
}

// distant lets several requests leave before the first refusal is back.
type distant struct{ http.RoundTripper }

func (d distant) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(10 * time.Millisecond)
	return d.RoundTripper.RoundTrip(req)
}

func TestAChangedPasswordBehindSessionsLocksNoAccount(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		in.Set(func(s *fake.Settings) { s.SessionIdle = time.Minute })
		setLatency(in, time.Second)
		client := connect(t, in, Config{Transport: distant{in.Transport()}})
		together(callers, func() { assert.NoError(t, read(t.Context(), client)) })
		time.Sleep(2 * time.Minute)
		setLatency(in, 0)
		in.Set(func(s *fake.Settings) { s.Password = "changed" })
		for range 15 {
			together(callers, func() { assert.Equal(t, KindCredentials, KindOf(read(t.Context(), client))) })
			time.Sleep(time.Minute)
		}
		assert.Equal(t, lockingFailures-1, in.Stats().ByStatus[http.StatusUnauthorized])
	})
}

func TestOnlyTheSameLoginSharesASession(t *testing.T) {
	certificate := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{{1}}}}}
	for name, other := range map[string]Config{
		"the same": {}, "password": {Auth: basicAuth("another")}, "kind": {Auth: oauthLogin(GrantPassword)},
		"headers": {Headers: map[string]string{"X-User": "another"}}, "certificate": {TLS: certificate},
	} {
		virtually(t, name, func(t *testing.T, in *fake.Instance) {
			other.Registry = &Registry{}
			require.NoError(t, read(t.Context(), connect(t, in, Config{Registry: other.Registry})))
			in.ResetJournal()
			_ = read(t.Context(), connect(t, in, other)) // The other password is refused.
			var shared bool
			for _, req := range in.Requests() {
				shared = shared || req.Header.Get("Cookie") != ""
			}
			assert.Equal(t, name == "the same", shared)
		})
	}
}

func TestATokenEndpointElsewhereGetsNeitherCookiesNorHeaders(t *testing.T) {
	for tokenURL, key := range map[string]string{
		"": "hunter2", "https://FAKE.service-now.invalid:443/oauth_token.do": "hunter2",
		"https://login.invalid/oauth_token.do": "", "https://fake.service-now.invalid:8443/oauth_token.do": "",
		"http://fake.service-now.invalid/oauth_token.do": "",
	} {
		onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
			in.Set(func(s *fake.Settings) { s.TokenLifetime = time.Minute })
			auth := oauthLogin(GrantClientCredentials)
			auth.OAuth.TokenURL = tokenURL
			client := connect(t, in, Config{Auth: auth, Headers: map[string]string{"X-Key": "hunter2"}})
			require.NoError(t, read(t.Context(), client))
			time.Sleep(2 * time.Minute)
			require.NoError(t, read(t.Context(), client))
			require.Equal(t, 2, in.Stats().Tokens)
			for _, req := range in.Requests() {
				if req.IsToken() {
					assert.Equal(t, key, req.Header.Get("X-Key"), tokenURL)
					assert.Empty(t, req.Header.Get("Cookie"))
				} else {
					assert.Equal(t, "hunter2", req.Header.Get("X-Key"))
				}
			}
		})
	}
}

func TestSessionsAreReusedOverSocketsWhateverTheAnswersLength(t *testing.T) {
	in := fake.New(fake.Options{})
	in.Seed("incident", fake.Seeding{Rows: 50})
	server := in.Serve()
	t.Cleanup(server.Close)
	client := connectTo(t, server.URL, Config{})
	for _, plain := range []bool{false, true} {
		in.Set(func(s *fake.Settings) { s.NoGzip = plain })
		require.NoError(t, read(t.Context(), client))
		_, err := client.ListOnce(t.Context(), ListRequest{Table: "incident", Limit: 50})
		require.NoError(t, err)
		_, err = client.Send(t.Context(), createUser)
		require.NoError(t, err)
		writes := in.Writes("sys_user", "")
		_, err = client.Send(t.Context(), Request{Method: http.MethodDelete, Path: TablePath("sys_user") + "/" + writes[len(writes)-1].ID})
		require.NoError(t, err)
	}
	assert.Equal(t, 1, in.Stats().Sessions)
}

func TestAnEchoedCookieIsHidden(t *testing.T) {
	refusal := answering(http.StatusForbidden, `{"error":{"message":"bad Cookie: JSESSIONID=4F2A; glide_session_store=77AB"}}`)
	err := read(t.Context(), connect(t, nil, Config{Transport: refusal}))
	assert.ErrorContains(t, err, "JSESSIONID=[secret]; glide_session_store=[secret]")
}
