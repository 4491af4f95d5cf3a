package tableoutput

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
)

// messages does the interpolations of a batch.
func (o *tableOutput) messages(batch service.MessageBatch) []apply.Message {
	messages := make([]apply.Message, len(batch))
	id, fixed := o.conf.SysID.Static()
	for i, msg := range batch {
		m := &messages[i]
		m.Body, m.Err = msg.AsBytes()
		m.Tombstone = len(m.Body) == 0 && metaText(msg, "kafka_tombstone_message") == "true"
		// Any mapping that reads the body fails on a tombstone, and leaves it as it should be.
		if err := msg.GetError(); err != nil && !m.Tombstone {
			m.Err = fmt.Errorf("a processor failed on the message: %w", err)
		}
		m.RowID, m.RowOperation, m.Source = metaText(msg, "servicenow_sys_id"), metaText(msg, "operation"), kafkaSource(msg)
		if fixed && id == "" {
			// Where records go by a business key, the Kafka key is more likely that than an id.
			if m.TombstoneID = m.RowID; m.RowID == "" && o.conf.Writer.CorrelationField == "" {
				m.TombstoneID = metaText(msg, "kafka_key")
			}
		}
	}
	interpolate := func(name string, field *service.InterpolatedString, into func(*apply.Message) *string) {
		executor := batch.InterpolationExecutor(field)
		for i := range messages {
			m := &messages[i]
			text, err := executor.TryString(i)
			switch {
			case err == nil && !isAbsent(field, text):
				*into(m) = text
			case err != nil && m.Err == nil && (!m.Tombstone || name != "idempotency_key"):
				m.Err = fmt.Errorf("%s cannot be worked out for the message: %w", name, err)
			}
		}
	}
	interpolate("table", o.conf.Table, func(m *apply.Message) *string { return &m.Table })
	interpolate("operation", o.conf.Operation, func(m *apply.Message) *string { return &m.Operation })
	interpolate("sys_id", o.conf.SysID, func(m *apply.Message) *string { return &m.SysID })
	interpolate("idempotency_key", o.conf.IdempotencyKey, func(m *apply.Message) *string { return &m.IdempotencyKey })
	return messages
}

// isAbsent reports whether an interpolation found nothing. That comes out as "null", or as "alert-null" with text around it.
func isAbsent(field *service.InterpolatedString, text string) bool {
	if !strings.Contains(text, "null") {
		return strings.TrimSpace(text) == ""
	}
	if _, fixed := field.Static(); fixed || text == "null" {
		return !fixed
	}
	forNothing, err := field.TryString(service.NewMessage([]byte("{}")))
	return err == nil && text == forNothing
}

func metaText(msg *service.Message, key string) string {
	if value, _ := msg.MetaGetMut(key); value == nil {
		return ""
	}
	text, _ := msg.MetaGet(key)
	return text
}

// kafkaSource takes the timestamp in seconds, which every Kafka input gives, so that derived ids do not depend on which is used.
func kafkaSource(msg *service.Message) apply.Source {
	source := apply.Source{
		Topic: metaText(msg, "kafka_topic"), Partition: metaText(msg, "kafka_partition"),
		Offset: metaText(msg, "kafka_offset"), UnixSeconds: metaText(msg, "kafka_timestamp_unix"),
	}
	if ms, err := strconv.ParseInt(metaText(msg, "kafka_timestamp_ms"), 10, 64); err == nil && source.UnixSeconds == "" {
		source.UnixSeconds = strconv.FormatInt(ms/1000, 10)
	}
	return source
}
