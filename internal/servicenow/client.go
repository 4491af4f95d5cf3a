// Package servicenow is a client for ServiceNow's REST APIs that trusts no answer and is a good tenant.
package servicenow

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/version"
)

// Defaults for the fields of Config.
const (
	DefaultMaxConcurrent = 8
	// DefaultTimeout is above the instance's own 60 s quota, so that it gets to say why it gave up.
	DefaultTimeout          = 90 * time.Second
	DefaultMaxResponseBytes = 64 << 20
)

// Config describes a connection. Zero values take the defaults.
type Config struct {
	// URL has a path only behind a gateway; see ParseBasePath.
	URL  *url.URL
	Auth Auth
	// Headers go with every request to URL's host, token requests included. Their values are secrets.
	Headers map[string]string
	// FreshSessions sends no cookies, so that every request leaves a session on the instance.
	FreshSessions bool
	// MaxConcurrent bounds requests to the instance. Among clients that share a Registry the smallest value holds.
	MaxConcurrent int
	// RequestsPerHour is the user's budget; 0 is none. Among clients that share a Registry the smallest holds for all.
	RequestsPerHour int
	// Timeout covers one request from its sending to the last byte of its answer. For a file it starts again whenever bytes move.
	Timeout time.Duration
	// MaxResponseBytes caps an answer's size after decompression.
	MaxResponseBytes int64
	Retry            RetryPolicy
	TLS              *tls.Config
	// Proxy overrides HTTPS_PROXY and NO_PROXY.
	Proxy *url.URL
	// Transport replaces the network, and with it TLS and Proxy.
	Transport http.RoundTripper
	// Registry is shared by clients that must share limits. Nil gives the client limits of its own.
	Registry *Registry
	Observer Observer
}

// Observer is told what a client does, for metrics and the log.
type Observer interface {
	// Request reports a finished request; status is 0 when no answer came.
	Request(method string, status int, took time.Duration)
	// Retry reports a request that is about to be repeated.
	Retry()
	// Throttled reports time by which a 429 put off all requests.
	Throttled(pause time.Duration)
	// WaitedForBudget reports time by which the budget put off one request.
	WaitedForBudget(wait time.Duration)
	// Limits reports a change of the budget in force, or of the instance's own limit. Either is 0 when there is none.
	Limits(budget, instance int)
	// Warn passes on a cause and its remedy.
	Warn(text string)
}

type noObserver struct{}

func (noObserver) Request(string, int, time.Duration) {}
func (noObserver) WaitedForBudget(time.Duration)      {}
func (noObserver) Limits(int, int)                    {}
func (noObserver) Warn(string)                        {}
func (noObserver) Retry()                             {}
func (noObserver) Throttled(time.Duration)            {}

// Client talks to one instance as one user. It is safe for concurrent use.
type Client struct {
	conf        Config
	transport   http.RoundTripper
	credentials credentials
	limiter     *limiter
	account     *account
	spending    *spending
	guard       *loginGuard
	clock       instanceClock
	loggedIn    atomic.Bool
	leave       func()
}

var userAgent = "snconnect/" + version.Version

// New checks the configuration and makes no request.
func New(conf Config) (*Client, error) {
	conf.setDefaults()
	c := &Client{conf: conf, transport: conf.Transport}
	if c.transport == nil {
		c.transport = newTransport(conf)
	}
	header, err := checkHeaders(conf.Headers, conf.Auth.Type)
	if err != nil {
		return nil, err
	}
	if len(header) > 0 {
		c.transport = headerTransport{next: c.transport, host: conf.URL, header: header}
	}
	c.limiter, c.account, c.guard = conf.Registry.join(c.Host(), conf.Auth)
	forTokens := tokenCounter{next: c.transport, host: conf.URL.Host, budget: &c.account.budget}
	if c.credentials, err = newCredentials(conf, forTokens); err != nil {
		return nil, err
	}
	if !conf.FreshSessions {
		c.transport = newSessionTransport(conf, c.transport, c.credentials)
	}
	var leaveBudget func()
	c.spending, leaveBudget = newSpending(c.account, conf)
	leaveSlots := c.limiter.limitTo(conf.MaxConcurrent)
	c.leave = sync.OnceFunc(func() {
		leaveSlots()
		leaveBudget()
	})
	return c, nil
}

func (conf *Config) setDefaults() {
	if conf.MaxConcurrent <= 0 {
		conf.MaxConcurrent = DefaultMaxConcurrent
	}
	if conf.Timeout <= 0 {
		conf.Timeout = DefaultTimeout
	}
	if conf.MaxResponseBytes <= 0 {
		conf.MaxResponseBytes = DefaultMaxResponseBytes
	}
	if conf.Retry == (RetryPolicy{}) {
		conf.Retry = DefaultRetry
	}
	if conf.Registry == nil {
		conf.Registry = &Registry{}
	}
	if conf.Observer == nil {
		conf.Observer = noObserver{}
	}
}

// newTransport is used without an http.Client, so no redirect is followed: Go turns a redirected POST into a GET.
func newTransport(conf Config) *http.Transport {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = conf.TLS
	transport.MaxIdleConnsPerHost = conf.MaxConcurrent
	transport.IdleConnTimeout = 15 * time.Second // The instance closes at 20 s, and a write must not race that.
	transport.DisableCompression = true          // readBody decompresses, under the size cap.
	transport.ReadBufferSize = 64 << 10
	// One dead HTTP/2 connection would stall every request and leave every write in flight in doubt.
	transport.ForceAttemptHTTP2 = false
	transport.Protocols = new(http.Protocols)
	transport.Protocols.SetHTTP1(true)
	if conf.Proxy != nil {
		transport.Proxy = http.ProxyURL(conf.Proxy)
	}
	return transport
}

// Close gives up the client's say in the shared limits, and its idle connections.
func (c *Client) Close() {
	c.leave()
	closeIdleConnections(c.transport)
}

// Host identifies the instance: its lower-case host, with the port unless that is the default, and with the base
// path, since one gateway may stand before several instances.
func (c *Client) Host() string { return c.conf.URL.Host + c.conf.URL.Path }

// MaxConcurrent is the configured bound on requests in flight.
func (c *Client) MaxConcurrent() int { return c.conf.MaxConcurrent }

// LoggedIn reports whether the instance has ever accepted this client's credentials. It tells credentials that were
// wrong from the start, which end a run, from ones that changed under it, which hold it.
func (c *Client) LoggedIn() bool { return c.loggedIn.Load() }

// Now is a time that the instance's clock has certainly reached, and less than a second behind it once a list has been
// read. Until then it is the local time.
func (c *Client) Now() time.Time { return c.clock.now() }

// NowStamp is the second that Now lies in.
func (c *Client) NowStamp() Stamp { return StampOf(c.Now()) }

// StampAt is the instance's second at a time that was taken from the local clock.
func (c *Client) StampAt(local time.Time) Stamp { return StampOf(c.Now().Add(-time.Since(local))) }
