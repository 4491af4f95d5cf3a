package servicenow

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"time"
)

// Download makes a Request's answer a file. Send returns any 200 for it, since only the caller can tell an HTML file from a
// login page; see Client.Classify. The request's MaxBytes takes the place of the client's cap.
type Download struct {
	// Size is what the file is expected to have, which spares copying it as it grows.
	Size int64
}

// isTransfer reports whether the request moves a file. Its timeout then starts again whenever bytes move.
func (r Request) isTransfer() bool { return r.ContentType != "" || r.Download != nil }

func (r Request) header() http.Header {
	header := http.Header{
		"Accept":          {"application/json"},
		"Content-Type":    {cmp.Or(r.ContentType, "application/json")},
		"Accept-Encoding": {"gzip"},
		"User-Agent":      {userAgent},
	}
	if r.Download != nil {
		// The instance filters a download by Accept, and a .gz file must not be taken for a compressed answer.
		header.Set("Accept", "*/*")
		header.Set("Accept-Encoding", "identity")
	}
	return header
}

const (
	// slowestDelivery is the speed, in bytes a second, that an upload is taken to keep up once it is out of sight.
	slowestDelivery = 64 << 10
	// longestDelivery is when the instance's load balancer gives up on a request.
	longestDelivery = 5 * time.Minute
)

// timeoutFor gives an upload more, since its bytes go on moving unseen: out of the sockets' buffers, which hold megabytes, or
// out of a proxy that has taken the whole file.
func (c *Client) timeoutFor(ctx context.Context, req Request) time.Duration {
	if !req.isTransfer() {
		return c.timeoutOf(ctx)
	}
	return c.timeoutOf(ctx) + min(time.Duration(len(req.Body)/slowestDelivery)*time.Second, longestDelivery)
}

// startTimeout returns a context that ends with ErrTimeout. moved wraps a body, so that reading it puts a transfer's end off.
func (c *Client) startTimeout(ctx context.Context, req Request) (_ context.Context, moved watcher, cancel func()) {
	timeout := c.timeoutFor(ctx, req)
	if !req.isTransfer() {
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, ErrTimeout)
		return ctx, func(body io.ReadCloser) io.ReadCloser { return body }, cancel
	}
	ctx, end := context.WithCancelCause(ctx)
	stall := time.AfterFunc(timeout, func() { end(ErrTimeout) })
	moved = func(body io.ReadCloser) io.ReadCloser { return movingBody{body, stall, timeout} }
	return ctx, moved, func() {
		stall.Stop()
		end(nil)
	}
}

type watcher func(io.ReadCloser) io.ReadCloser

type movingBody struct {
	io.ReadCloser
	stall   *time.Timer
	timeout time.Duration
}

func (b movingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.stall.Reset(b.timeout)
	}
	return n, err
}

// readAnswer returns the body, and the cap that it was read under.
func (c *Client) readAnswer(req Request, resp *http.Response) (body []byte, limit int64, err error) {
	limit = cmp.Or(req.MaxBytes, c.conf.MaxResponseBytes)
	if req.Download == nil {
		limit = min(limit, c.conf.MaxResponseBytes)
	}
	if req.Download == nil || resp.StatusCode != http.StatusOK || resp.Header.Get("Content-Encoding") != "" {
		body, err = readBody(resp, limit)
		return body, limit, err
	}
	file := bytes.NewBuffer(make([]byte, 0, min(req.Download.Size, limit)+bytes.MinRead))
	err = readUpTo(file, resp.Body, limit)
	return file.Bytes(), limit, err
}
