// Package kafkaio adapts the Kafka consumer and producer to Benthos: records to messages and back, nacks to replays,
// and outages to connection status. It registers no component.
package kafkaio

import (
	"context"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

// MetadataDocs describes the metadata that an Input sets, as rows of a Markdown table.
const MetadataDocs = "| Metadata | Value |\n|---|---|\n" +
	"| `kafka_key` | The key. Absent when it is null, which is not the same as empty |\n" +
	"| `kafka_topic`, `kafka_partition`, `kafka_offset` | Where the record is stored |\n" +
	"| `kafka_timestamp_ms`, `kafka_timestamp_unix` | Its timestamp, in milliseconds and in seconds |\n" +
	"| `kafka_tombstone_message` | `true` when the value is null; the body is then empty |\n" +
	"| `kafka_lag` | How many records followed it in the partition |\n" +
	"| Each header's name | Its value; the last one if the name is repeated |\n"

// Meta is one metadata entry.
type Meta struct {
	Key   string
	Value any
}

// delivery is one passage of a batch through the pipeline.
type delivery struct {
	batch      *kafka.Batch
	loan       *kafka.Loan
	handover   *Handover
	extra      []Meta
	mark       []byte // the topic's name in loop guard headers
	partitions int32
	multi      bool
	replica    bool // see InputConfig.Replicate
}

// reserved reports whether the input sets this metadata itself, so that no header may pose as it.
func (d *delivery) reserved(name string) bool {
	if strings.HasPrefix(name, meta.KafkaPrefix) {
		switch name {
		case meta.KafkaKey, meta.KafkaTopic, meta.KafkaPartition, meta.KafkaOffset,
			meta.KafkaTimestampUnix, meta.KafkaTimestampMs, meta.Tombstone, meta.KafkaLag:
			return true
		}
	}
	for _, m := range d.extra {
		if m.Key == name {
			return true
		}
	}
	return false
}

// origin is a message's context, and ties it to its record. Metadata is a map, so it cannot hold the order or the
// repeats of headers; a context passes through processors just the same and costs less.
type origin struct {
	context.Context
	record *kgo.Record
	*delivery
}

type originKey struct{}

func (o *origin) Value(key any) any {
	if key == (originKey{}) {
		return o
	}
	return nil
}

// originOf returns nil for a message that no Kafka input made.
func originOf(msg *service.Message) *origin {
	o, _ := msg.Context().Value(originKey{}).(*origin)
	return o
}

// Claim lets an output give a message back to the Kafka or Hermes input that read it. It returns nil if that cannot be done.
func Claim(msg *service.Message) *kafka.Claim {
	if o := originOf(msg); o != nil && o.handover.givesBack() {
		return o.loan.Claim(o.record)
	}
	return nil
}

// isReplica may be called on nil.
func (o *origin) isReplica() bool { return o != nil && o.replica }

func (d *delivery) messages() service.MessageBatch {
	b := d.batch
	messages := make(service.MessageBatch, 0, len(b.Records))
	origins := make([]origin, len(b.Records))
	var topic, partition any = b.Topic.Name, int64(b.Partition) // boxed once
	for i, r := range b.Records {
		if r.Attrs.IsControl() {
			continue
		}
		origins[i] = origin{context.Background(), r, d}
		msg := service.NewMessage(r.Value).WithContext(&origins[i])
		if r.Key != nil {
			msg.MetaSetMut(meta.KafkaKey, string(r.Key))
		}
		msg.MetaSetMut(meta.KafkaTopic, topic)
		msg.MetaSetMut(meta.KafkaPartition, partition)
		msg.MetaSetMut(meta.KafkaOffset, r.Offset)
		msg.MetaSetMut(meta.KafkaTimestampUnix, r.Timestamp.Unix())
		msg.MetaSetMut(meta.KafkaTimestampMs, r.Timestamp.UnixMilli())
		msg.MetaSetMut(meta.Tombstone, r.Value == nil)
		msg.MetaSetMut(meta.KafkaLag, max(b.End-r.Offset-1, 0))
		for _, m := range d.extra {
			msg.MetaSetMut(m.Key, m.Value)
		}
		d.setHeaders(msg, r.Headers)
		messages = append(messages, msg)
	}
	return messages
}

func (d *delivery) setHeaders(msg *service.Message, headers []kgo.RecordHeader) {
	for _, h := range headers {
		if d.reserved(h.Key) {
			continue
		}
		var value any
		if h.Value != nil {
			value = string(h.Value)
		}
		if d.multi {
			earlier, _ := msg.MetaGetMut(h.Key)
			list, _ := earlier.([]any)
			value = append(list, value)
		}
		msg.MetaSetMut(h.Key, value)
	}
}
