package fake_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/fake/pki"
)

type token struct {
	Access    string `json:"access_token"`
	Refresh   string `json:"refresh_token"`
	ExpiresIn int    `json:"expires_in"`
	Error     string
}

// grant asks for a token, and uses it from then on.
func (c *client) grant(form string) (got token) {
	req := c.request("POST", "/oauth_token.do", "client_id="+fake.ClientID+"&client_secret="+fake.ClientSecret+"&grant_type="+form)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r, err := c.try(req)
	require.NoError(c.t, err)
	require.NoError(c.t, json.Unmarshal([]byte(r.body), &got))
	c.header.Set("Authorization", "Bearer "+got.Access)
	return got
}

func (c *client) status() int { return c.list("thing", "").status }

func TestFiveBadPasswordsInARowLockTheUser(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, fake.Options{})
		afterFailures := func(n int) int {
			c.Set(func(s *fake.Settings) { s.Password = "changed" })
			for range n {
				assert.Equal(t, 401, c.status())
			}
			c.Set(func(s *fake.Settings) { s.Password = fake.Password })
			return c.status()
		}
		assert.Equal(t, []int{200, 200, 401}, []int{afterFailures(4), afterFailures(4), afterFailures(5)})
		assert.True(t, c.LockedOut())
		time.Sleep(15 * time.Minute)
		assert.Equal(t, 200, c.status())
	})
}

func TestATokenIsReissuedUntilItExpiresOrIsRevoked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newClient(t, fake.Options{})
		first := c.grant("password&username=" + fake.Username + "&password=" + fake.Password)
		time.Sleep(20 * time.Minute)
		assert.Equal(t, token{Access: first.Access, Refresh: first.Refresh, ExpiresIn: 600}, c.grant("refresh_token&refresh_token="+first.Refresh))
		assert.Equal(t, 200, c.status())
		time.Sleep(10 * time.Minute)
		assert.Equal(t, 401, c.status())

		assert.Empty(t, c.grant("client_credentials").Refresh)
		assert.Equal(t, 200, c.status())
		c.RevokeTokens(true)
		assert.Equal(t, 401, c.status())
		assert.Equal(t, "server_error", c.grant("refresh_token&refresh_token="+first.Refresh).Error)
		c.Set(func(s *fake.Settings) { s.ClientSecret = "rotated" })
		assert.Equal(t, "server_error", c.grant("client_credentials").Error)
	})
}

func TestAnAssertionWorksOnce(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	c := newClient(t, fake.Options{Settings: fake.Settings{JWTKey: key.Public()}})
	exchange := func(jti, audience string) int {
		assertion, err := jwt.NewWithClaims(jwt.SigningMethodES256, jwt.RegisteredClaims{
			ID: jti, Subject: fake.Username, Audience: []string{audience}, ExpiresAt: jwt.NewNumericDate(time.Now().Add(time.Hour)),
		}).SignedString(key)
		require.NoError(t, err)
		c.grant("urn:ietf:params:oauth:grant-type:jwt-bearer&assertion=" + assertion)
		return c.status()
	}
	assert.Equal(t, []int{200, 401, 200, 401},
		[]int{exchange("1", fake.ClientID), exchange("1", fake.ClientID), exchange("2", fake.ClientID), exchange("3", "other")})
}

func TestAnAPIKeyLogsInButIsSometimesRefused(t *testing.T) {
	c := newClient(t, fake.Options{Settings: fake.Settings{SpuriousUnauthorized: 2}})
	c.header.Del("Authorization")
	assert.Equal(t, 401, c.status())
	c.header.Set("x-sn-apikey", fake.APIKey)
	assert.Equal(t, []int{200, 401, 200}, []int{c.status(), c.status(), c.status()})
}

func TestARevokedRoleDeniesEveryTable(t *testing.T) {
	c := newClient(t, fake.Options{Settings: fake.Settings{RoleRevoked: true}})
	assert.Contains(t, c.list("incident", "").body, "User Not Authorized")
	c.Set(func(s *fake.Settings) { s.RoleRevoked = false })
	assert.Equal(t, 200, c.status())
}

func TestAClientCertificateIsRequiredAndLogsIn(t *testing.T) {
	ca := pki.NewCA("test")
	c := newClient(t, fake.Options{})
	server := c.ServeTLS(new(ca.Server().TLS()), ca.Pool())
	defer server.Close()
	c.header.Del("Authorization")
	c.base, c.transport = server.URL, &http.Transport{TLSClientConfig: ca.ClientTLS("kafka")}
	assert.Equal(t, 200, c.status())
	c.transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.Pool()}}
	_, err := c.try(c.request("GET", incidents, ""))
	assert.Error(t, err)
}
