package servicenow

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
)

func served(t *testing.T) (*fake.Instance, string) {
	in := fake.New(fake.Options{})
	server := in.Serve()
	t.Cleanup(server.Close)
	return in, server.URL
}

func TestGzipGivesTheSamePageAndTheCapHoldsEitherWay(t *testing.T) {
	in, address := served(t)
	in.Seed("incident", fake.Seeding{Rows: 50})
	req := Request{Method: http.MethodGet, Path: TablePath("incident"), Query: ListRequest{Query: "ORDERBYsys_id", Limit: 50}.values()}
	var bodies [][]byte
	for _, encoding := range []string{"gzip", ""} {
		in.Set(func(s *fake.Settings) { s.NoGzip = encoding == "" })
		resp, err := connectTo(t, address, Config{}).Send(t.Context(), req)
		require.NoError(t, err)
		assert.Equal(t, encoding, resp.Header.Get("Content-Encoding"))
		bodies = append(bodies, resp.Body)

		size := int64(len(resp.Body))
		_, err = connectTo(t, address, Config{MaxResponseBytes: size}).Send(t.Context(), req)
		assert.NoError(t, err)
		_, err = connectTo(t, address, Config{MaxResponseBytes: size - 1}).Send(t.Context(), req)
		assert.Equal(t, KindTooBig, KindOf(err))
		assert.ErrorContains(t, err, "max_response_bytes")
	}
	assert.Equal(t, bodies[0], bodies[1])
}

func zipped(text []byte) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write(text)
	_ = writer.Close()
	return out.Bytes()
}

func TestEndlessGzipStopsAtTheCap(t *testing.T) {
	megabyte := zipped(make([]byte, 1<<20))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		for {
			if _, err := w.Write(megabyte); err != nil {
				return
			}
		}
	}))
	defer server.Close()
	assert.ErrorContains(t, read(t.Context(), connectTo(t, server.URL, Config{MaxResponseBytes: 4 << 20})), "larger than 4.0 MiB")
}

func TestDamagedGzipIsTransient(t *testing.T) {
	good := zipped([]byte(`{"result":[]}`))
	wrongSum := bytes.Clone(good)
	wrongSum[len(good)-8] ^= 1
	for _, body := range [][]byte{good[:len(good)-4], wrongSum, []byte(`{"result":[]}`), nil} {
		err := read(t.Context(), connect(t, nil, Config{Transport: answering(http.StatusOK, string(body), "Content-Encoding", "gzip")}))
		assert.True(t, IsTransient(err), "%v", err)
	}
}

func TestWithoutReuseCookiesAreNotSentBackAndRedirectsNotFollowed(t *testing.T) {
	in, address := served(t)
	client := connectTo(t, address, Config{Auth: oauthLogin(GrantClientCredentials), FreshSessions: true})
	in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.Redirect}))
	assert.ErrorContains(t, read(t.Context(), client), "redirect")
	resp, err := client.Send(t.Context(), createUser)
	require.NoError(t, err)
	require.NotEmpty(t, resp.Header.Get("Set-Cookie"))
	in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.Redirect}))
	_, err = client.Send(t.Context(), createUser)
	assert.ErrorContains(t, err, "redirect")

	require.Len(t, in.Requests(), 4)
	for _, req := range in.Requests() {
		assert.Empty(t, req.Header.Get("Cookie"))
		assert.Equal(t, http.MethodPost, req.Method)
	}
}

func TestStalledSocketTimesOut(t *testing.T) {
	in, address := served(t)
	in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.StalledBody}))
	assert.ErrorIs(t, read(t.Context(), connectTo(t, address, Config{Timeout: 200 * time.Millisecond})), ErrTimeout)
}

func TestWriteOnAReusedConnectionThatBreaksIsSentOnce(t *testing.T) {
	for _, method := range []string{http.MethodPost, http.MethodPatch, http.MethodPut, http.MethodDelete} {
		in, address := served(t)
		client, req := connectTo(t, address, Config{}), createUser
		if req.Method = method; method != http.MethodPost {
			req.Path += "/" + in.Insert("sys_user", nil)
		}
		require.NoError(t, read(t.Context(), client))
		in.SetFaults(fake.Next(1, fake.Fault{Kind: fake.Reset, AfterCommit: true}))
		_, err := client.Send(t.Context(), req)
		assert.True(t, failureOf(t, err).Sent, method)
		assert.Equal(t, 2, in.Stats().Requests, method)
	}
}

func TestWriteThatFindsNoServerCountsAsUnsent(t *testing.T) {
	server := fake.New(fake.Options{}).Serve()
	server.Close()
	observed := &recorder{}
	_, err := connectTo(t, server.URL, Config{Observer: observed}).Send(t.Context(), createUser)
	failure := failureOf(t, err)
	assert.Equal(t, KindNetwork, failure.Kind)
	assert.False(t, failure.Sent)
	assert.Equal(t, []int{0}, observed.statuses)
}
