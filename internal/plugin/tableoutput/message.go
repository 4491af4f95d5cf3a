package tableoutput

import (
	"fmt"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/plugin/meta"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
)

// messages does the interpolations of a batch.
func (c *Config) messages(batch service.MessageBatch) []tableapi.Message {
	messages := make([]tableapi.Message, len(batch))
	id, fixed := c.SysID.Static()
	for i, msg := range batch {
		m := &messages[i]
		m.Body, m.Err = msg.AsBytes()
		m.Tombstone = len(m.Body) == 0 && writeoutput.MetaText(msg, meta.Tombstone) == "true"
		// Any mapping that reads the body fails on a tombstone, and leaves it as it should be.
		if err := msg.GetError(); err != nil && !m.Tombstone {
			m.Err = fmt.Errorf("a processor failed on the message: %w", err) // replay-dead-letters.yaml looks for these words.
		}
		m.Kafka = writeoutput.KafkaRecord(msg)
		m.RowID, m.RowOperation = writeoutput.MetaText(msg, meta.SysID), writeoutput.MetaText(msg, meta.Operation)
		if fixed && id == "" {
			// Where records go by a business key, the Kafka key is more likely that than an id.
			if m.TombstoneID = m.RowID; m.RowID == "" && len(c.Writer.CorrelationFields) == 0 {
				m.TombstoneID = writeoutput.MetaText(msg, meta.KafkaKey)
			}
		}
	}
	interpolate := func(name string, field *service.InterpolatedString, into func(*tableapi.Message) *string) {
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
	interpolate("table", c.Table, func(m *tableapi.Message) *string { return &m.Table })
	interpolate("operation", c.Operation, func(m *tableapi.Message) *string { return &m.Operation })
	interpolate("sys_id", c.SysID, func(m *tableapi.Message) *string { return &m.SysID })
	interpolate("idempotency_key", c.IdempotencyKey, func(m *tableapi.Message) *string { return &m.IdempotencyKey })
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
