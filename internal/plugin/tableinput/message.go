package tableinput

import (
	"cmp"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/plugin/commonschema"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

// recentTables is how many keep their schemas as metadata, which weighs some 300 bytes a field.
const recentTables = 64

// Messages turns events into the messages that Spec describes. It is not safe for concurrent use.
type Messages struct {
	host string
	// latest has each table's last schema, for its batches that come with none.
	latest map[*emit.Table]*shape.Schema
	recent *lru.Cache[*emit.Table, tableSchemas]
}

// tableSchemas keeps one metadata value per class for as long as its schema lasts, which lets encoders cache by identity.
// The table's own is under "".
type tableSchemas map[string]schemaMetadata

type schemaMetadata struct {
	schema *shape.Schema
	value  any
}

// NewMessages takes the instance's host.
func NewMessages(host string) *Messages {
	recent, _ := lru.New[*emit.Table, tableSchemas](recentTables) // It fails only for a size below one.
	return &Messages{host: host, latest: map[*emit.Table]*shape.Schema{}, recent: recent}
}

func (m *Messages) schemasOf(table *emit.Table) tableSchemas {
	schemas, found := m.recent.Get(table)
	if !found {
		schemas = tableSchemas{}
		m.recent.Add(table, schemas)
	}
	return schemas
}

// metadata is nil for a nil schema.
func (s tableSchemas) metadata(class string, schema *shape.Schema) any {
	if schema != s[class].schema {
		s[class] = schemaMetadata{schema: schema, value: commonschema.Metadata(schema)}
	}
	return s[class].value
}

// Of converts a batch.
func (m *Messages) Of(batch *emit.Batch) service.MessageBatch {
	m.latest[batch.Table] = cmp.Or(batch.Schema, m.latest[batch.Table])
	schemas := m.schemasOf(batch.Table)
	schema := schemas.metadata("", m.latest[batch.Table])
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
			msg.MetaSetMut(meta.Schema, schemas.metadata(event.Class, event.Schema))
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
