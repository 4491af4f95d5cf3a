package servicenow

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
)

// sessionCookie finds the instance's cookies in text that echoes a request.
var sessionCookie = regexp.MustCompile(`(?i)\b(JSESSIONID|glide_user\w*|glide_session\w*|BIGipServer[\w.-]*)=[^;\s"]+`)

// sessionTransport sends each request in a session of its own from the pool. It carries only the requests to the instance's
// APIs, so no cookie reaches a token endpoint.
//
// A session goes back only after a whole answer. A request that timed out, was cancelled or was cut off may still run on
// the instance, and the next one in its session would wait for it.
type sessionTransport struct {
	next        http.RoundTripper
	pool        *sessionPool
	settings    string // a digest of all that decides who is logged in, but the secrets that can change
	credentials credentials
}

func newSessionTransport(conf Config, next http.RoundTripper, credentials credentials) sessionTransport {
	digest := sha256.New()
	_, _ = fmt.Fprintf(digest, "%q %q %q %q", conf.URL, conf.Auth.identity(), conf.Auth.OAuth, conf.Headers) // A hash takes all.
	if conf.TLS != nil {
		for _, certificate := range conf.TLS.Certificates {
			_, _ = fmt.Fprintf(digest, " %x", certificate.Certificate)
		}
	}
	return sessionTransport{next: next, pool: &conf.Registry.sessions, settings: string(digest.Sum(nil)), credentials: credentials}
}

// login is the same for clients that may use each other's sessions. A cookie can let its bearer in, so that takes the same
// secrets as well as the same user.
func (t sessionTransport) login() string { return t.settings + t.credentials.fingerprint() }

func (t sessionTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	s := t.pool.take(t.login())
	req = req.Clone(req.Context())
	for _, cookie := range s.jar.Cookies(req.URL) {
		req.AddCookie(cookie)
	}
	resp, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	resp.Request = req // It shows whether cookies went along.
	s.jar.SetCookies(req.URL, resp.Cookies())
	giveBack := func() { t.pool.giveBack(s, resp.StatusCode) }
	if resp.Body == http.NoBody || resp.StatusCode == http.StatusNoContent {
		giveBack()
	} else {
		resp.Body = &watchedBody{ReadCloser: resp.Body, left: resp.ContentLength, atEnd: sync.OnceFunc(giveBack)}
	}
	return resp, nil
}

func (t sessionTransport) CloseIdleConnections() { closeIdleConnections(t.next) }

// watchedBody tells when it has been read to its end.
type watchedBody struct {
	io.ReadCloser
	left  int64 // negative when the length is unknown
	atEnd func()
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.left -= int64(n)
	if b.left == 0 || errors.Is(err, io.EOF) {
		b.atEnd()
	}
	return n, err
}
