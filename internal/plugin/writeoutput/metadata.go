package writeoutput

import (
	"strconv"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

// MetaText returns a metadata value as text, and "" for a null.
func MetaText(msg *service.Message, key string) string {
	if value, _ := msg.MetaGetMut(key); value == nil {
		return ""
	}
	text, _ := msg.MetaGet(key)
	return text
}

// KafkaRecord takes the timestamp in seconds, which every Kafka input gives, so that derived ids do not depend on which is used.
func KafkaRecord(msg *service.Message) apply.KafkaRecord {
	source := apply.KafkaRecord{
		Topic: MetaText(msg, meta.KafkaTopic), Partition: MetaText(msg, meta.KafkaPartition),
		Offset: MetaText(msg, meta.KafkaOffset), UnixSeconds: MetaText(msg, meta.KafkaTimestampUnix),
	}
	if ms, err := strconv.ParseInt(MetaText(msg, meta.KafkaTimestampMs), 10, 64); err == nil && source.UnixSeconds == "" {
		source.UnixSeconds = strconv.FormatInt(ms/1000, 10)
	}
	return source
}
