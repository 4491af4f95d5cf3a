package fake

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

const (
	lockoutFailures = 5
	lockoutTime     = 15 * time.Minute
	jwtBearerGrant  = "urn:ietf:params:oauth:grant-type:jwt-bearer"
)

type logins struct {
	failures     int // in a row
	lockedUntil  time.Time
	accepted     int
	issued       int
	expiries     map[string]time.Time // by access token
	accessToken  string               // the newest
	refreshToken string
	usedJTIs     map[string]bool
}

// RevokeTokens invalidates every access token and, if asked, the refresh token.
func (in *Instance) RevokeTokens(refreshToo bool) {
	defer in.lock()()
	clear(in.logins.expiries)
	if refreshToo {
		in.logins.refreshToken = ""
	}
}

// LockedOut reports whether bad passwords have locked the user.
func (in *Instance) LockedOut() bool {
	defer in.lock()()
	return in.lockedOut()
}

func (in *Instance) lockedOut() bool { return in.now().Before(in.logins.lockedUntil) }

// authenticate returns the refusal, or nil.
func (in *Instance) authenticate(r *http.Request, req *Request) *answer {
	s := in.settings
	var accepted bool
	if user, password, basic := r.BasicAuth(); basic {
		accepted = in.checkPassword(user, password) && !s.NoBasicAuth
		if accepted && s.RequireMFA {
			a := unauthorized()
			a.header.Set("X-MFA_TOKEN", "invalid")
			return a
		}
	} else if token, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); bearer {
		accepted = in.now().Before(in.logins.expiries[token])
	} else if key := cmp.Or(r.Header.Get("x-sn-apikey"), req.Params.Get("x-sn-apikey")); key != "" {
		accepted = key == s.APIKey
	} else {
		accepted = r.TLS != nil && len(r.TLS.VerifiedChains) > 0
	}
	if !accepted || in.lockedOut() {
		return unauthorized()
	}
	if in.logins.accepted++; s.SpuriousUnauthorized > 0 && in.logins.accepted%s.SpuriousUnauthorized == 0 {
		return unauthorized()
	}
	return nil
}

func (in *Instance) checkPassword(user, password string) bool {
	known := strings.EqualFold(user, in.settings.Username)
	if known && password == in.settings.Password && !in.lockedOut() {
		in.logins.failures = 0
		return true
	}
	in.journal.stats.FailedLogins++
	if known && !in.settings.NoLockout && !in.lockedOut() {
		if in.logins.failures++; in.logins.failures >= lockoutFailures {
			in.logins.failures, in.logins.lockedUntil = 0, in.now().Add(lockoutTime)
		}
	}
	return false
}

func (in *Instance) token(req *Request) *answer {
	defer in.lock()()
	form, err := url.ParseQuery(string(req.Body))
	if id, secret, inHeader := (&http.Request{Header: req.Header}).BasicAuth(); inHeader && !form.Has("client_secret") && !in.settings.PublicClient {
		form.Set("client_id", id)
		form.Set("client_secret", secret)
	}
	isForm := strings.HasPrefix(req.Header.Get("Content-Type"), "application/x-www-form-urlencoded")
	if err != nil || !isForm || req.Method != http.MethodPost || !in.grants(form) {
		return jsonAnswer(http.StatusUnauthorized, []byte(`{"error_description":"access_denied","error":"server_error"}`))
	}
	l, now, lifetime := &in.logins, in.now(), cmp.Or(in.settings.TokenLifetime, 30*time.Minute)
	if in.settings.FreshTokens || !now.Before(l.expiries[l.accessToken]) {
		l.accessToken = in.newToken("access")
		l.expiries[l.accessToken] = now.Add(lifetime)
	}
	if !in.settings.FullExpiresIn {
		lifetime = l.expiries[l.accessToken].Sub(now)
	}
	body := fmt.Appendf(nil, `{"access_token":%q,"scope":"useraccount","token_type":"Bearer","expires_in":%d`, l.accessToken, lifetime/time.Second)
	if grant := form.Get("grant_type"); grant == "password" || grant == "refresh_token" {
		if l.refreshToken == "" {
			l.refreshToken = in.newToken("refresh")
		}
		body = fmt.Appendf(body, `,"refresh_token":%q`, l.refreshToken)
	}
	return jsonAnswer(http.StatusOK, append(body, '}'))
}

func (in *Instance) newToken(purpose string) string {
	in.logins.issued++
	return "fake-" + purpose + "-token-" + stableID(purpose, fmt.Sprint(in.options.Seed, in.logins.issued))
}

func (in *Instance) grants(form url.Values) bool {
	s := in.settings
	if form.Get("client_id") != s.ClientID || !s.PublicClient && form.Get("client_secret") != s.ClientSecret {
		return false
	}
	switch form.Get("grant_type") {
	case "client_credentials":
		return !s.NoClientCredentials
	case "password":
		return in.checkPassword(form.Get("username"), form.Get("password"))
	case "refresh_token":
		return in.logins.refreshToken != "" && form.Get("refresh_token") == in.logins.refreshToken
	case jwtBearerGrant:
		return s.JWTKey != nil && in.acceptsAssertion(form.Get("assertion"))
	}
	return false
}

func (in *Instance) acceptsAssertion(assertion string) bool {
	s := in.settings
	var claims jwt.RegisteredClaims
	token, err := jwt.ParseWithClaims(assertion, &claims, func(*jwt.Token) (any, error) { return s.JWTKey, nil },
		jwt.WithValidMethods([]string{"RS256", "RS384", "RS512", "ES256", "ES384", "ES512"}),
		jwt.WithAudience(s.ClientID), jwt.WithSubject(s.Username), jwt.WithExpirationRequired(),
		jwt.WithLeeway(300*time.Second), jwt.WithTimeFunc(in.now))
	if err != nil || claims.ID == "" || in.logins.usedJTIs[claims.ID] || s.JWTKeyID != "" && token.Header["kid"] != s.JWTKeyID {
		return false
	}
	in.logins.usedJTIs[claims.ID] = true
	return true
}
