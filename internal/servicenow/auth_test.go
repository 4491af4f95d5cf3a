package servicenow

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/fake/pki"
)

func jwtLogin(in *fake.Instance, key crypto.Signer) Auth {
	in.Set(func(s *fake.Settings) { s.JWTKey, s.JWTKeyID = key.Public(), "key-1" })
	auth := oauthLogin(GrantJWTBearer)
	auth.OAuth.KeyID, auth.Secrets.PrivateKey = "key-1", string(pki.Identity{Key: key}.KeyPEM())
	return auth
}

func ecKey(t *testing.T, curve elliptic.Curve) crypto.Signer {
	key, err := ecdsa.GenerateKey(curve, rand.Reader)
	require.NoError(t, err)
	return key
}

func forEachLogin(t *testing.T, names string, test func(*testing.T, *fake.Instance, Auth)) {
	for name := range strings.FieldsSeq(names) {
		virtually(t, name, func(t *testing.T, in *fake.Instance) {
			switch name {
			case "basic":
				test(t, in, basicAuth(fake.Password))
			case "api_key":
				test(t, in, Auth{Type: AuthAPIKey, Secrets: Secrets{APIKey: fake.APIKey}})
			case "jwt_bearer":
				test(t, in, jwtLogin(in, ecKey(t, elliptic.P256())))
			default:
				test(t, in, oauthLogin(Grant(name)))
			}
		})
	}
}

const (
	everyGrant = "client_credentials password jwt_bearer"
	everyLogin = "basic api_key " + everyGrant
)

func grantsAsked(in *fake.Instance) (grants []string) {
	for _, req := range in.Requests() {
		if form, _ := url.ParseQuery(string(req.Body)); req.IsToken() {
			grants = append(grants, form.Get("grant_type"))
		}
	}
	return grants
}

func TestEachWayToLogInWorks(t *testing.T) {
	forEachLogin(t, everyLogin, func(t *testing.T, in *fake.Instance, auth Auth) {
		client := connect(t, in, Config{Auth: auth})
		assert.False(t, client.LoggedIn())
		assert.Zero(t, in.Stats().Requests)
		require.NoError(t, read(t.Context(), client))
		assert.True(t, client.LoggedIn())
		for _, req := range in.Requests() {
			assert.NotContains(t, req.Params.Encode(), "fake-", "a credential is in the URL")
		}
	})
}

func TestWrongCredentialsAreAPermanentErrorWithARemedy(t *testing.T) {
	forEachLogin(t, everyLogin, func(t *testing.T, in *fake.Instance, auth Auth) {
		in.Set(func(s *fake.Settings) { s.Password, s.APIKey, s.ClientSecret = "other", "other", "other" })
		client := connect(t, in, Config{Auth: auth})
		_, err := client.List(t.Context(), oneUser)
		failure := failureOf(t, err)
		assert.Equal(t, KindCredentials, failure.Kind)
		assert.False(t, failure.Sent || failure.Transient() || client.LoggedIn())
		assert.ErrorContains(t, err, "check auth.")
		assert.Equal(t, 2, in.Stats().Requests)
	})
}

func TestValidCredentialsSurviveSpuriousRefusals(t *testing.T) {
	forEachLogin(t, everyLogin, func(t *testing.T, in *fake.Instance, auth Auth) {
		in.Set(func(s *fake.Settings) { s.SpuriousUnauthorized, s.Latency.PerRequest = 20, 10*time.Millisecond })
		client, before := connect(t, in, Config{Auth: auth}), in.Count("sys_user")
		together(callers, func() {
			for range 25 {
				_, err := client.Send(t.Context(), createUser)
				assert.NoError(t, err)
			}
		})
		assert.Equal(t, callers*25, in.Count("sys_user")-before)
		assert.GreaterOrEqual(t, in.Stats().ByStatus[http.StatusUnauthorized], 10)
	})
}

func TestCallersShareOneTokenRequest(t *testing.T) {
	forEachLogin(t, everyGrant, func(t *testing.T, in *fake.Instance, auth Auth) {
		setLatency(in, 100*time.Millisecond)
		client := connect(t, in, Config{Auth: auth})
		for i, event := range []func(){func() {}, func() { time.Sleep(31 * time.Minute) }, func() { in.RevokeTokens(false) }} {
			event()
			together(callers, func() { assert.NoError(t, read(t.Context(), client)) })
			assert.Equal(t, i+1, in.Stats().Tokens)
		}
	})
}

func TestTokensAreRenewedAcrossHoursHoweverTheInstanceCountsTheirLife(t *testing.T) {
	for _, settings := range []struct{ fresh, full bool }{{false, false}, {true, false}, {false, true}} {
		forEachLogin(t, everyGrant, func(t *testing.T, in *fake.Instance, auth Auth) {
			in.Set(func(s *fake.Settings) { s.FreshTokens, s.FullExpiresIn = settings.fresh, settings.full })
			client := connect(t, in, Config{Auth: auth})
			for range 2 * 60 {
				require.NoError(t, read(t.Context(), client))
				time.Sleep(time.Minute - 20*time.Millisecond)
			}
			assert.InDelta(t, 6, in.Stats().Tokens, 2)
		})
	}
}

func TestPasswordGrantRefreshesAndFallsBackToThePassword(t *testing.T) {
	onVirtualTime(t, func(t *testing.T, in *fake.Instance) {
		client := connect(t, in, Config{Auth: oauthLogin(GrantPassword)})
		require.NoError(t, read(t.Context(), client))
		time.Sleep(time.Hour)
		require.NoError(t, read(t.Context(), client))
		in.RevokeTokens(true)
		require.NoError(t, read(t.Context(), client))
		assert.Equal(t, []string{"password", "refresh_token", "refresh_token", "password"}, grantsAsked(in))
	})
}

func TestTokenEndpointOutageIsTransientAndSendsNothing(t *testing.T) {
	for _, fault := range fake.ReadFaults() {
		if fault.Kind == fake.Unauthorized || fault.Kind == fake.RowWithoutID {
			continue
		}
		virtually(t, string(fault.Kind), func(t *testing.T, in *fake.Instance) {
			in.SetFaults(fake.When(fake.Request.IsToken, fake.Next(1, fault)))
			client := connect(t, in, Config{Auth: oauthLogin(GrantClientCredentials)})
			_, err := client.Send(t.Context(), createUser)
			failure := failureOf(t, err)
			assert.True(t, failure.Transient(), "%v", err)
			assert.False(t, failure.Sent)
			assert.NoError(t, read(t.Context(), client))
		})
	}
}

func TestAssertionsAreSignedWithEachKindOfKey(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	for _, key := range []crypto.Signer{rsaKey, ecKey(t, elliptic.P384()), ecKey(t, elliptic.P521())} {
		in := fake.New(fake.Options{Settings: fake.Settings{PublicClient: true, ClockOffset: 10 * time.Minute}})
		auth := jwtLogin(in, key)
		auth.Secrets.ClientSecret = ""
		assert.NoError(t, read(t.Context(), connect(t, in, Config{Auth: auth})), "%T", key)
	}
}

func TestIncompleteLoginIsRefusedByName(t *testing.T) {
	_, edKey, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	changed := func(auth Auth, change func(*Auth)) Auth {
		change(&auth)
		return auth
	}
	address, _ := ParseURL(fake.URL)
	for want, auth := range map[string]Auth{
		"auth.password":      basicAuth(""),
		"colon":              changed(basicAuth("x"), func(a *Auth) { a.Username = "a:b" }),
		"on one line":        {Type: AuthAPIKey, Secrets: Secrets{APIKey: "a\nb"}},
		`"saml" is unknown`:  {Type: "saml"},
		`"code" is unknown`:  oauthLogin("code"),
		"auth.client_secret": changed(oauthLogin(GrantClientCredentials), func(a *Auth) { a.Secrets.ClientSecret = "" }),
		"auth.username":      changed(oauthLogin(GrantPassword), func(a *Auth) { a.Username = "" }),
		"auth.token_url":     changed(oauthLogin(GrantPassword), func(a *Auth) { a.OAuth.TokenURL = "/oauth_token.do" }),
		"auth.private_key:":  changed(oauthLogin(GrantJWTBearer), func(a *Auth) { a.Secrets.PrivateKey = "not a key" }),
		"use RSA":            jwtLogin(fake.New(fake.Options{}), edKey),
	} {
		_, err := New(Config{URL: address, Auth: auth})
		assert.ErrorContains(t, err, want)
	}
}

func TestSecretsThatAServerEchoesStayOutOfErrors(t *testing.T) {
	for _, status := range []int{200, 400, 401, 403, 500} {
		for _, path := range []string{"/api/", "/"} {
			forEachLogin(t, everyLogin, func(t *testing.T, in *fake.Instance, auth Auth) {
				echo := roundTripper(func(r *http.Request) (*http.Response, error) {
					if !strings.HasPrefix(r.URL.Path, path) {
						return in.Transport().RoundTrip(r)
					}
					text := fmt.Sprint(r.Header.Get("Authorization"), " ", r.Header.Get("X-Sn-Apikey"), " ", auth.Secrets.Password)
					if r.Body != nil {
						form, _ := io.ReadAll(r.Body)
						text += string(form)
					}
					quoted, _ := json.Marshal(text)
					return answering(status, fmt.Sprintf(`{"error":{"message":%s,"detail":%[1]s},"error_description":%[1]s}`, quoted)).RoundTrip(r)
				})
				err := read(t.Context(), connect(t, in, Config{Auth: auth, Transport: echo}))
				require.Error(t, err)
				// The fake's secrets and tokens start with the first, basic logins with the second, assertions with the third.
				assert.NotRegexp(t, "fake-|a2Fma2E6|eyJ", fmt.Sprintf("%v %+v", err, *failureOf(t, err)))
			})
		}
	}
}
