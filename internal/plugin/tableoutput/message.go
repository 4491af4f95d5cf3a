package tableoutput

import (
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
		common := writeoutput.ReadMessage(msg)
		m.Body, m.Tombstone, m.Kafka, m.Err = common.Body, common.Tombstone, common.Kafka, common.Err
		m.RowID, m.RowOperation = writeoutput.MetaText(msg, meta.SysID), writeoutput.MetaText(msg, meta.Operation)
		if fixed && id == "" {
			// Where records go by a business key, the Kafka key is more likely that than an id.
			if m.TombstoneID = m.RowID; m.RowID == "" && len(c.Writer.CorrelationFields) == 0 {
				m.TombstoneID = common.Key
			}
		}
	}
	interpolate := func(name string, field *service.InterpolatedString, into func(*tableapi.Message) *string) {
		for i, value := range writeoutput.Interpolate(batch, name, field) {
			m := &messages[i]
			*into(m) = value.Text
			if m.Err == nil && (!m.Tombstone || name != "idempotency_key") {
				m.Err = value.Err
			}
		}
	}
	interpolate("table", c.Table, func(m *tableapi.Message) *string { return &m.Table })
	interpolate("operation", c.Operation, func(m *tableapi.Message) *string { return &m.Operation })
	interpolate("sys_id", c.SysID, func(m *tableapi.Message) *string { return &m.SysID })
	interpolate("idempotency_key", c.IdempotencyKey, func(m *tableapi.Message) *string { return &m.IdempotencyKey })
	return messages
}
