package hermes

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/keystore"
)

const (
	dialTimeout = 10 * time.Second
	maxPorts    = 64
)

// The ports on which an instance usually offers Hermes.
const (
	ProducerPorts = "4000-4003"
	Cluster1Ports = "4100-4103"
	Cluster2Ports = "4200-4203"
)

// Connection is how to reach an instance's Hermes.
type Connection struct {
	Instance Instance
	Host     string
	Stores   keystore.Stores
	ClientID string
	Debugf   func(format string, args ...any) // optional; takes the Kafka client's own warnings

	MaxVersions *kversion.Versions // optional; the newest requests to send
}

// Endpoint is one set of ports: one of the two consumer clusters, or the producer's.
type Endpoint struct {
	Name      string   // for people, with the ports
	Addresses []string // host:port
	Group     string   // the full id; empty for the producer's
}

// NewConnection takes what ParseInstance does, and a host if that is not the instance's own. The caller sets the rest.
func NewConnection(instance, host string) (Connection, error) {
	name, usualHost, err := ParseInstance(instance)
	if err != nil {
		return Connection{}, err
	}
	host = strings.TrimSpace(host)
	if net.ParseIP(host) == nil && strings.ContainsAny(host, ":/@, ") {
		return Connection{}, errors.New("host must be one host name alone: no scheme, and ports go in ports")
	}
	return Connection{Instance: name, Host: cmp.Or(host, usualHost)}, nil
}

// ClientOptions returns the options of a Kafka client for one endpoint.
func (c Connection) ClientOptions(e Endpoint) []kgo.Opt {
	dialer := &tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: c.Stores.TLSConfig()}
	opts := append(kafka.MetadataAge(time.Minute),
		kgo.SeedBrokers(e.Addresses...), kgo.ClientID(c.ClientID), kgo.Dialer(dialer.DialContext),
		kgo.DisableClientMetrics()) // No user can see them on Hermes, and each push takes a compressor of a megabyte.
	if c.MaxVersions != nil {
		opts = append(opts, kgo.MaxVersions(c.MaxVersions))
	}
	if c.Debugf != nil {
		opts = append(opts, kafka.ClientLog(c.Debugf))
	}
	return opts
}

// Endpoint returns the addresses for spans, each of which is a port or a range of ports.
func (c Connection) Endpoint(role string, spans []string) (Endpoint, error) {
	e := Endpoint{Name: fmt.Sprintf("Hermes %s (%s, ports %s)", role, c.Host, strings.Join(spans, ","))}
	for _, span := range spans {
		firstText, lastText, isRange := strings.Cut(span, "-")
		if !isRange {
			lastText = firstText
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(firstText), 10, 16)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(lastText), 10, 16)
		if firstErr != nil || lastErr != nil || first == 0 || last < first || last-first >= maxPorts {
			return e, fmt.Errorf("cannot read %.40q: write a port, or a range of up to %d such as 4100-4103", span, maxPorts)
		}
		for port := first; port <= last; port++ {
			e.Addresses = append(e.Addresses, net.JoinHostPort(c.Host, strconv.FormatUint(port, 10)))
		}
	}
	return e, nil
}
