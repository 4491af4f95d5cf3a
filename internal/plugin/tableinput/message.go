package tableinput

import (
	"cmp"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/plugin/commonschema"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

// Messages turns events into the messages that Spec describes. It is not safe for concurrent use.
type Messages struct {
	host string
	// schemas keeps one metadata value per table and class for as long as its schema lasts, which lets encoders cache by identity.
	schemas map[schemaOwner]schemaMetadata
}

type schemaOwner struct {
	table *emit.Table
	// class is empty for the table's own schema.
	class string
}

type schemaMetadata struct {
	schema *shape.Schema
	value  any
}

// NewMessages takes the instance's host.
func NewMessages(host string) *Messages {
	return &Messages{host: host, schemas: map[schemaOwner]schemaMetadata{}}
}

// schemaOf returns the owner's last schema if it is given none, and nil if it has had none.
func (m *Messages) schemaOf(owner schemaOwner, schema *shape.Schema) any {
	if schema != nil && schema != m.schemas[owner].schema {
		m.schemas[owner] = schemaMetadata{schema: schema, value: commonschema.Metadata(schema)}
	}
	return m.schemas[owner].value
}

// Of converts a batch.
func (m *Messages) Of(batch *emit.Batch) service.MessageBatch {
	schema := m.schemaOf(schemaOwner{table: batch.Table}, batch.Schema)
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
		if batch.Table.ByClass {
			msg.MetaSetMut(meta.Class, cmp.Or(event.Class, batch.Table.Name))
		}
		if event.Schema != nil {
			msg.MetaSetMut(meta.Schema, m.schemaOf(schemaOwner{batch.Table, event.Class}, event.Schema))
		} else if schema != nil {
			msg.MetaSetMut(meta.Schema, schema)
		}
		if event.Err != nil {
			msg.SetError(event.Err)
		}
		messages[i] = msg
	}
	return messages
}
