package fake

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/internal/fake/pki"
)

// partitions is how many each new topic has.
const partitions = 3

// maxMessageBytes is above what Hermes takes, so that check finds room for any record.
const maxMessageBytes = "16777216"

func (c *config) serve(ctx context.Context, out io.Writer) error {
	listener, err := listen("listen", c.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	scheme, curl := "http", "curl -X POST"
	if c.caFile != "" {
		scheme, curl = "https", curl+" --cacert "+shellWord(c.caFile)
		if listener, err = c.withTLS(listener); err != nil {
			return err
		}
	}
	var report strings.Builder
	s := c.settings
	fmt.Fprintf(&report, "SERVICENOW_URL=%s://%s\nSERVICENOW_USERNAME=%s\nSERVICENOW_PASSWORD=%s\n", scheme, listener.Addr(), s.Username, s.Password)
	var broker *kfake.Cluster
	if c.kafka != "" {
		if broker, err = startBroker(c.kafka); err != nil {
			return err
		}
		defer broker.Close()
		fmt.Fprintf(&report, "KAFKA_BROKERS=%s\n", broker.ListenAddrs()[0])
	}
	var hermes *servedHermes
	if c.hermesDir != "" {
		if hermes, err = startHermes(c.hermesDir, broker); err != nil {
			return err
		}
		defer hermes.Close()
		hermes.printVariables(&report)
		hermes.printNextSteps(&report, fmt.Sprintf("%s %s://%s", curl, scheme, listener.Addr()))
	}
	fmt.Fprintf(&report, "# OAuth client %s with secret %s; API key %s\n", s.ClientID, s.ClientSecret, s.APIKey)
	fmt.Fprintf(&report, "# Ready, with %d incidents. Press Ctrl-C to stop.\n", c.seeding.Rows)

	control := fake.NewControl(c.newInstance())
	defer control.Close()
	if hermes != nil {
		control.SteerHermes(hermes)
	}
	control.SetChurn(fake.TypicalChurn("incident", c.churn))
	server := &http.Server{Handler: control, ReadHeaderTimeout: time.Minute}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	if _, err := io.WriteString(out, report.String()); err != nil {
		return err
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

// withTLS makes a CA for this run alone, whose key is never stored.
func (c *config) withTLS(listener net.Listener) (net.Listener, error) {
	ca := pki.NewCA("snconnect fake")
	if err := os.WriteFile(c.caFile, ca.CertPEM(), 0o600); err != nil {
		return nil, fmt.Errorf("--tls: %w", err)
	}
	host, _, _ := splitAddress("listen", c.listen) // It is being listened on already.
	identity := ca.Server(host, "localhost", "127.0.0.1", "::1")
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{identity.TLS()}, MinVersion: tls.VersionTLS12}), nil
}

func (c *config) newInstance() *fake.Instance {
	in := fake.New(fake.Options{Settings: c.settings, Seed: c.seed, CountersOnly: true})
	incidents := in.Seed("incident", c.seeding)
	in.SeedAttachments("incident", incidents[:c.files], c.fileBytes)
	in.DefineHRFeed()
	others := c.seeding
	others.Rows = min(others.Rows/10, 1000)
	in.Seed("change_request", others)
	for i := range c.heavyTables {
		in.SeedHeavy(fmt.Sprint("u_heavy_", i+1), others.Rows, heavyRowBytes)
	}
	servers := others
	servers.Rows /= 2
	others.Rows -= servers.Rows
	applications, hosts := in.Seed("cmdb_ci", others), in.Seed("cmdb_ci_linux_server", servers)
	if c.classRows > 0 {
		in.SeedClasses(classes, classColumns, c.classRows)
	}
	for i, host := range hosts {
		in.Relate(applications[i], "Runs on::Runs", host)
	}
	if c.churn > 0 {
		in.Set(func(s *fake.Settings) { s.AuditedClasses = []string{"incident"} })
	}
	return in
}

func splitAddress(flag, address string) (host, port string, err error) {
	host, port, err = net.SplitHostPort(address)
	if err != nil || port == "" || strings.Contains(address, "/") {
		return "", "", fmt.Errorf("--%s %q is not an address: write HOST:PORT, such as 127.0.0.1:0 for a free port", flag, address)
	}
	return cmp.Or(host, "127.0.0.1"), port, nil
}

func listen(flag, address string) (net.Listener, error) {
	host, port, err := splitAddress(flag, address)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w: give --%s another address, such as 127.0.0.1:0 for a free port", err, flag)
	}
	return listener, nil
}

func startBroker(address string) (*kfake.Cluster, error) {
	if host, _, _ := splitAddress("kafka", address); net.ParseIP(host).IsUnspecified() {
		return nil, fmt.Errorf("--kafka %q: the broker sends clients to the address that it listens on, so give one that they can reach", address)
	}
	listener, err := listen("kafka", address)
	if err != nil {
		return nil, err
	}
	return kfake.NewCluster(
		kfake.NumBrokers(1),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return listener, nil }),
		kfake.ClusterID("fake-"+listener.Addr().String()), // The loop guard tells two local clusters apart by their ids.
		kfake.AllowAutoTopicCreation(),
		kfake.DefaultNumPartitions(partitions),
		kfake.BrokerConfigs(map[string]string{"message.max.bytes": maxMessageBytes}),
	)
}
