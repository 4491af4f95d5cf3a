package fake

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"syscall"
)

// URL is a name for an instance that is reached through Transport, which ignores the host.
const URL = "https://fake.service-now.invalid"

// ServeHTTP implements http.Handler.
func (in *Instance) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	origin := "http://" + r.Host
	if r.TLS != nil {
		origin = "https://" + r.Host
	}
	a := in.respond(r, origin)
	defer recycle(a.body)
	if a.delivery != Timeout && a.delivery != Reset {
		maps.Copy(w.Header(), a.header)
		w.WriteHeader(a.status)
		_, _ = io.Copy(w, a.delivered(r.Context())) // a client that has gone needs no answer
		if a.delivery == "" {
			return
		}
		_ = http.NewResponseController(w).Flush()
	}
	if a.delivery == Timeout || a.delivery == StalledBody {
		<-r.Context().Done()
	}
	panic(http.ErrAbortHandler) // net/http's way to break the connection
}

func (a *answer) delivered(ctx context.Context) io.Reader {
	body := a.body
	if a.delivery != "" {
		body = body[:len(body)/2]
	}
	return slowly(ctx, bytes.NewReader(body), a.bytesPerSecond)
}

// Transport returns a RoundTripper that reaches the instance without sockets or goroutines, so it works on virtual time.
func (in *Instance) Transport() http.RoundTripper { return transport{in} }

type transport struct{ in *Instance }

var errReset = &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
	}
	ctx := r.Context()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	a := t.in.respond(r, r.URL.Scheme+"://"+r.URL.Host)
	if a.delivery == Timeout {
		<-ctx.Done()
	}
	if ctx.Err() != nil || a.delivery == Reset {
		return nil, cmp.Or[error](context.Cause(ctx), errReset)
	}
	body := &responseBody{data: a.delivered(ctx), delivery: a.delivery}
	body.ctx, body.cancel = context.WithCancelCause(ctx)
	return &http.Response{
		Status: strconv.Itoa(a.status) + " " + http.StatusText(a.status), StatusCode: a.status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: a.header, Body: body, ContentLength: -1, Request: r,
	}, nil
}

type responseBody struct {
	ctx      context.Context // ends with the request, or when the body is closed
	cancel   context.CancelCauseFunc
	data     io.Reader
	delivery FaultKind
}

func (b *responseBody) Read(p []byte) (int, error) {
	n, err := b.data.Read(p)
	switch {
	case b.ctx.Err() != nil:
		return 0, context.Cause(b.ctx)
	case err == nil:
		return n, nil
	case b.delivery == ResetMidBody:
		return 0, errReset
	case b.delivery == StalledBody:
		<-b.ctx.Done()
		return 0, context.Cause(b.ctx)
	}
	return 0, io.EOF
}

func (b *responseBody) Close() error {
	b.cancel(net.ErrClosed)
	return nil
}
