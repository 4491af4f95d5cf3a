package tableinput

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/plugin/commonschema"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

// Messages turns events into the messages that Spec describes. It is not safe for concurrent use.
type Messages struct {
	host string
	// schemas keeps one metadata value per table for as long as its schema lasts, which lets encoders cache by identity.
	schemas map[*emit.Table]schemaMetadata
}

type schemaMetadata struct {
	schema *shape.Schema
	value  any
}

// NewMessages takes the instance's host.
func NewMessages(host string) *Messages {
	return &Messages{host: host, schemas: map[*emit.Table]schemaMetadata{}}
}

// Of converts a batch.
func (m *Messages) Of(batch *emit.Batch) service.MessageBatch {
	schema := m.schemas[batch.Table]
	if batch.Schema != nil && batch.Schema != schema.schema {
		schema = schemaMetadata{schema: batch.Schema, value: commonschema.Metadata(batch.Schema)}
		m.schemas[batch.Table] = schema
	}
	// Boxed once, since converting a string for every message would allocate.
	var table, alias, host, resend any = batch.Table.Name, batch.Table.Alias, m.host, batch.Resend
	operations := map[emit.Operation]any{}

	messages := make(service.MessageBatch, len(batch.Events))
	for i, event := range batch.Events {
		if operations[event.Operation] == nil {
			operations[event.Operation] = string(event.Operation)
		}
		msg := service.NewMessage(event.Body)
		msg.MetaSetMut(meta.Table, table)
		msg.MetaSetMut(meta.Operation, operations[event.Operation])
		msg.MetaSetMut(meta.SysID, event.ID)
		msg.MetaSetMut(meta.Alias, alias)
		msg.MetaSetMut(meta.Instance, host)
		if event.Stamped {
			msg.MetaSetMut(meta.UpdatedOn, event.Stamp.String())
			msg.MetaSetMut(meta.UpdatedMs, event.Stamp.Time().UnixMilli())
		}
		if event.ModCount >= 0 {
			msg.MetaSetMut(meta.ModCount, int64(event.ModCount))
		}
		if batch.Resend != "" {
			msg.MetaSetMut(meta.ResendID, resend)
		}
		if event.Body == nil {
			msg.MetaSetMut(meta.Tombstone, true)
		}
		if schema.value != nil {
			msg.MetaSetMut(meta.Schema, schema.value)
		}
		if event.Err != nil {
			msg.SetError(event.Err)
		}
		messages[i] = msg
	}
	return messages
}
