package servicenow

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/snconnect/snconnect/internal/wait"
)

// Request is one call to a REST API.
type Request struct {
	Method string
	// Path is already escaped; see TablePath and RecordPath.
	Path  string
	Query url.Values
	// Body is JSON or nil, unless ContentType says that it is a file of that type.
	Body        []byte
	ContentType string
	Download    *Download
	// MaxBytes, if above zero, lowers the client's cap on the size of the answer.
	MaxBytes int64
	// OnBudget, if set, is called when the request has to wait for the budget, and OnSlot when it stops waiting for its turn.
	OnBudget, OnSlot func()

	// items is how many requests a call to the Batch API holds.
	items int
}

// cost counts a batch's items too, since an instance's rate limit may.
func (r Request) cost() int { return 1 + r.items }

// Target is the request's path and query string.
func (r Request) Target() string {
	if len(r.Query) == 0 {
		return r.Path
	}
	// Bare commas keep lists of ids and fields a third shorter under the instance's URL limit.
	return r.Path + "?" + queryEscapes.Replace(r.Query.Encode())
}

var queryEscapes = strings.NewReplacer("%2C", ",", "+", "%20")

// Response is a complete answer.
type Response struct {
	Status int
	Header http.Header
	Body   []byte

	sentAt, answeredAt time.Time
	// inSession says that the request carried cookies.
	inSession bool
}

// Send makes a request and returns a 200, 201 or 204 that is not a web page. Anything else is an *Error, or ctx's error
// if it ended before the request left. Send repeats a request only after a 401, so it is safe for any write.
func (c *Client) Send(ctx context.Context, req Request) (*Response, error) {
	// Three tries cover an expired token followed by one of the refusals that valid credentials sometimes draw.
	// The guard lets a further one out only with a secret that has been rotated meanwhile.
	for tries := 1; ; tries++ {
		resp, err := c.sendOnce(ctx, req)
		failure, _ := errors.AsType[*Error](err)
		if failure == nil || failure.Kind != KindCredentials || tries == 3 {
			return resp, err
		}
	}
}

func (c *Client) sendOnce(ctx context.Context, req Request) (*Response, error) {
	attempt, err := c.admitUnlessWithdrawn(ctx, req)
	if err != nil {
		return nil, err
	}
	defer c.limiter.release()
	defer attempt.end()
	if req.OnSlot != nil {
		req.OnSlot()
	}

	ctx, moved, cancel := c.startTimeout(ctx, req)
	defer cancel()
	header := req.header()
	var resp *Response
	login, failure := c.credentials.authorize(ctx, header)
	if failure == nil {
		wait.Aside(func() { resp, failure = c.exchange(ctx, req, header, attempt, moved) })
	} else {
		c.spending.giveBack(req)
	}
	if failure == nil && (req.Download == nil || resp.Status != http.StatusOK) {
		failure = c.Classify(resp)
	}

	switch {
	case failure == nil:
		c.limiter.succeeded()
	case failure.Kind == KindCredentials:
		failure.remedy = c.credentials.remedy()
		if !login.expired() {
			attempt.refused(failure, resp != nil && resp.inSession)
		}
		return nil, failure
	case failure.Kind == KindThrottled || !failure.RetryAt.IsZero():
		c.throttle(attempt.began, failure.RetryAt)
	}
	// A refusal without the instance's own message comes from a gateway, before any login.
	if failure == nil || (failure.Status >= 400 && !failure.Transient() && failure.Message != "") {
		c.loggedIn.Store(true)
		login.accepted()
		attempt.accepted()
	}
	if failure != nil {
		return nil, failure
	}
	return resp, nil
}

func (c *Client) exchange(
	ctx context.Context, req Request, header http.Header, attempt *loginAttempt, moved watcher,
) (*Response, *Error) {
	// A transport that reports nothing leaves this false, so its failures count as sent.
	var unconnected atomic.Bool
	var connectedOnce atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { unconnected.Store(!connectedOnce.Load()) },
		GotConn: func(httptrace.GotConnInfo) { connectedOnce.Store(true); unconnected.Store(false) },
	})
	var body io.Reader
	if req.Body != nil {
		body = bytes.NewReader(req.Body)
	}
	httpReq, err := http.NewRequestWithContext(ctx, req.Method, c.conf.URL.String()+req.Target(), body)
	if err != nil {
		c.spending.giveBack(req)
		return nil, &Error{Kind: KindRefused, what: "the request cannot be built", cause: err}
	}
	httpReq.Header = header
	if len(req.Body) > 0 {
		httpReq.Body = moved(httpReq.Body)
	}

	resp := &Response{sentAt: time.Now()}
	defer func() { c.conf.Observer.Request(req.Method, resp.Status, time.Since(resp.sentAt)) }()
	defer c.spending.sent(ctx, req, resp)
	httpResp, err := c.transport.RoundTrip(httpReq)
	if err != nil {
		return nil, c.transportFailure(ctx, req, err, !unconnected.Load())
	}
	defer func() { _ = httpResp.Body.Close() }()
	resp.Status, resp.Header, resp.answeredAt = httpResp.StatusCode, httpResp.Header, time.Now()
	resp.inSession = httpResp.Request != nil && httpResp.Request.Header.Get("Cookie") != ""
	if resp.Status < http.StatusBadRequest { // A refusal must first be taken in, since it may stop those who wait.
		attempt.end()
	}

	var maxBytes int64
	httpResp.Body = moved(httpResp.Body)
	resp.Body, maxBytes, err = c.readAnswer(req, httpResp)
	switch {
	case err == nil || resp.Status >= 400: // A failure's status is enough, whatever became of its body.
		return resp, nil
	case errors.Is(err, errBodyTooLarge):
		return nil, &Error{Kind: KindTooBig, Sent: true, InRows: true, remedy: "raise max_response_bytes, or ask for fewer fields",
			what: "the answer is larger than " + humanize.IBytes(uint64(maxBytes))}
	default:
		return nil, c.transportFailure(ctx, req, err, true)
	}
}

func (c *Client) transportFailure(ctx context.Context, req Request, err error, sent bool) *Error {
	if errors.Is(context.Cause(ctx), ErrTimeout) {
		err = fmt.Errorf("%w after %v", ErrTimeout, c.timeoutFor(ctx, req))
	}
	return classifyTransport(err, sent)
}

// ErrTimeout is in the chain of an *Error whose request ran past Config.Timeout.
var ErrTimeout = errors.New("timed out")
