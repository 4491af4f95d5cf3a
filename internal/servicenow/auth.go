package servicenow

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

// AuthType is a way to log in.
type AuthType string

// The ways to log in. AuthNone leaves it to the client certificate.
const (
	AuthBasic  AuthType = "basic"
	AuthOAuth2 AuthType = "oauth2"
	AuthAPIKey AuthType = "api_key"
	AuthNone   AuthType = "none"
)

// Auth holds the credentials.
type Auth struct {
	Type     AuthType
	Username string
	Secrets  Secrets
	OAuth    OAuth
	// Reload, if set, reads the secrets again after a refusal, so that a rotated secret file needs no restart.
	Reload func() (Secrets, error)
}

// Secrets are the parts of Auth that must never be shown.
type Secrets struct {
	Password     string
	APIKey       string
	ClientSecret string
	// PrivateKey signs JWT bearer assertions. It is PEM, and may be encrypted with PrivateKeyPassword.
	PrivateKey         string
	PrivateKeyPassword string
}

// identity names the account that failed logins count against.
func (a Auth) identity() string {
	if a.Type == AuthAPIKey {
		return a.Secrets.fingerprint()
	}
	return strings.Join([]string{string(a.Type), strings.ToLower(a.Username), a.OAuth.ClientID}, "\x00")
}

func (s Secrets) fingerprint() string {
	sum := sha256.Sum256([]byte(s.Password + "\x00" + s.APIKey + "\x00" + s.ClientSecret + "\x00" + s.PrivateKey))
	return string(sum[:])
}

// credentials put a login on requests.
type credentials interface {
	authorize(ctx context.Context, header http.Header) (login, *Error)
	// canLock reports whether every request presents a password.
	canLock() bool
	remedy() string
	reload()
	fingerprint() string
	secrets() []string
}

// login is the credential that one request carried.
type login interface {
	accepted()
	// expired takes in a 401, and reports whether it is only a token's end rather than a failed login.
	expired() bool
}

func newCredentials(conf Config, transport http.RoundTripper) (credentials, error) {
	auth := conf.Auth
	store := &secretStore{current: auth.Secrets, key: auth.Secrets.fingerprint(), read: auth.Reload}
	switch auth.Type {
	case AuthBasic:
		if auth.Username == "" || auth.Secrets.Password == "" {
			return nil, errors.New("auth.type basic needs auth.username and auth.password (or password_file); one of them is empty")
		}
		if strings.Contains(auth.Username, ":") {
			return nil, errors.New("auth.username contains a colon, which basic authentication cannot carry: use OAuth or another user")
		}
	case AuthAPIKey:
		if auth.Secrets.APIKey == "" || strings.ContainsFunc(auth.Secrets.APIKey, isControl) {
			return nil, errors.New("auth.type api_key needs auth.api_key (or api_key_file), on one line")
		}
	case AuthOAuth2:
		return newOAuthCredentials(conf, store, transport)
	case AuthNone:
	default:
		return nil, fmt.Errorf("auth.type %q is unknown: use basic, oauth2, api_key or none", auth.Type)
	}
	return &fixedCredentials{secretStore: store, kind: auth.Type, username: auth.Username}, nil
}

type secretStore struct {
	mu      sync.Mutex
	current Secrets
	key     string
	read    func() (Secrets, error)
}

func (s *secretStore) get() Secrets {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

func (s *secretStore) fingerprint() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.key
}

// reload keeps the old secrets when the new ones cannot be read: a file being replaced is briefly missing.
func (s *secretStore) reload() {
	if s.read == nil {
		return
	}
	if fresh, err := s.read(); err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.current, s.key = fresh, fresh.fingerprint()
	}
}

// fixedCredentials send the same secret, or none, with every request.
type fixedCredentials struct {
	*secretStore
	kind     AuthType
	username string
}

func (f *fixedCredentials) authorize(_ context.Context, header http.Header) (login, *Error) {
	switch f.kind {
	case AuthBasic:
		header.Set("Authorization", "Basic "+f.basicToken())
	case AuthAPIKey:
		header.Set("X-Sn-Apikey", f.get().APIKey)
	}
	return noToken{}, nil
}

func (f *fixedCredentials) basicToken() string {
	return base64.StdEncoding.EncodeToString([]byte(f.username + ":" + f.get().Password))
}

func (f *fixedCredentials) canLock() bool { return f.kind == AuthBasic }

func (f *fixedCredentials) secrets() []string {
	return []string{f.basicToken(), f.get().Password, f.get().APIKey}
}

func (f *fixedCredentials) remedy() string {
	switch f.kind {
	case AuthBasic:
		return fmt.Sprintf("check auth.username (%s) and auth.password, and that the user is active, not locked out, "+
			"needs no password reset and has the role snc_basic_auth_api_access", f.username)
	case AuthAPIKey:
		return "check auth.api_key, that it has not expired, and that a REST API access policy allows it on this API"
	default:
		return "check that the certificate in tls.keystore is mapped to a user, or set auth.type and credentials"
	}
}

type noToken struct{}

func (noToken) accepted()     {}
func (noToken) expired() bool { return false }
