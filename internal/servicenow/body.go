package servicenow

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// maxInflation is the most that deflate can expand its input.
const maxInflation = 1032

var (
	errBodyTooLarge = errors.New("body too large")
	scratchBuffers  = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	gzipReaders     = sync.Pool{New: func() any { return new(gzip.Reader) }}
)

// readBody leaves little room to spare in its result, because rows keep pointing into it until they are acknowledged.
func readBody(resp *http.Response, limit int64) ([]byte, error) {
	zipped := strings.EqualFold(resp.Header.Get("Content-Encoding"), "gzip")
	switch {
	case resp.ContentLength == 0 && resp.Header.Get("Content-Length") == "0", resp.StatusCode == http.StatusNoContent:
		return nil, nil
	case resp.ContentLength > limit:
		return nil, errBodyTooLarge
	case resp.ContentLength > 0 && !zipped:
		body := make([]byte, resp.ContentLength)
		_, err := io.ReadFull(resp.Body, body)
		return body, err
	}
	scratch := scratchBuffers.Get().(*bytes.Buffer)
	defer scratchBuffers.Put(scratch)
	scratch.Reset()
	if err := readUpTo(scratch, resp.Body, limit); err != nil {
		return nil, err
	}
	if zipped {
		return unzip(scratch.Bytes(), limit)
	}
	return bytes.Clone(scratch.Bytes()), nil
}

// unzip sizes its result by the stream's trailer, so that a page is never held twice. That is only a hint: the stream
// may be broken, or have several members.
func unzip(stream []byte, limit int64) ([]byte, error) {
	reader := gzipReaders.Get().(*gzip.Reader)
	defer gzipReaders.Put(reader)
	if err := reader.Reset(bytes.NewReader(stream)); err != nil {
		return nil, err
	}
	stated := int64(binary.LittleEndian.Uint32(stream[len(stream)-4:])) // The header alone is longer than that.
	body := bytes.NewBuffer(make([]byte, 0, min(stated, limit, maxInflation*int64(len(stream)))+bytes.MinRead))
	if err := readUpTo(body, reader, limit); err != nil {
		return nil, err
	}
	return body.Bytes(), nil
}

func readUpTo(buffer *bytes.Buffer, source io.Reader, limit int64) error {
	size, err := buffer.ReadFrom(io.LimitReader(source, limit+1))
	if err == nil && size > limit {
		return errBodyTooLarge
	}
	return err
}
