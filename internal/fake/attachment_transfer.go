package fake

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"time"
)

// receive reads a request's body. Only a file may be larger than maxBody, or slow.
func (in *Instance) receive(r *http.Request) (body []byte, tooLarge bool, err error) {
	if r.Body == nil {
		return nil, false, nil
	}
	source, limit := io.Reader(r.Body), maxBody
	if strings.HasSuffix(r.URL.Path, "/attachment/file") {
		unlock := in.lock()
		s := in.settings.Attachments
		unlock()
		if limit = maxAttachment; s.BuffersUploads {
			if body, err = io.ReadAll(io.LimitReader(source, maxAttachment+1)); err != nil {
				return nil, false, err
			}
			source = bytes.NewReader(body)
		}
		source = slowly(r.Context(), source, s.BytesPerSecond)
	}
	body, err = io.ReadAll(io.LimitReader(source, int64(limit)+1))
	return body, len(body) > limit, err
}

// slowly lets a tenth of a second's bytes through at a time. A speed of 0 is no limit.
func slowly(ctx context.Context, source io.Reader, bytesPerSecond int) io.Reader {
	if bytesPerSecond == 0 {
		return source
	}
	return slowReader{ctx, source, bytesPerSecond}
}

type slowReader struct {
	ctx            context.Context
	source         io.Reader
	bytesPerSecond int
}

func (s slowReader) Read(p []byte) (int, error) {
	n, err := s.source.Read(p[:min(len(p), 1+s.bytesPerSecond/10)])
	if !sleep(s.ctx, time.Duration(n)*time.Second/time.Duration(s.bytesPerSecond)) {
		return 0, context.Cause(s.ctx)
	}
	return n, err
}
