package connection_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/servicenow"
)

func serveMutualTLS(t *testing.T, ca *pki.CA) string {
	certificate := ca.Server().TLS()
	server := fake.New(fake.Options{}).ServeTLS(&certificate, ca.Pool())
	t.Cleanup(server.Close)
	return server.URL
}

func TestClientCertificateAndPrivateCAWorkFromPEMAndPKCS12(t *testing.T) {
	ca := pki.NewCA("root")
	address, identity := serveMutualTLS(t, ca), ca.Intermediate("issuing").Client("kafka")
	keystore, truststore, err := ca.WriteStores(t.TempDir(), identity, "hunter2")
	require.NoError(t, err)
	for _, stores := range []string{
		fmt.Sprintf("keystore: {path: %s, password: hunter2}, truststore: {path: %s}", keystore, truststore),
		fmt.Sprintf("keystore: {path: %s, key_path: %s}, truststore: {path: %s}", file(t, identity.CertPEM()), file(t, identity.KeyPEM()), file(t, ca.CertPEM())),
		fmt.Sprintf("keystore: {pem: %q, key_pem: %q}, truststore: {pem: %q}", identity.CertPEM(), identity.KeyPEM(), ca.CertPEM()),
	} {
		for _, login := range []string{"auth: {type: none}", oauthLogin} {
			assert.NoError(t, read(t, connect(t, "url: %s\n%s\ntls: {%s}", address, login, stores)), "%.60s", stores)
		}
	}
}

func TestCertificateFailureSaysWhichSideRefused(t *testing.T) {
	ca := pki.NewCA("root")
	address := serveMutualTLS(t, ca)
	for remedy, trusted := range map[string]*pki.CA{"tls.truststore": pki.NewCA("other"), "tls.keystore": ca} {
		for _, login := range []string{"auth: {type: none}", oauthLogin} {
			client := connect(t, "url: %s\n%s\ntls: {truststore: {pem: %q}}", address, login, trusted.CertPEM())
			// The server's alert can lose a race with its reset, which is transient, so the read has its retries.
			_, err := client.List(t.Context(), servicenow.ListRequest{Table: "sys_user", Limit: 1})
			var failure *servicenow.Error
			require.ErrorAs(t, err, &failure)
			assert.Equal(t, servicenow.KindTLS, failure.Kind)
			assert.False(t, failure.Sent)
			assert.ErrorContains(t, err, remedy)
		}
	}
}

func TestCertificateNearItsEndDrawsAWarning(t *testing.T) {
	identity := pki.NewCA("root").Client("kafka", pki.ExpiresAt(time.Now().Add(48*time.Hour)))
	_, warnings, err := connection.Parse(parsed(t, "url: acme\nauth: {type: none}\ntls: {keystore: {pem: %q, key_pem: %q}}", identity.CertPEM(), identity.KeyPEM()))
	require.NoError(t, err)
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], "expire")
}

const proxyPassword = "hunter2 @:/#"

// proxy forwards to one instance, whatever host it is asked for, if given its login.
type proxy struct {
	in      *fake.Instance
	backend string // the instance's TLS listener
	passed  atomic.Int32
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("edge:"+proxyPassword)) {
		w.WriteHeader(http.StatusProxyAuthRequired)
		return
	}
	p.passed.Add(1)
	if r.Method != http.MethodConnect {
		p.in.ServeHTTP(w, r)
		return
	}
	server, err := net.Dial("tcp", p.backend)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	}()
	_, _ = io.Copy(client, server)
	_ = client.Close()
}

func TestProxyWithAPasswordCarriesTokenRequestsToo(t *testing.T) {
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			in, ca := fake.New(fake.Options{}), pki.NewCA("root")
			certificate := ca.Server().TLS()
			backend := in.ServeTLS(&certificate, nil)
			defer backend.Close()
			edge := &proxy{in: in, backend: backend.Listener.Addr().String()}
			front := httptest.NewServer(edge)
			defer front.Close()
			// Going direct would reach this other instance, and be seen.
			bypassed := fake.New(fake.Options{})
			target := scheme + serve(t, bypassed)[len("http"):]
			through := func(password, login string) *servicenow.Client {
				address := url.URL{Scheme: "http", User: url.UserPassword("edge", password), Host: front.Listener.Addr().String()}
				return connect(t, "url: %s\n%s\nproxy_url: %q\ntls: {truststore: {pem: %q}}", target, login, address.String(), ca.CertPEM())
			}

			require.NoError(t, read(t, through(proxyPassword, oauthLogin)))
			assert.Positive(t, edge.passed.Load())
			assert.Equal(t, 1, in.Stats().Tokens)
			assert.Equal(t, 1, in.Stats().Reads)
			assert.Zero(t, bypassed.Stats().Requests)

			for _, login := range []string{basicLogin, oauthLogin} {
				var failure *servicenow.Error
				require.ErrorAs(t, read(t, through("hunter2", login)), &failure)
				assert.False(t, failure.Sent)
				assert.ErrorContains(t, failure, "proxy_url")
				assert.NotContains(t, failure.Error(), "hunter2")
			}
		})
	}
}
