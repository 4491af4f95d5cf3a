package servicenow

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAGzippedBodyIsWholeOrRefusedWhateverItsTrailerSays(t *testing.T) {
	const limit = 100_000
	text := bytes.Repeat([]byte("0123456789"), limit/10)
	zip := func(content []byte) []byte {
		var stream bytes.Buffer
		writer := gzip.NewWriter(&stream)
		_, err := writer.Write(content)
		require.NoError(t, err)
		require.NoError(t, writer.Close())
		return stream.Bytes()
	}
	read := func(stream []byte) ([]byte, error) {
		return readBody(&http.Response{
			Header: http.Header{"Content-Encoding": {"gzip"}}, ContentLength: -1, Body: io.NopCloser(bytes.NewReader(stream)),
		}, limit)
	}
	whole := zip(text)

	for name, stream := range map[string][]byte{"one member": whole, "two members": slices.Concat(zip(text[:limit-5]), zip(text[limit-5:]))} {
		body, err := read(stream)
		require.NoError(t, err, name)
		assert.Equal(t, text, body, name)
	}
	for cut := range len(whole) {
		_, err := read(whole[:cut])
		assert.Error(t, err, "cut after %d bytes", cut)
	}
	for _, size := range []string{"\x00\x00\x00\x00", "\xff\xff\xff\xff"} {
		_, err := read(slices.Concat(whole[:len(whole)-4], []byte(size)))
		assert.Error(t, err, "stated size %q", size)
	}
	_, err := read(slices.Concat(whole, zip([]byte("!"))))
	assert.ErrorIs(t, err, errBodyTooLarge)
}
