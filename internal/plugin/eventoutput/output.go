// Package eventoutput is what is particular to the servicenow_event output: its fields.
package eventoutput

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/eventapi"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const description = "Each message is one event: a JSON object with the fields of `em_event`, such as `source`, `node`, `message_key` and " +
	"`severity`. Up to 200 share a request, and the events of one alert keep their order.\n\n" +
	"`severity` is a number from 0 to 5, or `clear`, `critical`, `major`, `minor`, `warning`, `ok` or `info`. `time_of_event` may be in " +
	"ISO 8601, and `additional_info` an object.\n\n" +
	"An event is acknowledged only when the instance has counted it. After a lost answer or a short count, events are sent again, which " +
	"adds an event but no alert. An outage or a revoked role holds the stream and fails no message.\n\n" +
	"The user needs the role `evt_mgmt_integration`, and no right to read."

// Spec returns the output's config spec.
func Spec() *service.ConfigSpec {
	return service.NewConfigSpec().Stable().Categories("Services").
		Summary("Sends events to ServiceNow Event Management in bulk, in order for each alert.").
		Description(description).
		Fields(connection.Fields()...).
		Field(writeoutput.KeyField("`message_key`. Whatever the key, the events of one alert are kept in order too")).
		Fields(writeoutput.ReportFields()...).
		Fields(writeoutput.PacingFields()...).
		Example("Events from a topic", `A message is like {"source": "nagios", "node": "web1", "message_key": "web1/disk", "severity": "major"}.`, `
output:
  servicenow_event:
    url: acme
    auth:
      username: kafka
      password_file: /run/secrets/servicenow
`)
}

// Output is servicenow_event.
var Output = writeoutput.Define(Spec, func(parsed *service.ParsedConfig) (writeoutput.Config, writeoutput.API[apply.Message], error) {
	read := configread.New(parsed)
	conf, key := writeoutput.ReadConfig(read), configread.Field(read, (*service.ParsedConfig).FieldInterpolatedString, "key")
	return conf, writeoutput.API[apply.Message]{
		Target: func(client *servicenow.Client, log apply.Logger) apply.Target[apply.Message] {
			return eventapi.New(client, log)
		},
		Messages: func(batch service.MessageBatch) []apply.Message { return writeoutput.ReadBatch(batch, key) },
		Tables:   []string{eventapi.Table},
	}, read.Err()
})
