package pipeline

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/keystore"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/plugin/storeconfig"
)

// KafkaNames are the names of the Kafka input and output.
var KafkaNames = []string{"kafka_franz", "redpanda"}

// Cluster is a way into Kafka.
type Cluster struct {
	// Seeds are the brokers' addresses, sorted and joined by commas.
	Seeds   string
	Options []kgo.Opt
	Stores  keystore.Stores
}

// Cluster reads the connection settings of a Kafka component.
func (c Component) Cluster() (*Cluster, error) {
	conf, err := c.Parse(service.NewConfigSpec().Fields(kafkaconfig.Fields()...))
	if err != nil {
		return nil, err
	}
	options, err := kafkaconfig.Options(conf)
	if err != nil {
		return nil, err
	}
	stores, storesErr := storeconfig.FromParsed(conf)
	seeds, err := kafkaconfig.SeedBrokers(conf)
	slices.Sort(seeds)
	return &Cluster{Seeds: strings.Join(seeds, ","), Options: slices.Clip(options), Stores: stores}, errors.Join(err, storesErr)
}

// Sink is an output that passes messages to no other.
type Sink struct {
	// Name is the output's type.
	Name string
	// Cluster is nil unless it writes to Kafka.
	Cluster *Cluster
	Rejects bool

	encoding    kafkaio.Encoding
	needsBodies bool
}

// Delivery is one message at a sink.
type Delivery struct {
	Sink *Sink
	// Record is nil unless the sink writes to Kafka and would take the message.
	Record *kgo.Record
	// Err says why the message would not be written.
	Err error
}

var metadataReference = regexp.MustCompile(`\$\{!\s*(@\w+|meta(data)?\("\w+"\))\s*\}`)

func newSink(c Component) (sink *Sink, err error) {
	sink = &Sink{Name: c.Name}
	if !slices.Contains(KafkaNames, c.Name) {
		return sink, nil
	}
	if sink.Cluster, err = c.Cluster(); err != nil {
		return nil, err
	}
	spec := service.NewConfigSpec().Field(kafkaio.TopicMapField()).Fields(kafkaio.HeaderFields(false)...)
	for _, field := range []string{"topic", "key", "timestamp_ms"} {
		spec.Field(service.NewInterpolatedStringField(field).Optional())
		sink.needsBodies = sink.needsBodies || strings.Contains(metadataReference.ReplaceAllString(c.Text(field), ""), "${!")
	}
	conf, err := c.Parse(spec)
	if err != nil {
		return nil, err
	}
	read := configread.New(conf)
	sink.encoding = kafkaio.ReadEncoding(read, nil)
	return sink, read.Err()
}

func (s *Sink) deliveries(batch service.MessageBatch) []Delivery {
	var records []kgo.Record
	var refused map[int]error
	if s.Cluster != nil {
		records, refused = s.encoding.Preview(batch)
	}
	deliveries := make([]Delivery, len(batch))
	for i, msg := range batch {
		deliveries[i] = Delivery{Sink: s, Err: refused[i]}
		if s.Rejects {
			deliveries[i].Err = cmp.Or(msg.GetError(), errors.New("it reaches a reject output"))
		} else if records != nil && refused[i] == nil {
			deliveries[i].Record = &records[i]
		}
	}
	return deliveries
}
