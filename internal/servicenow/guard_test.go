package servicenow

import (
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

// The instance locks on the fifth failure in a row, and the client's fifth try comes no sooner than this after its fourth.
const beforeFifthTry = 20 * time.Minute

func changePassword(in *fake.Instance, password string) {
	in.Set(func(s *fake.Settings) { s.Password = password })
}

func assertNeverLocked(t *testing.T, in *fake.Instance) {
	t.Helper()
	assert.Positive(t, in.Stats().FailedLogins)
	assert.Less(t, in.Stats().FailedLogins, 5)
	assert.False(t, in.LockedOut())
}

func TestWrongPasswordDoesNotLockTheAccount(t *testing.T) {
	for _, latency := range []time.Duration{0, 5 * time.Second} {
		forEachLogin(t, "basic password", func(t *testing.T, in *fake.Instance, auth Auth) {
			setLatency(in, latency)
			changePassword(in, "other")
			hammer(t, beforeFifthTry, connect(t, in, Config{Auth: auth}))
			assertNeverLocked(t, in)
		})
	}
}

func TestComponentsShareOneCountOfFailedLogins(t *testing.T) {
	for name, logins := range map[string][]Auth{
		"same password":       {basicAuth("wrong"), basicAuth("wrong")},
		"different passwords": {basicAuth("wrong"), basicAuth("also wrong")},
		"user in upper case":  {basicAuth("wrong"), {Type: AuthBasic, Username: "KAFKA", Secrets: Secrets{Password: "wrong"}}},
	} {
		virtually(t, name, func(t *testing.T, in *fake.Instance) {
			shared := &Registry{}
			hammer(t, beforeFifthTry, connect(t, in, Config{Auth: logins[0], Registry: shared}), connect(t, in, Config{Auth: logins[1], Registry: shared}))
			assertNeverLocked(t, in)
		})
	}
}

func TestPasswordChangedUnderLoadDoesNotLockTheAccount(t *testing.T) {
	for _, c := range []struct {
		auth          Auth
		refusalTakes  time.Duration
		maxConcurrent int
	}{
		{basicAuth(fake.Password), 15 * time.Millisecond, callers},
		// Requests that leave before the first refusal is back cannot be recalled, so with slow refusals only these two are safe.
		{basicAuth(fake.Password), 300 * time.Millisecond, 4},
		{oauthLogin(GrantPassword), 300 * time.Millisecond, callers},
	} {
		virtually(t, fmt.Sprint(c.auth.Type, " ", c.refusalTakes), func(t *testing.T, in *fake.Instance) {
			setLatency(in, c.refusalTakes)
			client := connect(t, in, Config{Auth: c.auth, MaxConcurrent: c.maxConcurrent})
			time.AfterFunc(2*time.Second+time.Millisecond, func() {
				changePassword(in, "other")
				in.RevokeTokens(true)
			})
			hammer(t, beforeFifthTry, client)
			assertNeverLocked(t, in)
			assert.True(t, client.LoggedIn())
		})
	}
}

func TestPasswordChangedWhileIdleDoesNotLockTheAccount(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		setLatency(in, 300*time.Millisecond)
		client := connect(t, in, Config{})
		require.NoError(t, read(t.Context(), client))
		time.Sleep(5 * time.Second)
		changePassword(in, "other")
		hammer(t, beforeFifthTry, client)
		assertNeverLocked(t, in)
	})
}

func TestRefusedPasswordIsProbedRarelyUntilItWorksAgain(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		in.Set(func(s *fake.Settings) { s.Password, s.NoLockout = "other", true })
		client := connect(t, in, Config{})
		hammer(t, 70*time.Minute, client)
		assert.Equal(t, 4+3, in.Stats().FailedLogins)

		changePassword(in, fake.Password)
		time.Sleep(time.Until(failureOf(t, read(t.Context(), client)).RetryAt))
		together(callers, func() { assert.NoError(t, read(t.Context(), client)) })
	})
}

func TestRefusalByTheLoadBalancerDoesNotVouchForThePassword(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		client := connect(t, in, Config{Auth: basicAuth("wrong")})
		_, err := client.ListOnce(t.Context(), ListRequest{Table: "sys_user", Query: fmt.Sprintf("name=%09000d", 0)})
		assert.ErrorContains(t, err, "URL is too long")
		assert.False(t, client.LoggedIn())
	})
}

func TestRotatedSecretTakesEffectWithNoFailedRequest(t *testing.T) {
	forEachLogin(t, "basic api_key client_credentials password", func(t *testing.T, in *fake.Instance, auth Auth) {
		setLatency(in, 10*time.Millisecond)
		auth.Reload = func() (Secrets, error) { return Secrets{Password: "new", APIKey: "new", ClientSecret: "new"}, nil }
		client := connect(t, in, Config{Auth: auth})
		require.NoError(t, read(t.Context(), client))
		in.Set(func(s *fake.Settings) { s.Password, s.APIKey, s.ClientSecret = "new", "new", "new" })
		in.RevokeTokens(true)
		together(callers, func() { assert.NoError(t, read(t.Context(), client)) })
		assert.False(t, in.LockedOut())
	})
}

func TestSecretRotatedLateEndsTheWaitAtOnce(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		var rotated atomic.Bool
		auth := basicAuth("old")
		auth.Reload = func() (Secrets, error) {
			if !rotated.Load() {
				return Secrets{}, errors.New("the file is being replaced")
			}
			return Secrets{Password: fake.Password}, nil
		}
		client := connect(t, in, Config{Auth: auth})
		hammer(t, 5*time.Minute, client)
		rotated.Store(true)
		began := time.Now()
		require.NoError(t, read(t.Context(), client))
		assert.Zero(t, time.Since(began))
	})
}
