// Package importoutput is what is particular to the servicenow_import_set output: its fields.
package importoutput

import (
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/importapi"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const description = "Each message is a flat JSON object of the staging table's column names and values. The instance runs the table's " +
	"transform maps on it before it answers, and the report lists each map's verdict under `transforms`.\n\n" +
	"A row that a map fails is a failed message, although the instance answers 201. A row that changes nothing, or that a script " +
	"ignores on purpose, is acknowledged as `ignored`. An outage or a revoked role holds the stream and fails no message.\n\n" +
	"After a crash, unacknowledged rows are imported again. That is harmless if every map has coalesce fields.\n\n" +
	"The user needs the role `import_transformer`."

// Spec returns the output's config spec.
func Spec() *service.ConfigSpec {
	return service.NewConfigSpec().Stable().Categories("Services").
		Summary("Imports rows through a ServiceNow staging table and its transform maps, with a verdict on each.").
		Description(description).
		Fields(connection.Fields()...).
		Fields(
			service.NewStringField("table").Description("The staging table's name. It is not interpolated.").Example("u_hr_import"),
			writeoutput.KeyField("that rows go in parallel. Use the coalesce field").Example("${! this.u_employee_number }"),
			service.NewBoolField("batch_api").Default(false).
				Description("Send up to 50 rows to a request through the Batch API. Each still gets its own verdict."),
			service.NewStringAnnotatedEnumField("on_ambiguous_create", map[string]string{
				string(importapi.LookUp): "Look for the row in the staging table. Send it again only if it is not there, and report it " +
					"as unknown if that cannot be told.",
				string(importapi.Retry): "Send it again. Only for a table whose transform maps all have coalesce fields.",
			}).Default(string(importapi.LookUp)).Description("How to settle a row whose answer was lost."),
			service.NewStringField("time_zone").Default("").Advanced().
				Description("The zone in which the instance reads this user's date-times. Empty takes it from the user's record in "+
					"`sys_user`, or else assumes UTC with a warning.").Example("Europe/Berlin"),
		).
		Fields(writeoutput.ReportFields()...).
		Fields(writeoutput.PacingFields()...).
		Example("An HR feed", "Keeps each employee's rows in order.", `
output:
  servicenow_import_set:
    url: acme
    auth:
      username: kafka
      password_file: /run/secrets/servicenow
    table: u_hr_import
    key: ${! this.u_employee_number }
    batch_api: true
`)
}

// Config is the output's configuration, apart from the connection.
type Config struct {
	writeoutput.Config
	Writer importapi.Config
	Key    *service.InterpolatedString
}

// Parse reads and checks the fields of Spec, apart from those of the connection.
func Parse(parsed *service.ParsedConfig) (Config, error) {
	read := configread.New(parsed)
	c := Config{
		Config: writeoutput.ReadConfig(read), Key: configread.Field(read, (*service.ParsedConfig).FieldInterpolatedString, "key"),
		Writer: importapi.Config{
			Table: strings.TrimSpace(read.String("table")), BatchAPI: read.Bool("batch_api"),
			OnLostAnswer: configread.Enum(read, []importapi.LostAnswerPolicy{importapi.LookUp, importapi.Retry}, "on_ambiguous_create"),
		},
	}
	c.Writer.GracePeriod = c.Policy.OutageGracePeriod
	if strings.Contains(c.Writer.Table, "${!") {
		read.Failf("table is not interpolated: give each staging table an output of its own, under a switch output")
	}
	read.Check(servicenow.CheckTableName(c.Writer.Table), "table")
	if name := strings.TrimSpace(read.String("time_zone")); name != "" {
		var err error
		if c.Writer.Zone, err = time.LoadLocation(name); err != nil {
			read.Failf("time_zone: %q is not a zone's name; write it as in Europe/Berlin or UTC", name)
		}
	}
	return c, read.Err()
}

// Output is servicenow_import_set.
var Output = writeoutput.Define(Spec, func(parsed *service.ParsedConfig) (writeoutput.Config, writeoutput.API[apply.Message], error) {
	c, err := Parse(parsed)
	return c.Config, writeoutput.API[apply.Message]{
		Target: func(client *servicenow.Client, log apply.Logger) apply.Target[apply.Message] {
			return importapi.New(client, c.Writer, log)
		},
		Messages: func(batch service.MessageBatch) []apply.Message { return writeoutput.ReadBatch(batch, c.Key) },
		Tables:   []string{c.Writer.Table},
	}, err
})
