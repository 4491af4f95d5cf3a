//go:build integration

package integration

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake/pki"
	"github.com/snconnect/snconnect/tests/harness"
)

const hermesPassword = "store-password"

// hermesPair is two Apache Kafka brokers with mutual TLS, and a producer port that leads to one of them at a time.
type hermesPair struct {
	ca       *pki.CA
	clusters [2]*harness.Apache
	producer net.Listener

	mu    sync.Mutex
	near  int
	conns []net.Conn
}

func startHermesPair(t testing.TB) *hermesPair {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	h := &hermesPair{ca: pki.NewCA("Hermes Root CA").Intermediate("Hermes Issuing CA"), producer: listener}
	t.Cleanup(func() { _ = listener.Close() })
	var starting sync.WaitGroup
	for i := range h.clusters {
		plain, consume := harness.FreePort(t), harness.FreePort(t)
		conf := harness.ApacheConfig{
			Port: plain, CA: h.ca,
			Listeners: []harness.Listener{{Name: "CONSUME", Protocol: "SSL", Port: consume}, {Name: "PRODUCE", Protocol: "SSL"}},
			Properties: map[string]string{
				"advertised.listeners":      fmt.Sprintf("PLAINTEXT://127.0.0.1:%d,CONSUME://127.0.0.1:%d,PRODUCE://%s", plain, consume, listener.Addr()),
				"auto.create.topics.enable": "false",
				"message.max.bytes":         "2000000",
			},
		}
		starting.Go(func() { h.clusters[i] = harness.StartApacheKafka(t, conf) })
	}
	starting.Wait()
	require.NotContains(t, h.clusters, (*harness.Apache)(nil), "a broker did not start")
	go h.forward()
	return h
}

func (h *hermesPair) forward() {
	for {
		client, err := h.producer.Accept()
		if err != nil {
			return
		}
		h.mu.Lock()
		broker, err := net.Dial("tcp", h.clusters[h.near].Addr("PRODUCE"))
		h.conns = append(h.conns, client)
		h.mu.Unlock()
		if err != nil {
			_ = client.Close()
			continue
		}
		for from, to := range map[net.Conn]net.Conn{client: broker, broker: client} {
			go func() {
				_, _ = io.Copy(to, from)
				_ = to.Close()
			}()
		}
	}
}

// leadTo points the producer port at cluster 0 or 1, and cuts its connections.
func (h *hermesPair) leadTo(cluster int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, conn := range h.conns {
		_ = conn.Close()
	}
	h.near, h.conns = cluster, nil
}

func (h *hermesPair) env(kafka harness.Broker, keystore, truststore string) harness.Env {
	port := func(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }
	return harness.Env{
		"HERMES_INSTANCE": "acme", "HERMES_HOST": "127.0.0.1", "HERMES_PORTS": port(h.producer.Addr().String()),
		"HERMES_PORTS_1": port(h.clusters[0].Addr("CONSUME")), "HERMES_PORTS_2": port(h.clusters[1].Addr("CONSUME")),
		"HERMES_KEYSTORE": keystore, "HERMES_TRUSTSTORE": truststore, "HERMES_PASSWORD": hermesPassword,
		"KAFKA_BROKERS": kafka.Seeds(), "LOOP_GUARD": "false",
	}
}

// storesBy has keytool or openssl make an RSA key and both stores. flags go to `openssl pkcs12`.
func (h *hermesPair) storesBy(t *testing.T, tool, flags string) (keystore, truststore string) {
	dir := t.TempDir()
	write := func(name string, content []byte) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	run := func(line string) string {
		words := strings.Fields(line)
		return harness.MustRun(t, harness.Command{Program: words[0], Args: words[1:], Dir: dir})
	}
	write("ca.pem", h.ca.CertPEM())
	write("ca.key", h.ca.KeyPEM())
	const sign = "openssl x509 -req -in client.csr -CA ca.pem -CAkey ca.key -set_serial 7 -days 90"

	if tool == "openssl" {
		export := "openssl pkcs12 -export -passout pass:" + hermesPassword + " " + flags
		run("openssl req -newkey rsa:2048 -nodes -subj /CN=acme -keyout client.key -out client.csr")
		write("client.pem", []byte(run(sign)))
		run(export + " -inkey client.key -in client.pem -certfile ca.pem -out keystore.p12")
		run(export + " -nokeys -in ca.pem -out truststore.p12")
	} else {
		keytool := "keytool -noprompt -storetype PKCS12 -storepass " + hermesPassword
		run(keytool + " -genkeypair -alias client -keyalg RSA -keysize 2048 -dname CN=acme -keystore keystore.p12")
		run(keytool + " -certreq -alias client -keystore keystore.p12 -file client.csr")
		write("chain.pem", append([]byte(run(sign)), h.ca.CertPEM()...))
		run(keytool + " -importcert -alias client -keystore keystore.p12 -file chain.pem")
		for i, authority := range h.ca.Chain {
			write("authority.der", authority.Raw)
			run(fmt.Sprintf("%s -importcert -alias ca%d -keystore truststore.p12 -file authority.der", keytool, i))
		}
	}
	return filepath.Join(dir, "keystore.p12"), filepath.Join(dir, "truststore.p12")
}
