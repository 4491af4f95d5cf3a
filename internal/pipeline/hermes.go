package pipeline

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/hermes"
	"github.com/snconnect/snconnect/internal/plugin/configread"
	"github.com/snconnect/snconnect/internal/plugin/hermesio"
)

// HermesName is the name of the Hermes input and output.
const HermesName = "servicenow_hermes"

// HermesEndpoint reads the connection settings of a Hermes component and its field ports, and loads its certificates.
func (c Component) HermesEndpoint(role, usualPorts string) (hermes.Connection, hermes.Endpoint, error) {
	conf, err := c.Parse(service.NewConfigSpec().Fields(hermesio.ConnectionFields()...).Fields(hermesio.OperationFields()...).
		Field(hermesio.PortsField(usualPorts)))
	if err != nil {
		return hermes.Connection{}, hermes.Endpoint{}, err
	}
	read := configread.New(conf)
	connection := hermesio.ReadConnection(read, conf)
	endpoint := hermesio.ReadEndpoint(read, connection, role, "ports")
	return connection, endpoint, read.Err()
}
