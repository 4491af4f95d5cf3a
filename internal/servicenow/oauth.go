package servicenow

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/snconnect/snconnect/internal/wait"
)

// Grant is an OAuth 2.0 grant.
type Grant string

// The supported grants.
const (
	GrantClientCredentials Grant = "client_credentials"
	GrantPassword          Grant = "password"
	GrantJWTBearer         Grant = "jwt_bearer"
)

// OAuth holds the public half of an OAuth login. Auth.Username is the user of the password and JWT bearer grants.
type OAuth struct {
	Grant    Grant
	ClientID string
	// TokenURL defaults to the instance's /oauth_token.do.
	TokenURL string
	Scope    string
	// KeyID and Issuer are for the JWT bearer grant. Issuer defaults to ClientID.
	KeyID, Issuer string
}

// renewalMargin is small because the instance hands back the same token until that has expired.
const renewalMargin = time.Second

const tokenRefused = "the OAuth token endpoint refused the credentials"

type oauthCredentials struct {
	*secretStore
	conf     OAuth
	username string
	http     *http.Client
	// renewing lets one request renew the token while the others wait.
	renewing wait.Lock
	current  atomic.Pointer[accessToken]
	refusals atomic.Int64
}

type accessToken struct {
	*oauth2.Token
	worked, refused atomic.Bool
}

func (t *accessToken) usable() bool {
	return t != nil && !t.refused.Load() && (t.Expiry.IsZero() || time.Until(t.Expiry) > renewalMargin)
}

func (t *accessToken) accepted() { t.worked.Store(true) }

func (t *accessToken) expired() bool {
	// Requests that carried one token together count as one failure.
	alreadyRefused := t.refused.Swap(true)
	return alreadyRefused || t.worked.Load()
}

func newOAuthCredentials(conf Config, store *secretStore, transport http.RoundTripper) (credentials, error) {
	auth := conf.Auth
	o := &oauthCredentials{secretStore: store, conf: auth.OAuth, username: auth.Username}
	o.http = &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if o.conf.TokenURL == "" {
		o.conf.TokenURL = conf.URL.String() + "/oauth_token.do"
	}
	if parsed, err := url.Parse(o.conf.TokenURL); err != nil || parsed.Host == "" || !strings.HasPrefix(parsed.Scheme, "http") {
		return nil, errors.New("auth.token_url is not an http or https URL: correct it, or leave it out to use the instance's")
	}
	needs := func(fields string) error {
		return fmt.Errorf("the OAuth grant %s needs %s; one of them is empty", o.conf.Grant, fields)
	}
	secrets := auth.Secrets
	switch o.conf.Grant {
	case GrantClientCredentials:
		if o.conf.ClientID == "" || secrets.ClientSecret == "" {
			return nil, needs("auth.client_id and auth.client_secret")
		}
	case GrantPassword:
		if o.conf.ClientID == "" || auth.Username == "" || secrets.Password == "" {
			return nil, needs("auth.client_id, auth.username and auth.password")
		}
	case GrantJWTBearer:
		if o.conf.ClientID == "" || auth.Username == "" || secrets.PrivateKey == "" {
			return nil, needs("auth.client_id, auth.username and auth.private_key")
		}
		if _, err := o.assertion(); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("auth.grant %q is unknown: use client_credentials, password or jwt_bearer", o.conf.Grant)
	}
	return o, nil
}

func (o *oauthCredentials) authorize(ctx context.Context, header http.Header) (login, *Error) {
	token, failure := o.token(ctx)
	if failure != nil {
		return noToken{}, failure
	}
	if token == nil {
		return notTried{}, &Error{Kind: KindCredentials, what: tokenRefused}
	}
	header.Set("Authorization", "Bearer "+token.AccessToken)
	return token, nil
}

// notTried is the login of a request that shares another's refusal, and so adds no failure of its own.
type notTried struct{ noToken }

func (notTried) expired() bool { return true }

// token returns neither a token nor a failure when the renewal that it waited for was refused.
func (o *oauthCredentials) token(ctx context.Context) (*accessToken, *Error) {
	if token := o.current.Load(); token.usable() {
		return token, nil
	}
	refusalsBefore := o.refusals.Load()
	if err := o.renewing.Lock(ctx); err != nil {
		return nil, classifyTransport(err, false)
	}
	defer o.renewing.Unlock()
	old := o.current.Load()
	if old.usable() {
		return old, nil
	}
	// Requests queued behind a refused renewal must not each try the password again.
	if o.refusals.Load() != refusalsBefore {
		return nil, nil
	}

	ctx = context.WithValue(ctx, oauth2.HTTPClient, o.http)
	if old != nil && old.RefreshToken != "" {
		fresh, err := o.endpoint().TokenSource(ctx, &oauth2.Token{RefreshToken: old.RefreshToken}).Token()
		if err == nil {
			return o.keep(fresh), nil
		}
		if failure := classifyTokenError(err); failure.Kind != KindCredentials {
			return nil, failure
		}
		o.current.Store(nil)
	}
	fresh, err := o.grant(ctx)
	if err != nil {
		failure := classifyTokenError(err)
		if failure.Kind == KindCredentials {
			// The queued requests may try again before the guard hears of this refusal, so read a rotated secret now.
			o.reload()
			o.refusals.Add(1)
		}
		return nil, failure
	}
	return o.keep(fresh), nil
}

func (o *oauthCredentials) keep(fresh *oauth2.Token) *accessToken {
	token := &accessToken{Token: fresh}
	o.current.Store(token)
	return token
}

func (o *oauthCredentials) endpoint() *oauth2.Config {
	return &oauth2.Config{
		ClientID: o.conf.ClientID, ClientSecret: o.get().ClientSecret, Scopes: strings.Fields(o.conf.Scope),
		// Left to detect the style, the library would try every wrong password twice.
		Endpoint: oauth2.Endpoint{TokenURL: o.conf.TokenURL, AuthStyle: oauth2.AuthStyleInParams},
	}
}

func (o *oauthCredentials) grant(ctx context.Context) (*oauth2.Token, error) {
	endpoint := o.endpoint()
	if o.conf.Grant == GrantPassword {
		return endpoint.PasswordCredentialsToken(ctx, o.username, o.get().Password)
	}
	request := clientcredentials.Config{
		ClientID: endpoint.ClientID, ClientSecret: endpoint.ClientSecret, Scopes: endpoint.Scopes,
		TokenURL: o.conf.TokenURL, AuthStyle: oauth2.AuthStyleInParams,
	}
	if o.conf.Grant == GrantJWTBearer {
		assertion, err := o.assertion()
		if err != nil {
			return nil, err
		}
		request.EndpointParams = url.Values{"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "assertion": {assertion}}
	}
	return request.Token(ctx)
}

// classifyTokenError never quotes the endpoint's body, which may echo the form that held the secrets.
func classifyTokenError(err error) *Error {
	refused, ok := errors.AsType[*oauth2.RetrieveError](err)
	if !ok {
		if _, ok := errors.AsType[*url.Error](err); ok {
			return classifyTransport(err, false)
		}
		return &Error{Kind: KindNotRun, what: "the OAuth token endpoint's answer holds no token",
			remedy: "check url and auth.token_url, and that the instance is awake"}
	}
	status := refused.Response.StatusCode
	if status == http.StatusBadRequest || status == http.StatusUnauthorized || status == http.StatusForbidden ||
		(status == http.StatusOK && refused.ErrorCode != "") {
		return &Error{Kind: KindCredentials, Status: status, what: tokenRefused}
	}
	failure := classifyStatus(&Response{Status: status, Header: refused.Response.Header})
	if failure == nil || !failure.Transient() {
		failure = &Error{Kind: KindNotRun, Status: status, what: "no token came back", remedy: "check auth.token_url, and base_path behind a gateway"}
	}
	failure.Sent, failure.what = false, "asking for an OAuth token: "+failure.what
	return failure
}

func (o *oauthCredentials) canLock() bool { return false }

func (o *oauthCredentials) secrets() []string {
	secrets := []string{o.get().Password, o.get().ClientSecret}
	if token := o.current.Load(); token != nil {
		secrets = append(secrets, token.AccessToken, token.RefreshToken)
	}
	return secrets
}

func (o *oauthCredentials) remedy() string {
	switch o.conf.Grant {
	case GrantPassword:
		return "check auth.client_id, auth.client_secret, auth.username and auth.password, and that the user is active and not locked out"
	case GrantJWTBearer:
		return "check auth.client_id, auth.client_secret, auth.username, auth.key_id and auth.private_key against the JWT endpoint and its verifier map, and this machine's clock"
	default:
		return "check auth.client_id and auth.client_secret, that the application has an OAuth Application User, " +
			"and that glide.oauth.inbound.client.credential.grant_type.enabled is true"
	}
}
