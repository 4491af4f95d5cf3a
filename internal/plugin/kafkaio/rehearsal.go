package kafkaio

import (
	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/kafka"
)

// MessageOf returns the message that an input with this config would make of a record. mark is its topic's LoopMark.
func (cfg InputConfig) MessageOf(record *kgo.Record, mark []byte, extra []Meta) *service.Message {
	batch := &kafka.Batch{Topic: &kafka.Topic{Name: record.Topic}, Partition: record.Partition, Records: []*kgo.Record{record}}
	d := &delivery{batch: batch, mark: mark, extra: extra, multi: cfg.MultiHeader, replica: cfg.Replicate}
	return d.messages()[0]
}
