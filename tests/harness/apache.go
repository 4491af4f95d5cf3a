package harness

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake/pki"
)

// Listener is a further port of an Apache Kafka broker.
type Listener struct {
	Name     string // in capitals, without underscores
	Protocol string // PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL
	Port     int    // a free one when 0
}

// ApacheConfig describes a broker of a test's own. It always has a plaintext listener, which its Broker uses.
type ApacheConfig struct {
	Port      int // of the plaintext listener; a free one when 0
	Listeners []Listener
	// CA issues the broker's certificate, and SSL listeners then demand a client certificate from it.
	CA *pki.CA
	// Users maps names to passwords for PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512 on the SASL listeners.
	Users map[string]string
	// Properties go into server.properties last, so they override everything else.
	Properties map[string]string
}

// Apache is a single Apache Kafka node in KRaft mode, on loopback.
type Apache struct {
	Broker

	listeners      map[string]string
	propertiesPath string
	process        *child
}

// StartApacheKafka starts a broker for this test alone. That takes several seconds, so prefer RealKafka.
func StartApacheKafka(t testing.TB, conf ApacheConfig) *Apache {
	t.Helper()
	apache := launchApache(t, t.TempDir(), conf)
	t.Cleanup(func() {
		apache.Kill()
		if t.Failed() {
			t.Logf("Apache Kafka's log:\n%s", apache.process.both.tail())
		}
	})
	return apache
}

// Addr returns the address of the Listener with that name.
func (a *Apache) Addr(listener string) string { return a.listeners[listener] }

// Stop shuts the broker down cleanly, keeping its data.
func (a *Apache) Stop(t testing.TB) {
	t.Helper()
	a.process.signal(syscall.SIGTERM)
	Eventually(t, "Apache Kafka to stop", func() bool { return !a.process.running() })
}

// Kill is kill -9, keeping the data.
func (a *Apache) Kill() { a.process.kill() }

// Restart starts the broker again on the same ports and data, after stopping it if it still runs.
func (a *Apache) Restart(t testing.TB) {
	t.Helper()
	a.Stop(t)
	a.start(t)
}

func launchApache(t testing.TB, dir string, conf ApacheConfig) *Apache {
	a := &Apache{listeners: map[string]string{}, propertiesPath: filepath.Join(dir, "server.properties")}
	properties := map[string]string{
		"process.roles":                            "broker,controller",
		"node.id":                                  "1",
		"log.dirs":                                 filepath.Join(dir, "data"),
		"controller.listener.names":                "CONTROLLER",
		"inter.broker.listener.name":               "PLAINTEXT",
		"offsets.topic.replication.factor":         "1",
		"offsets.topic.num.partitions":             "1",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
		"transaction.state.log.num.partitions":     "1",
		"group.initial.rebalance.delay.ms":         "0",
		"log.cleaner.dedupe.buffer.size":           "16777216",
		"broker.heartbeat.interval.ms":             "500",
	}
	a.addListeners(t, properties, conf)
	if conf.CA != nil {
		addTLS(t, properties, dir, conf.CA)
	}
	maps.Copy(properties, conf.Properties)
	var file strings.Builder
	for name, value := range properties {
		fmt.Fprintf(&file, "%s=%s\n", name, value)
	}
	require.NoError(t, os.WriteFile(a.propertiesPath, []byte(file.String()), 0o600))
	a.format(t, conf.Users)
	a.start(t)
	return a
}

func (a *Apache) addListeners(t testing.TB, properties map[string]string, conf ApacheConfig) {
	builtIn := []Listener{{"PLAINTEXT", "PLAINTEXT", conf.Port}, {"CONTROLLER", "PLAINTEXT", 0}}
	var urls, protocols []string
	for _, l := range slices.Concat(builtIn, conf.Listeners) {
		if l.Port == 0 {
			l.Port = FreePort(t)
		}
		a.listeners[l.Name] = loopback(l.Port)
		urls, protocols = append(urls, l.Name+"://"+loopback(l.Port)), append(protocols, l.Name+":"+l.Protocol)
		if strings.HasPrefix(l.Protocol, "SASL") {
			addSASL(properties, l.Name, conf.Users)
		}
	}
	a.Addrs = []string{a.Addr("PLAINTEXT")}
	properties["listeners"] = strings.Join(urls, ",")
	properties["listener.security.protocol.map"] = strings.Join(protocols, ",")
	properties["controller.quorum.voters"] = "1@" + a.Addr("CONTROLLER")
}

func addSASL(properties map[string]string, listener string, users map[string]string) {
	const scram = "org.apache.kafka.common.security.scram.ScramLoginModule required;"
	plain := []string{"org.apache.kafka.common.security.plain.PlainLoginModule required"}
	for name, password := range users {
		plain = append(plain, fmt.Sprintf("user_%s=%q", name, password))
	}
	prefix := "listener.name." + strings.ToLower(listener) + "."
	properties[prefix+"sasl.enabled.mechanisms"] = "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512"
	properties[prefix+"plain.sasl.jaas.config"] = strings.Join(plain, " ") + ";"
	properties[prefix+"scram-sha-256.sasl.jaas.config"] = scram
	properties[prefix+"scram-sha-512.sasl.jaas.config"] = scram
}

func addTLS(t testing.TB, properties map[string]string, dir string, ca *pki.CA) {
	const password = "broker-password"
	keystore, truststore, err := ca.WriteStores(dir, ca.Server(), password)
	require.NoError(t, err)
	for store, path := range map[string]string{"ssl.keystore": keystore, "ssl.truststore": truststore} {
		properties[store+".type"], properties[store+".location"], properties[store+".password"] = "PKCS12", path, password
	}
	properties["ssl.client.auth"] = "required"
}

func (a *Apache) format(t testing.TB, users map[string]string) {
	clusterID := base64.RawURLEncoding.EncodeToString([]byte(rand.Text()[:16]))
	args := []string{"format", "--config", a.propertiesPath, "--cluster-id=" + clusterID}
	for name, password := range users {
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			args = append(args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, name, password))
		}
	}
	out, err := java(t, "kafka.tools.StorageTool", args...).CombinedOutput()
	require.NoError(t, err, "%s: formatting its storage:\n%s", needsJava, out)
}

func (a *Apache) start(t testing.TB) {
	a.process = startChild(t, java(t, "kafka.Kafka", a.propertiesPath))
	var err error
	poll(func() bool {
		err = a.ping()
		return err == nil || !a.process.running()
	})
	if err != nil {
		a.Kill()
		t.Fatalf("the Apache Kafka broker did not start: %v\n%s", err, a.process.both.tail())
	}
}
