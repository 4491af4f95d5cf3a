package hermes

import (
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/keystore"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
	"github.com/snconnect/snconnect/internal/plugin/storeconfig"
)

const (
	dialTimeout = 10 * time.Second
	maxPorts    = 64
)

// Connection is how to reach an instance's Hermes.
type Connection struct {
	Instance Instance
	Host     string
	Stores   keystore.Stores

	clientID       string
	statusInterval time.Duration
	log            *service.Logger
}

// Endpoint is one set of ports: one of the two consumer clusters, or the producer's.
type Endpoint struct {
	Name      string   // for people, with the ports
	Addresses []string // host:port
	Group     string   // the full id; empty for the producer's
}

func connectionFields() []*service.ConfigField {
	return append([]*service.ConfigField{
		service.NewStringField("instance").
			Description("The instance's name or URL. It gives the host, and the prefix `snc.<instance>.` of topics and groups.").Example("acme"),
		service.NewStringField("host").
			Description("The host to connect to, where that is not the instance's own. The Hermes diagnostics page shows it.").Default("").Advanced(),
	}, storeconfig.Fields()...)
}

func operationFields() []*service.ConfigField {
	return []*service.ConfigField{
		service.NewStringField("client_id").Description("The name that Hermes sees in its logs.").Default("snconnect").Advanced(),
		service.NewDurationField("status_interval").
			Description("How often each topic's state and statistics are logged. Metrics are refreshed every second regardless.").
			Default("60s").Advanced(),
	}
}

func portsField(defaultPorts string) *service.ConfigField {
	return service.NewAnyField("ports").
		Description("The ports to start from: a range, a list, or text with commas. Hermes may then name others, up to 50 above the first.").
		Default(defaultPorts).Advanced()
}

func readConnection(r *kafkaconfig.Reader) Connection {
	c := Connection{clientID: r.String("client_id"), statusInterval: r.Period("status_interval"), log: r.Conf.Resources().Logger()}
	var err error
	c.Instance, c.Host, err = ParseInstance(r.String("instance"))
	r.Check(err)
	if host := strings.TrimSpace(r.String("host")); host != "" {
		if c.Host = host; net.ParseIP(host) == nil && strings.ContainsAny(host, ":/@, ") {
			r.Failf("host must be one host name alone: no scheme, and ports go in ports")
		}
	}
	c.Stores, err = storeconfig.FromParsed(r.Conf)
	r.Check(err)
	if !c.Stores.HasKey() {
		r.Failf("keystore is not set, and Hermes needs a client certificate: download one from the Instance PKI Certificate Generator")
	}
	return c
}

// ClientOptions returns the options of a Kafka client for one endpoint.
func (c Connection) ClientOptions(e Endpoint) []kgo.Opt {
	dialer := &tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: c.Stores.TLSConfig()}
	return append(kafkaconfig.MetadataAge(time.Minute),
		kgo.SeedBrokers(e.Addresses...), kgo.ClientID(c.clientID), kgo.Dialer(dialer.DialContext), kafkaconfig.Logger(c.log))
}

// readEndpoint reads the ports field at path.
func (c Connection) readEndpoint(r *kafkaconfig.Reader, role string, path ...string) Endpoint {
	value, err := r.Conf.FieldAny(path...)
	r.Check(err)
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	var spans []string
	for _, item := range items {
		spans = append(spans, fmt.Sprint(item))
	}
	spans = kafkaconfig.SplitCommas(spans)
	e := Endpoint{Name: fmt.Sprintf("Hermes %s (%s, ports %s)", role, c.Host, strings.Join(spans, ","))}
	for _, span := range spans {
		firstText, lastText, isRange := strings.Cut(span, "-")
		if !isRange {
			lastText = firstText
		}
		first, firstErr := strconv.ParseUint(strings.TrimSpace(firstText), 10, 16)
		last, lastErr := strconv.ParseUint(strings.TrimSpace(lastText), 10, 16)
		if firstErr != nil || lastErr != nil || first == 0 || last < first || last-first >= maxPorts {
			r.Failf("%s: cannot read %.40q: write a port, or a range of up to %d such as 4100-4103", strings.Join(path, "."), span, maxPorts)
			break
		}
		for port := first; port <= last; port++ {
			e.Addresses = append(e.Addresses, net.JoinHostPort(c.Host, strconv.FormatUint(port, 10)))
		}
	}
	if len(e.Addresses) == 0 {
		r.Failf("%s is empty: remove it to use the usual ports", strings.Join(path, "."))
	}
	return e
}
