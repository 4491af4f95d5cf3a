// Package hermesio holds what the Hermes input and output share: connection fields, metrics and status lines.
package hermesio

import (
	"fmt"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/kafkaconfig"
	"github.com/snconnect/snconnect/internal/plugin/storeconfig"
)

// ConnectionFields say which Hermes to reach, and with which certificates.
func ConnectionFields() []*service.ConfigField {
	return append([]*service.ConfigField{
		service.NewStringField("instance").
			Description("The instance's name or URL. It gives the host, and the prefix `snc.<instance>.` of topics and groups.").Example("acme"),
		service.NewStringField("host").
			Description("The host to connect to, where that is not the instance's own. The Hermes diagnostics page shows it.").Default("").Advanced(),
		kafkaconfig.MaxVersionField(),
	}, storeconfig.Fields()...)
}

// OperationFields are client_id and status_interval.
func OperationFields() []*service.ConfigField {
	return []*service.ConfigField{
		service.NewStringField("client_id").Description("The name that Hermes sees in its logs.").Default("snconnect").Advanced(),
		service.NewDurationField("status_interval").
			Description("How often each topic's state and statistics are logged. Metrics are refreshed every second regardless.").
			Default("60s").Advanced(),
	}
}

// PortsField is the field that ReadEndpoint reads.
func PortsField(defaultPorts string) *service.ConfigField {
	return service.NewAnyField("ports").
		Description("The ports to start from: a range, a list, or text with commas. Hermes may then name others, up to 50 above the first.").
		Default(defaultPorts).Advanced()
}

// ReadConnection reads ConnectionFields and client_id, and loads the certificates.
func ReadConnection(r *configread.Reader, conf *service.ParsedConfig) hermes.Connection {
	stores, storesErr := storeconfig.FromParsed(conf)
	c, err := hermes.NewConnection(r.String("instance"), r.String("host"))
	r.Check(err)
	r.Check(storesErr)
	if !stores.HasKey() {
		r.Failf("keystore is not set, and Hermes needs a client certificate: download one from the Instance PKI Certificate Generator")
	}
	c.Stores, c.ClientID, c.Debugf = stores, r.String("client_id"), conf.Resources().Logger().Debugf
	c.MaxVersions = kafkaconfig.ReadMaxVersion(r)
	return c
}

// ReadEndpoint reads the ports field at path.
func ReadEndpoint(r *configread.Reader, c hermes.Connection, role string, path ...string) hermes.Endpoint {
	value := configread.Field(r, (*service.ParsedConfig).FieldAny, path...)
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	var spans []string
	for _, item := range items {
		spans = append(spans, fmt.Sprint(item))
	}
	endpoint, err := c.Endpoint(role, kafkaconfig.SplitCommas(spans))
	r.Check(err, path...)
	if len(endpoint.Addresses) == 0 {
		r.Failf("%s is empty: remove it to use the usual ports", strings.Join(path, "."))
	}
	return endpoint
}
