// Package kafkaconfig holds the config fields that say how to reach a Kafka cluster, and turns them into franz-go
// options. It registers no component.
package kafkaconfig

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/redpanda-data/benthos/v4/public/utils/netutil"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/storeconfig"
)

const defaultConnectTimeout = 10 * time.Second

// Fields returns the connection fields, for ConfigSpec.Fields or as the children of an object field.
func Fields() []*service.ConfigField {
	return append([]*service.ConfigField{
		service.NewStringListField("seed_brokers").
			Description("Brokers to ask for the rest of the cluster, as `host:port`. An item may hold several, separated by commas.").
			Example([]string{"localhost:9092"}).
			Example([]string{"kafka-1:9092,kafka-2:9092"}),
		service.NewStringField("client_id").
			Description("The name that brokers see in their logs and apply quotas to.").
			Default("snconnect").Advanced(),
		service.NewTLSToggledField("tls"),
		saslField(),
		service.NewDurationField("metadata_max_age").
			Description("How often the list of topics and partitions is refreshed. Shorter finds new topics sooner and costs more requests.").
			Default("1m").Advanced(),
		service.NewDurationField("request_timeout_overhead").
			Description("How long to wait for an answer beyond the time that the request itself allows the broker.").
			Default("10s").Advanced(),
		service.NewDurationField("conn_idle_timeout").
			Description("Roughly how long an unused connection stays open.").
			Default("20s").Advanced(),
		MaxVersionField(),
		netutil.DialerConfigSpec(),
	}, storeconfig.Fields()...)
}

// Options turns the fields of [Fields] into client options. It opens no connection.
func Options(conf *service.ParsedConfig) ([]kgo.Opt, error) {
	read := configread.New(conf)
	seeds, err := SeedBrokers(conf)
	read.Check(err)
	dialer := readDialer(read, conf)
	mechanisms, err := saslMechanisms(conf)
	read.Check(err)
	opts := append(kafka.MetadataAge(read.Duration("metadata_max_age")),
		kgo.SeedBrokers(seeds...),
		kgo.ClientID(read.String("client_id")),
		dialer,
		kgo.SASL(mechanisms...),
		kgo.RequestTimeoutOverhead(read.Duration("request_timeout_overhead")),
		kgo.ConnIdleTimeout(read.Duration("conn_idle_timeout")),
		kgo.MaxVersions(ReadMaxVersion(read)),
		kafka.ClientLog(conf.Resources().Logger().Debugf),
	)
	if err := read.Err(); err != nil {
		return nil, err
	}
	if err := kgo.ValidateOpts(opts...); err != nil {
		return nil, fmt.Errorf("invalid Kafka connection settings: %w", err)
	}
	return opts, nil
}

// SeedBrokers returns the addresses in seed_brokers, one per item.
func SeedBrokers(conf *service.ParsedConfig) ([]string, error) {
	items, err := conf.FieldStringList("seed_brokers")
	if err != nil {
		return nil, err
	}
	seeds := SplitCommas(items)
	if len(seeds) == 0 {
		return nil, errors.New("seed_brokers is empty: give at least one broker as host:port")
	}
	for i, seed := range seeds {
		if strings.Contains(seed, "@") {
			return nil, errors.New("seed_brokers holds a user name or password: give host:port only, and put credentials under sasl")
		}
		// Java clients and cloud consoles write a listener name in front, as in SASL_SSL://host:9092.
		if _, address, found := strings.Cut(seed, "://"); found {
			seeds[i] = strings.TrimSuffix(address, "/")
		}
	}
	return seeds, nil
}

// SplitCommas expands items that hold several comma-separated values, and drops blanks.
func SplitCommas(items []string) []string {
	var values []string
	for _, item := range items {
		for value := range strings.SplitSeq(item, ",") {
			if value = strings.TrimSpace(value); value != "" {
				values = append(values, value)
			}
		}
	}
	return values
}

func readDialer(read *configread.Reader, conf *service.ParsedConfig) kgo.Opt {
	dialer := &net.Dialer{}
	if read.Has("tcp") {
		tcp, err := netutil.DialerConfigFromParsed(conf.Namespace("tcp"))
		read.Check(err)
		read.Check(netutil.DecorateDialer(dialer, tcp), "tcp")
	}
	dialer.Timeout = cmp.Or(dialer.Timeout, defaultConnectTimeout)
	tlsConfig := readTLS(read, conf)
	if tlsConfig == nil {
		return kgo.Dialer(dialer.DialContext)
	}
	return kgo.Dialer((&tls.Dialer{NetDialer: dialer, Config: tlsConfig}).DialContext)
}
