package e2e

import (
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/tests/harness"
)

func TestInitTakesAJWTLoginBehindAClientCertificateAndKafkaWithTLSAndSASL(t *testing.T) {
	const secret = `it's "#1"`
	ca, signer := pki.NewCA("estate"), pki.NewCA("signer")
	r := newRecipeRig(t, fake.Settings{JWTKey: signer.Key.Public(), JWTKeyID: "k1"})
	r.Seed("incident", fake.Seeding{Rows: 1})
	server := httptest.NewUnstartedServer(r.Instance)
	server.TLS = ca.MutualTLS()
	server.StartTLS()
	t.Cleanup(server.Close)
	keystore, truststore, err := ca.WriteStores(t.TempDir(), ca.Client("kafka"), secret)
	require.NoError(t, err)
	brokerTLS := &tls.Config{Certificates: []tls.Certificate{ca.Server("127.0.0.1").TLS()}, MinVersion: tls.VersionTLS12}
	broker, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.TLS(brokerTLS), kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "app", secret))
	require.NoError(t, err)
	t.Cleanup(broker.Close)

	r.env = harness.Env{
		"SERVICENOW_URL": server.URL, "SERVICENOW_USERNAME": fake.Username, "SERVICENOW_KEY_ID": "k1",
		"SERVICENOW_CLIENT_ID": fake.ClientID, "SERVICENOW_CLIENT_SECRET": fake.ClientSecret,
		"SERVICENOW_PRIVATE_KEY_FILE": harness.WriteFile(t, "key.pem", string(signer.KeyPEM())),
		"SERVICENOW_KEYSTORE_PATH":    keystore, "SERVICENOW_KEYSTORE_PASSWORD": secret,
		"SERVICENOW_TRUSTSTORE_PATH": truststore, "SERVICENOW_TRUSTSTORE_PASSWORD": secret,
		"KAFKA_BROKERS": broker.ListenAddrs()[0], "KAFKA_CA_FILE": harness.WriteFile(t, "ca.pem", string(ca.CertPEM())),
		"KAFKA_SASL_MECHANISM": "SCRAM-SHA-256", "KAFKA_USERNAME": "app", "KAFKA_PASSWORD": secret,
	}
	text, _ := r.initialize("--table", "incident")
	assert.Contains(t, text, "grant: jwt_bearer")
	assert.NotContains(t, text, secret)
	assert.NotContains(t, text, fake.ClientSecret)
}

func TestInitGoesThroughAProxyAndKeepsItsLoginOut(t *testing.T) {
	r := newRecipeRig(t, fake.Settings{})
	r.Seed("incident", fake.Seeding{Rows: 1})
	instance, err := url.Parse(r.env["SERVICENOW_URL"])
	require.NoError(t, err)
	var relayed atomic.Int64
	relay := httputil.NewSingleHostReverseProxy(instance)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Proxy-Authorization") != "" {
			relayed.Add(1)
		}
		relay.ServeHTTP(w, req)
	}))
	t.Cleanup(proxy.Close)
	r.env["SERVICENOW_PROXY_URL"] = strings.Replace(proxy.URL, "://", "://edge:hunter2@", 1)

	text, _ := r.initialize("--table", "incident")
	assert.NotContains(t, text, "hunter2")
	assert.Len(t, r.Requests(), int(relayed.Load()), "every request of init and of check")
}
