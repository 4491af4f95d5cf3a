package connection_test

import (
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func TestDefaultsAreTheClientsOwn(t *testing.T) {
	config, warnings, err := connection.Parse(parsed(t, "url: acme\n"+basicLogin))
	require.NoError(t, err)
	assert.Empty(t, warnings)
	assert.Equal(t, "https://acme.service-now.com", config.URL.String())
	assert.Equal(t, servicenow.DefaultMaxConcurrent, config.MaxConcurrent)
	assert.Equal(t, servicenow.DefaultTimeout, config.Timeout)
	assert.EqualValues(t, servicenow.DefaultMaxResponseBytes, config.MaxResponseBytes)
	assert.Equal(t, servicenow.DefaultRetry, config.Retry)
	assert.Nil(t, config.TLS.RootCAs, "the system's authorities are trusted")
	assert.Nil(t, config.Proxy)
}

func TestSettingsReachTheClient(t *testing.T) {
	config, warnings, err := connection.Parse(parsed(t, `
url: http://itsm.example.com
max_concurrent_requests: 3
timeout: 7s
max_response_bytes: 2MB
proxy_url: proxy.example.com:3128
retry: {max_attempts: 2, initial_interval: 1s, max_interval: 3s, max_elapsed_time: 4s}
`+basicLogin))
	require.NoError(t, err)
	assert.Equal(t, 3, config.MaxConcurrent)
	assert.Equal(t, 7*time.Second, config.Timeout)
	assert.EqualValues(t, 2_000_000, config.MaxResponseBytes)
	assert.Equal(t, "http://proxy.example.com:3128", config.Proxy.String())
	assert.Equal(t, servicenow.RetryPolicy{
		MaxAttempts: 2, InitialInterval: time.Second, MaxInterval: 3 * time.Second, MaxElapsed: 4 * time.Second, Jitter: 0.5,
	}, config.Retry)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "plain http")
}

func TestBadSettingIsNamedAndNoSecretShown(t *testing.T) {
	const start = "url: acme\nauth: {username: u, password: hunter2}\n"
	for yaml, want := range map[string]string{
		start + "max_concurrent_requests: 0":                                "max_concurrent_requests",
		start + "timeout: 0s":                                               "timeout",
		start + "max_response_bytes: lots":                                  "max_response_bytes",
		start + "retry: {max_attempts: 0}":                                  "max_attempts",
		start + "proxy_url: 'ftp://u:hunter2@proxy'":                        "proxy_url",
		start + "proxy_url: 'http://u:hunter2/#@proxy'":                     "percent-encode",
		start + "proxy_url: 'http://u:1/hunter2@proxy'":                     "percent-encode",
		start + "tls: {keystore: {pem: hunter2, password: hunter2}}":        "tls: ",
		"url: 'https://u:hunter2@acme'\n" + basicLogin:                      "url contains a login",
		"url: acme\nauth: {username: u}":                                    "auth.password",
		"url: acme\nauth: {username: u, password_file: hunter2}":            "password_file",
		"url: acme\nauth: {password: hunter2, password_file: password.txt}": "remove one",
	} {
		_, err := connection.NewClient(parsed(t, "%s", yaml), service.MockResources())
		if assert.ErrorContains(t, err, want, yaml) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestEachLoginWorksFromItsConfig(t *testing.T) {
	signer := pki.NewCA("signer")
	in := fake.New(fake.Options{Settings: fake.Settings{JWTKey: signer.Key.Public(), JWTKeyID: "k1"}})
	address := serve(t, in)
	const application = "type: oauth2, client_id: " + fake.ClientID + ", client_secret: " + fake.ClientSecret
	for _, auth := range []string{
		"username: kafka, password_file: " + file(t, []byte("\ufeff"+fake.Password+"\r\n")),
		"type: api_key, api_key_file: " + file(t, []byte(fake.APIKey+"\n")),
		application,
		application + ", grant: password, username: kafka, password: " + fake.Password,
		application + ", grant: jwt_bearer, username: kafka, key_id: k1, private_key_file: " + file(t, signer.KeyPEM()),
	} {
		assert.NoError(t, read(t, connect(t, "url: %s\nauth: {%s}", address, auth)), auth)
	}
}

func TestTokenURLAndScopeAreUsed(t *testing.T) {
	in := fake.New(fake.Options{})
	require.NoError(t, read(t, connect(t, "url: %s\nauth: {type: oauth2, client_id: %s, client_secret: %s, scope: a b, token_url: '%s/oauth_token.do?tenant=1'}",
		serve(t, in), fake.ClientID, fake.ClientSecret, serve(t, in))))
	request := in.Requests()[0]
	form, err := url.ParseQuery(string(request.Body))
	require.NoError(t, err)
	assert.Equal(t, "a b", form.Get("scope"))
	assert.Equal(t, "1", request.Params.Get("tenant"))
}

func TestRotatedPasswordFileNeedsNoRestart(t *testing.T) {
	in, path := fake.New(fake.Options{}), file(t, []byte(fake.Password))
	client := connect(t, "url: %s\nauth: {username: kafka, password_file: %s}", serve(t, in), path)
	require.NoError(t, read(t, client))

	in.Set(func(s *fake.Settings) { s.Password = "new: pässword" })
	require.NoError(t, os.Remove(path))
	require.Equal(t, servicenow.KindCredentials, servicenow.KindOf(read(t, client)))
	require.NoError(t, os.WriteFile(path, []byte("new: pässword\n"), 0o600))
	assert.NoError(t, read(t, client))
	assert.False(t, in.LockedOut())
}

func TestComponentsOfOneUserShareThrottling(t *testing.T) {
	in := fake.New(fake.Options{})
	address := serve(t, in)
	input, output := connect(t, "url: %s\n"+basicLogin, address), connect(t, "url: %s/\n"+basicLogin, address)
	ofAnotherUser := connect(t, "url: %s\n"+oauthLogin, address)
	in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.RateLimited}))
	require.Error(t, read(t, input))
	assert.False(t, output.PausedUntil().IsZero())
	assert.Equal(t, input.PausedUntil(), output.PausedUntil())
	assert.True(t, ofAnotherUser.PausedUntil().IsZero())
}
