package servicenow

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/wait"
)

const callers = 8

var (
	oneUser    = ListRequest{Table: "sys_user", Fields: []string{"sys_id"}, Limit: 1}
	createUser = Request{Method: http.MethodPost, Path: TablePath("sys_user"), Body: []byte(`{"name":"Service Desk Agent 7"}`)}
)

// virtually runs a subtest on virtual time, with an instance of its own.
func virtually(t *testing.T, name string, test func(t *testing.T, in *fake.Instance)) {
	t.Run(name, func(t *testing.T) { onVirtualTime(t, test) })
}

func onVirtualTime(t *testing.T, test func(t *testing.T, in *fake.Instance)) {
	synctest.Test(t, func(t *testing.T) { test(t, fake.New(fake.Options{})) })
}

func basicAuth(password string) Auth {
	return Auth{Type: AuthBasic, Username: fake.Username, Secrets: Secrets{Password: password}}
}

func oauthLogin(grant Grant) Auth {
	return Auth{
		Type: AuthOAuth2, Username: fake.Username, OAuth: OAuth{Grant: grant, ClientID: fake.ClientID},
		Secrets: Secrets{Password: fake.Password, ClientSecret: fake.ClientSecret},
	}
}

// connect fills in what conf leaves out: the instance's address and transport, and its basic login.
func connect(t testing.TB, in *fake.Instance, conf Config) *Client {
	t.Helper()
	if conf.URL == nil {
		conf.URL, _ = ParseURL(fake.URL)
		if conf.Transport == nil {
			conf.Transport = in.Transport()
		}
	}
	if conf.Auth.Type == "" {
		conf.Auth = basicAuth(fake.Password)
	}
	client, err := New(conf)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// connectTo reaches a server on loopback through the real transport.
func connectTo(t testing.TB, address string, conf Config) *Client {
	t.Helper()
	var err error
	conf.URL, err = ParseURL(address)
	require.NoError(t, err)
	return connect(t, nil, conf)
}

func read(ctx context.Context, client *Client) error {
	_, err := client.ListOnce(ctx, oneUser)
	return err
}

func failureOf(t testing.TB, err error) *Error {
	t.Helper()
	failure, ok := errors.AsType[*Error](err)
	require.True(t, ok, "want an *Error, got %v", err)
	return failure
}

func together(n int, work func()) {
	var group sync.WaitGroup
	for range n {
		group.Go(work)
	}
	group.Wait()
}

// hammer has callers read from each client for d, pausing only after a failure.
func hammer(t *testing.T, d time.Duration, clients ...*Client) {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	var group sync.WaitGroup
	for i := range callers {
		group.Go(func() {
			for ctx.Err() == nil {
				if read(ctx, clients[i%len(clients)]) != nil {
					_ = wait.Sleep(ctx, time.Second)
				}
			}
		})
	}
	group.Wait()
}

func setLatency(in *fake.Instance, d time.Duration) {
	in.Set(func(s *fake.Settings) { s.Latency.PerRequest = d })
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// answering stands in for a gateway that gives answers which an instance never would. header is names and values in turn.
func answering(status int, body string, header ...string) http.RoundTripper {
	return roundTripper(func(*http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body)), ContentLength: -1}
		for i := 0; i < len(header); i += 2 {
			resp.Header.Set(header[i], header[i+1])
		}
		return resp, nil
	})
}

type recorder struct {
	mu            sync.Mutex
	statuses      []int
	retries       int
	throttled     time.Duration
	waited        time.Duration
	budget, limit int
	warnings      []string
}

func (r *recorder) Request(_ string, status int, _ time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.statuses = append(r.statuses, status)
}

func (r *recorder) Retry() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retries++
}

func (r *recorder) Throttled(pause time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.throttled += pause
}

func (r *recorder) WaitedForBudget(wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waited += wait
}

func (r *recorder) Limits(budget, instance int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.budget, r.limit = budget, instance
}

func (r *recorder) Warn(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warnings = append(r.warnings, text)
}
