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
	apache, err := launchApache(t.TempDir(), conf)
	require.NoError(t, err, "this test needs Java 17+ and Maven, to run Apache Kafka")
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
	require.NoError(t, a.start())
}

func launchApache(dir string, conf ApacheConfig) (*Apache, error) {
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
	if err := a.addListeners(properties, conf); err != nil {
		return nil, err
	}
	if err := addTLS(properties, dir, conf.CA); err != nil {
		return nil, err
	}
	maps.Copy(properties, conf.Properties)
	var file strings.Builder
	for name, value := range properties {
		fmt.Fprintf(&file, "%s=%s\n", name, value)
	}
	if err := os.WriteFile(a.propertiesPath, []byte(file.String()), 0o600); err != nil {
		return nil, err
	}
	if err := a.format(conf.Users); err != nil {
		return nil, err
	}
	return a, a.start()
}

func (a *Apache) addListeners(properties map[string]string, conf ApacheConfig) error {
	builtIn := []Listener{{"PLAINTEXT", "PLAINTEXT", conf.Port}, {"CONTROLLER", "PLAINTEXT", 0}}
	var urls, protocols []string
	for _, l := range slices.Concat(builtIn, conf.Listeners) {
		if l.Port == 0 {
			var err error
			if l.Port, err = freePort(); err != nil {
				return err
			}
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
	return nil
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

func addTLS(properties map[string]string, dir string, ca *pki.CA) error {
	if ca == nil {
		return nil
	}
	const password = "broker-password"
	keystore, truststore, err := ca.WriteStores(dir, ca.Server(), password)
	for store, path := range map[string]string{"ssl.keystore": keystore, "ssl.truststore": truststore} {
		properties[store+".type"], properties[store+".location"], properties[store+".password"] = "PKCS12", path, password
	}
	properties["ssl.client.auth"] = "required"
	return err
}

func (a *Apache) format(users map[string]string) error {
	clusterID := base64.RawURLEncoding.EncodeToString([]byte(rand.Text()[:16]))
	args := []string{"format", "--config", a.propertiesPath, "--cluster-id=" + clusterID}
	for name, password := range users {
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			args = append(args, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, name, password))
		}
	}
	cmd, err := java("kafka.tools.StorageTool", args...)
	if err != nil {
		return err
	}
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("formatting Apache Kafka's storage: %w\n%s", err, out)
	}
	return nil
}

func (a *Apache) start() error {
	cmd, err := java("kafka.Kafka", a.propertiesPath)
	if err != nil {
		return err
	}
	process, err := startChild(cmd)
	if err != nil {
		return err
	}
	a.process = process
	poll(func() bool {
		err = a.ping()
		return err == nil || !process.running()
	})
	if err != nil {
		process.kill()
		return fmt.Errorf("the Apache Kafka broker did not start: %w\n%s", err, process.both.tail())
	}
	return nil
}
