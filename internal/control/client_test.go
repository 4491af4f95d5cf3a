package control

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	_ "github.com/redpanda-data/benthos/v4/public/components/pure"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/internal/pipeline"
)

func writeFile(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	return path
}

func clientFor(t *testing.T, section string) *Client {
	file, err := pipeline.Load(writeFile(t, fmt.Appendf(nil, "http: {%s}\ninput: {generate: {mapping: root = 1}}\noutput: {drop: {}}", section)), nil)
	require.NoError(t, err)
	client, err := NewClient(file)
	require.NoError(t, err)
	return client
}

func answering(code int, body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	})
}

func TestAWildcardAddressMeansLoopback(t *testing.T) {
	t.Setenv("SNCONNECT_HTTP_ADDRESS", "")
	for section, want := range map[string]string{
		"":                           "http://127.0.0.1:4195/servicenow/",
		"address: ':80'":             "http://127.0.0.1:80/servicenow/",
		"address: '[::]:80'":         "http://127.0.0.1:80/servicenow/",
		"address: '[::1]:80'":        "http://[::1]:80/servicenow/",
		"address: 'host.example:80'": "http://host.example:80/servicenow/",
		"enabled: false":             "",
	} {
		assert.Equal(t, want, clientFor(t, section).URL(), section)
	}
}

func TestAnAnswerThatIsNotOursIsNoProcess(t *testing.T) {
	for name, handler := range map[string]http.Handler{
		"a page": answering(200, "<html>"), "other JSON": answering(200, "{}"), "no route": answering(404, "404 page not found"),
	} {
		server := httptest.NewServer(handler)
		client := clientFor(t, "address: "+server.Listener.Addr().String())
		_, err := client.Status(t.Context())
		assert.ErrorIs(t, err, ErrNoProcess, name)
		server.Close()
	}
}

func TestTheTokenFollowsNoRedirect(t *testing.T) {
	t.Setenv(TokenVariable, "secret\n")
	var tokens []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		tokens = append(tokens, r.Header.Get("Authorization"))
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}))
	defer server.Close()
	_, err := clientFor(t, "address: "+server.Listener.Addr().String()).RejectHeld(t.Context(), "")
	require.Error(t, err)
	assert.NotContains(t, err.Error(), "secret")
	assert.Equal(t, []string{"Bearer secret"}, tokens)
}

func TestOnlyThePipelinesCertificateOrItsRenewalIsTrusted(t *testing.T) {
	ca := pki.NewCA("ours")
	own := ca.Server("connector.example")
	var chain []byte
	for _, cert := range own.Chain {
		chain = append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	for name, c := range map[string]struct {
		served  pki.Identity
		trusted bool
	}{
		"the same":     {own, true},
		"a renewal":    {ca.Server("connector.example"), true},
		"another name": {ca.Server("other.example"), false},
		"another CA":   {pki.NewCA("theirs").Server("connector.example"), false},
	} {
		server := httptest.NewUnstartedServer(answering(200, `{"running": true}`))
		server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{c.served.Chain[0].Raw}, PrivateKey: c.served.Key}}}
		server.StartTLS()
		port := server.Listener.Addr().(*net.TCPAddr).Port
		_, err := clientFor(t, fmt.Sprintf("address: '0.0.0.0:%d', key_file: unread, cert_file: %q", port, writeFile(t, chain))).Status(t.Context())
		if c.trusted {
			assert.NoError(t, err, name)
		} else {
			assert.ErrorContains(t, err, "its certificate is not the one", name)
		}
		server.Close()
	}
}
