// Package attachmentprocessor is the servicenow_attachment processor, which turns rows of sys_attachment into their files.
package attachmentprocessor

import (
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/plugin/meta"
)

// Name is the processor's in a pipeline.
const Name = "servicenow_attachment"

const ownID = "${! @" + meta.SysID + " }"

const description = "Each message names an attachment, and becomes the file's bytes. Size and hash are checked, and a body that was " +
	"cut short is fetched again. Deletes, tombstones and messages that an earlier step has failed on pass through.\n\n" +
	"An outage, throttling, a changed password or a revoked role holds the stream. A file that cannot be had goes on as the row that " +
	"it was, flagged with the error, and with `" + meta.ErrorClass + "` set to `not_found`, `withheld`, `too_large`, `damaged`, " +
	"`invalid` or `held`. Route those by `errored()`.\n\n" +
	"The ServiceNow and Kafka inputs hand a pipeline with this processor at most 32 MiB of files at a time, or else one file. " +
	"Give any other input small batches. For a file, `timeout` is how long no byte may move, and `max_response_bytes` does not apply.\n\n" +
	"| Metadata | Holds |\n|---|---|\n" +
	"| `" + meta.AttachmentID + "` | The attachment's sys_id |\n" +
	"| `" + meta.FileName + "` | Its name, which anyone who can attach a file chooses |\n" +
	"| `" + meta.SafeFileName + "` | That name as one harmless path segment |\n" +
	"| `" + meta.ContentType + "` | Its media type |\n" +
	"| `" + meta.SizeBytes + "`, `" + meta.Hash + "` | Its size, and its SHA-256 in hexadecimal |\n" +
	"| `" + meta.ParentTable + "`, `" + meta.ParentID + "` | The record that it belongs to |\n" +
	"| `" + meta.ScanState + "` | The state of its scan for viruses, such as `pending` or `available` |"

const example = `
pipeline:
  processors:
    - servicenow_attachment:
        url: acme
        auth: {username: kafka, password_file: /run/secrets/servicenow}
        max_size: 20MiB
`

// Spec returns the processor's config spec.
func Spec() *service.ConfigSpec {
	return service.NewConfigSpec().Stable().Categories("Services").
		Summary("Downloads the file that a row of sys_attachment stands for.").
		Description(description).
		Example("After a servicenow_table input", "The input reads the table sys_attachment.", example).
		Fields(connection.Fields()...).
		Fields(
			service.NewInterpolatedStringField("sys_id").Default(ownID).Description("The attachment's sys_id."),
			service.NewStringField("max_size").Default("64MiB").
				Description("A larger file is flagged, and not downloaded. A file is held in memory whole."),
			service.NewDurationField("settle_time").Default("15s").Advanced().
				Description("How long a file may keep coming short, or be refused while its scan is pending, before it is flagged. "+
					"A row can show before its content is whole."),
		)
}

// Config is the processor's configuration, apart from the connection.
type Config struct {
	SysID      *service.InterpolatedString
	MaxSize    int64
	SettleTime time.Duration
	// ownID says that SysID is that of the row in the message.
	ownID bool
}

// Parse reads and checks the fields of Spec, apart from those of the connection.
func Parse(parsed *service.ParsedConfig) (Config, error) {
	read := configread.New(parsed)
	if strings.TrimSpace(read.String("sys_id")) == "" {
		read.Failf("sys_id is empty; leave it out for rows of sys_attachment, or name the attachment, as in '${! this.sys_id }'")
	}
	return Config{
		SysID: configread.Field(read, (*service.ParsedConfig).FieldInterpolatedString, "sys_id"), ownID: read.String("sys_id") == ownID,
		MaxSize: read.Bytes("max_size"), SettleTime: read.Duration("settle_time"),
	}, read.Err()
}
