package cmdboutput

import (
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/cmdbapi"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/writeoutput"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Output is servicenow_cmdb.
var Output = writeoutput.Define(Spec, func(parsed *service.ParsedConfig) (writeoutput.Config, writeoutput.API[apply.Message], error) {
	conf, err := Parse(parsed)
	return conf.Config, writeoutput.API[apply.Message]{
		Target: func(client *servicenow.Client, _ apply.Logger) apply.Target[apply.Message] {
			return cmdbapi.New(client, conf.DataSource, conf.Policy)
		},
		Messages: func(batch service.MessageBatch) []apply.Message { return writeoutput.ReadBatch(batch, conf.Key) },
		Tables:   []string{cmdbapi.Table},
	}, err
})

// Config is the output's configuration, apart from the connection.
type Config struct {
	writeoutput.Config
	DataSource string
	Key        *service.InterpolatedString
}

// Parse reads and checks the fields of Spec, apart from those of the connection.
func Parse(parsed *service.ParsedConfig) (Config, error) {
	read := configread.New(parsed)
	conf := Config{
		Config: writeoutput.ReadConfig(read), DataSource: strings.TrimSpace(read.String("data_source")),
		Key: configread.Field(read, (*service.ParsedConfig).FieldInterpolatedString, "key"),
	}
	switch {
	case conf.DataSource == "":
		read.Failf("data_source is empty, and the instance would only file each item as incomplete: " +
			"give a choice of cmdb_ci.discovery_source, such as ServiceNow")
	case strings.Contains(conf.DataSource, "${!"):
		read.Failf("data_source is not interpolated: use one output for each source, under a switch")
	}
	return conf, read.Err()
}
