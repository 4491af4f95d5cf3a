package control

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/status"
)

// The variables that the client reads.
const (
	// TokenVariable holds what a process asks for before it changes anything.
	TokenVariable = "SNCONNECT_CONTROL_TOKEN"
	// PasswordVariable holds the password of http.basic_auth, of which a pipeline has only a hash.
	PasswordVariable = "SNCONNECT_HTTP_PASSWORD"
)

const (
	// TokenHeader carries the token when http.basic_auth needs the Authorization header for itself.
	TokenHeader = "X-Snconnect-Token"

	dialTimeout, callTimeout = 3 * time.Second, time.Minute
	maxAnswerBytes           = 16 << 20
)

// ErrNoProcess means that no snconnect could be found at the pipeline's http.address. Nothing was delivered.
var ErrNoProcess = errors.New("no running snconnect can be reached")

// Client calls the console's routes on the process that runs a pipeline.
type Client struct {
	listener pipeline.Listener
	base     url.URL
	http     *http.Client
}

// NewClient makes no request.
func NewClient(file *pipeline.File) (*Client, error) { return NewClientAt(file.Listener()) }

// NewClientAt is NewClient for a file that is not a pipeline.
func NewClientAt(listener pipeline.Listener) (*Client, error) {
	c := &Client{listener: listener}
	if !listener.Enabled {
		return c, nil
	}
	host, port, err := net.SplitHostPort(listener.Address)
	if err != nil {
		return nil, fmt.Errorf("http.address: %w; write it as host:port", err)
	}
	// Go serves IPv4 on every wildcard, even [::].
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	// Benthos serves each route both with and without http.root_path.
	c.base = url.URL{Scheme: "http", Host: net.JoinHostPort(host, port), Path: "/servicenow/"}
	// No proxy and no redirect, since the token is for this process alone.
	transport := &http.Transport{DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, DisableKeepAlives: true}
	if listener.CertFile != "" {
		c.base.Scheme = "https"
		if transport.TLSClientConfig, err = trusting(listener.CertFile); err != nil {
			return nil, fmt.Errorf("http.cert_file: %w", err)
		}
	}
	c.http = &http.Client{
		Transport: transport, Timeout: callTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c, nil
}

// URL is the console's address. It is empty under http.enabled: false.
func (c *Client) URL() string { return c.base.String() }

// Status returns what the process is doing, or ErrNoProcess.
func (c *Client) Status(ctx context.Context) (status.Report, error) {
	var report status.Report
	err := c.call(ctx, http.MethodGet, "status", nil, nil, &report)
	if err == nil && !report.Running {
		err = c.noProcess("another program answers there")
	}
	return report, err
}

// RejectHeld fails the messages that the output with a label is holding, or those of every output if that is empty.
func (c *Client) RejectHeld(ctx context.Context, label string) (rejected int, err error) {
	return c.RejectHeldOf(ctx, status.Output{Label: label})
}

// RejectHeldOf is RejectHeld for an output that Status has shown.
func (c *Client) RejectHeldOf(ctx context.Context, output status.Output) (rejected int, err error) {
	var answer struct{ Rejected int }
	err = c.post(ctx, "reject-held", struct {
		Stream string `json:"stream,omitempty"`
		Label  string `json:"label,omitempty"`
	}{output.Stream, output.Label}, &answer)
	return answer.Rejected, err
}

func (c *Client) post(ctx context.Context, route string, body, answer any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.call(ctx, http.MethodPost, route, nil, data, answer)
}

func (c *Client) noProcess(why string) error {
	return fmt.Errorf("%w at %s (http.address): %s", ErrNoProcess, c.base.Host, why)
}

func (c *Client) call(ctx context.Context, method, route string, query url.Values, body []byte, answer any) error {
	if !c.listener.Enabled {
		return fmt.Errorf("%w, because the pipeline has http.enabled: false", ErrNoProcess)
	}
	address := c.base.JoinPath(route)
	address.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	c.setHeaders(req)
	resp, err := c.http.Do(req)
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" && ctx.Err() == nil {
		return c.noProcess(failure.Err.Error())
	}
	if err != nil {
		return fmt.Errorf("the process at %s (http.address) gave no answer: %w", c.base.Host, errors.Unwrap(err))
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes))
	switch {
	case err != nil:
		return fmt.Errorf("the answer of the process at %s was cut short: %w", c.base.Host, err)
	case resp.StatusCode != http.StatusOK:
		return c.refusal(resp.StatusCode, data)
	case json.Unmarshal(data, answer) != nil:
		return c.noProcess("another program answers there")
	}
	return nil
}

func (c *Client) setHeaders(req *http.Request) {
	if c.listener.BasicAuth {
		req.SetBasicAuth(c.listener.User, os.Getenv(PasswordVariable))
	}
	if req.Method != http.MethodPost {
		return
	}
	req.Header.Set("Content-Type", "application/json")
	switch token := strings.TrimSpace(os.Getenv(TokenVariable)); {
	case token == "":
	case c.listener.BasicAuth:
		req.Header.Set(TokenHeader, token)
	default:
		req.Header.Set("Authorization", "Bearer "+token)
	}
}

func (c *Client) refusal(code int, body []byte) error {
	var answer struct{ Error string }
	_ = json.Unmarshal(body, &answer) // Benthos' own refusals are plain text.
	switch {
	case answer.Error == "" && code == http.StatusUnauthorized:
		return fmt.Errorf("the process at %s refuses the login of http.basic_auth; set %s to its password", c.base.Host, PasswordVariable)
	case answer.Error == "" && code == http.StatusNotFound:
		return c.noProcess("what answers there has no console, so it is another program or an older snconnect")
	}
	return fmt.Errorf("the process at %s refuses: %s", c.base.Host, cmp.Or(answer.Error, http.StatusText(code)))
}
