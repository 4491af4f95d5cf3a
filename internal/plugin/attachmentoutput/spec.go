// Package attachmentoutput is what is particular to the servicenow_attachment output: its fields, and how a message is read.
package attachmentoutput

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply/attachmentapi"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
)

// maxInFlight is low because every batch that waits holds its files in memory.
const maxInFlight = 3

const description = `Each message is the bytes of one file. It is uploaded unless its record already has a file of that name and content, so neither a lost answer nor a replay stores it twice. The size and hash in the instance's answer are checked.

An outage, throttling, a changed password or a revoked role holds the stream and fails no message. A file that the instance refuses fails alone: it goes to ` + "`error_output`" + `, or else is nacked with its own error. So does a message that a processor has failed on.

For a file, ` + "`timeout`" + ` is how long no byte may move, so a slow transfer is not cut. An upload gets a second more for each 64 KiB, up to five minutes.`

const example = `
output:
  servicenow_attachment:
    url: acme
    auth: {username: kafka, password_file: /run/secrets/servicenow}
    table: incident
    sys_id: '${! @kafka_key }'
    file_name: '${! @file_name }'
    content_type: text/plain
`

// Spec returns the output's config spec.
func Spec() *service.ConfigSpec {
	return service.NewConfigSpec().Stable().Categories("Services").
		Summary("Attaches files to ServiceNow records, each once, and deletes them.").
		Description(description).
		Example("Log files from Kafka", "Each record's key is an incident's sys_id, and a header names the file.", example).
		Fields(connection.Fields()...).
		Fields(
			service.NewInterpolatedStringField("table").Default("").
				Description("The table of the record that the file belongs to. Only a delete by the attachment's own id needs none.").
				Examples("incident", "${! @servicenow_table_name }"),
			service.NewInterpolatedStringField("sys_id").
				Description("The record's sys_id. For a delete without `file_name`, the attachment's own.").
				Example("${! @kafka_key }"),
			service.NewInterpolatedStringField("file_name").Default("").
				Description("The file's name, of up to 1024 bytes. A delete removes every file of that name from the record.").
				Example("${! @file_name }"),
			service.NewInterpolatedStringField("content_type").Default(attachmentapi.DefaultContentType).
				Description("The file's media type. A message that has none gets the default."),
			service.NewInterpolatedStringField("operation").Default(attachmentapi.Upload).
				Description("`upload` or `delete`."),
			writeoutput.KeyField("the record and the file's name, which order messages in any case"),
		).
		Fields(writeoutput.ReportFields()...).
		Fields(writeoutput.PacingFieldsFor(maxInFlight)...)
}
