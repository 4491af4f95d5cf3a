package pipeline

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/bloblang"
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
)

// KafkaNames are the names of the Kafka input and output.
var KafkaNames = []string{"kafka_franz", "redpanda"}

// Cluster is a way into Kafka.
type Cluster struct {
	// Seeds are the brokers' addresses, sorted and joined by commas.
	Seeds   string
	Options []kgo.Opt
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
	seeds, err := kafkaconfig.SeedBrokers(conf)
	slices.Sort(seeds)
	return &Cluster{Seeds: strings.Join(seeds, ","), Options: slices.Clip(options)}, err
}

// Sink is an output that passes messages to no other.
type Sink struct {
	// Name is the output's type.
	Name string
	// Cluster is nil unless it writes to Kafka.
	Cluster *Cluster
	Rejects bool

	encoding              kafkaio.Encoding
	topic, key, timestamp *service.InterpolatedString
	needsBodies           bool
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
	expressions := map[string]**service.InterpolatedString{"topic": &sink.topic, "key": &sink.key, "timestamp_ms": &sink.timestamp}
	for field := range expressions {
		spec.Field(service.NewInterpolatedStringField(field).Default(""))
	}
	conf, err := c.Parse(spec)
	if err != nil {
		return nil, err
	}
	read := configread.New(conf)
	sink.encoding = kafkaio.ReadEncoding(read, nil)
	for field, expression := range expressions {
		*expression, err = conf.FieldInterpolatedString(field)
		read.Check(err)
		sink.needsBodies = sink.needsBodies || strings.Contains(metadataReference.ReplaceAllString(c.Text(field), ""), "${!")
	}
	return sink, read.Err()
}

func (s *Sink) deliveries(batch service.MessageBatch) []Delivery {
	deliveries := make([]Delivery, len(batch))
	var executors []*service.MessageBatchInterpolationExecutor
	if s.Cluster != nil {
		for _, expression := range []*service.InterpolatedString{s.topic, s.key, s.timestamp} {
			executors = append(executors, batch.InterpolationExecutor(expression))
		}
	}
	for i, msg := range batch {
		d := &deliveries[i]
		d.Sink = s
		if s.Rejects {
			d.Err = cmp.Or(msg.GetError(), errors.New("it reaches a reject output"))
		}
		var texts [3]string
		for n, executor := range executors {
			text, err := executor.TryString(i)
			if d.Err = cmp.Or(d.Err, err); text != "null" {
				texts[n] = text
			}
		}
		if s.Cluster != nil && d.Err == nil {
			d.Record, d.Err = s.record(msg, texts[0], texts[1], texts[2])
		}
	}
	return deliveries
}

func (s *Sink) record(msg *service.Message, topic, key, timestamp string) (_ *kgo.Record, err error) {
	record := &kgo.Record{Key: []byte(key)}
	if record.Topic, err = s.encoding.Destination(topic); err != nil {
		return nil, err
	}
	if record.Value, err = msg.AsBytes(); err != nil {
		return nil, err
	}
	if len(record.Value) == 0 {
		record.Value = []byte{}
		if flag, _ := msg.MetaGet("kafka_tombstone_message"); flag == "true" {
			record.Value = nil
		}
	}
	if ms, err := strconv.ParseFloat(timestamp, 64); err == nil {
		record.Timestamp = time.UnixMilli(int64(ms))
	}
	return record, s.encoding.Metadata.WalkMut(msg, func(name string, value any) error {
		if name != "schema" { // It is large, and says nothing about the row.
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(bloblang.ValueToString(value))})
		}
		return nil
	})
}
