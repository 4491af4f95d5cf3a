package attachmentoutput

import (
	"cmp"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/attachmentapi"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/meta"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
	"github.com/snconnect/snconnect/internal/servicenow"
)

type message = attachmentapi.Message

// Config is the output's configuration, apart from the connection.
type Config struct {
	writeoutput.Config
	// FixedTable is "" unless every message has that table.
	FixedTable string

	table, sysID, fileName, contentType, operation, key *service.InterpolatedString
}

// Output is servicenow_attachment.
var Output = writeoutput.Define(Spec, func(parsed *service.ParsedConfig) (writeoutput.Config, writeoutput.API[message], error) {
	c, err := Parse(parsed)
	tables := []string{cmp.Or(c.FixedTable, attachmentapi.Table)}
	return c.Config, writeoutput.API[message]{Target: c.target, Messages: c.messages, Tables: tables}, err
})

func (c *Config) target(client *servicenow.Client, _ apply.Logger) apply.Target[message] {
	return attachmentapi.New(client, attachmentapi.Config{Table: c.FixedTable, SettleTime: c.Policy.SettleTime})
}

// Parse reads and checks the fields of Spec, apart from those of the connection.
func Parse(parsed *service.ParsedConfig) (Config, error) {
	read := configread.New(parsed)
	field := func(name string) *service.InterpolatedString {
		return configread.Field(read, (*service.ParsedConfig).FieldInterpolatedString, name)
	}
	c := Config{
		Config: writeoutput.ReadConfig(read), table: field("table"), sysID: field("sys_id"), fileName: field("file_name"),
		contentType: field("content_type"), operation: field("operation"), key: field("key"),
	}
	c.KeptElsewhere = keptElsewhere
	if read.Err() == nil {
		c.checkFixedFields(read)
	}
	return c, read.Err()
}

func (c *Config) checkFixedFields(read *configread.Reader) {
	if table, _ := c.table.Static(); table != "" {
		c.FixedTable = strings.TrimSpace(table)
		read.Check(attachmentapi.CheckTable(c.FixedTable), "table")
	}
	if contentType, _ := c.contentType.Static(); contentType != "" {
		read.Check(attachmentapi.CheckContentType(contentType))
	}
	text, fixed := c.operation.Static()
	operation, err := attachmentapi.ParseOperation(text)
	read.Check(err)
	if isUnset(c.sysID) {
		read.Failf("sys_id is empty; name the record, as in '${! @kafka_key }'")
	}
	if fixed && operation == attachmentapi.Upload && (isUnset(c.table) || isUnset(c.fileName)) {
		read.Failf("an upload needs table and file_name, as in incident and '${! @file_name }'")
	}
}

func isUnset(field *service.InterpolatedString) bool {
	text, fixed := field.Static()
	return fixed && strings.TrimSpace(text) == ""
}

// keptElsewhere is true of a file from Kafka, and of one that the processor has downloaded.
func keptElsewhere(msg *service.Message) bool {
	return writeoutput.KafkaRecord(msg).Known() || writeoutput.MetaText(msg, meta.AttachmentID) != ""
}

// messages does the interpolations of a batch.
func (c *Config) messages(batch service.MessageBatch) []message {
	messages := make([]message, len(batch))
	for i, m := range writeoutput.ReadBatch(batch, c.key) {
		messages[i].Message = m
		collectGarbageAfter(len(m.Body))
	}
	interpolate := func(name string, field *service.InterpolatedString, into func(*message) *string) {
		for i, value := range writeoutput.Interpolate(batch, name, field) {
			*into(&messages[i]), messages[i].Err = value.Text, cmp.Or(messages[i].Err, value.Err)
		}
	}
	interpolate("operation", c.operation, func(m *message) *string { return &m.Operation })
	interpolate("table", c.table, func(m *message) *string { return &m.Table })
	interpolate("sys_id", c.sysID, func(m *message) *string { return &m.SysID })
	interpolate("file_name", c.fileName, func(m *message) *string { return &m.FileName })
	interpolate("content_type", c.contentType, func(m *message) *string { return &m.ContentType })
	return messages
}
