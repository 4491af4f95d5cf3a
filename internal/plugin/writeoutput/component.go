package writeoutput

import (
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// API is what is particular to one output.
type API[M any] struct {
	Target func(*servicenow.Client, apply.Logger) apply.Target[M]
	// Messages does the interpolations of a batch.
	Messages func(service.MessageBatch) []M
	// Tables are those that it may write to. Status shows them, and their metrics start at zero.
	Tables []string
}

// Component is one kind of output, for those that need not know its type of message.
type Component interface {
	Spec() *service.ConfigSpec
	// New makes the output, for Benthos.
	New(*service.ParsedConfig, *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error)
	// Rehearse is New for an output that writes nothing.
	Rehearse(*service.ParsedConfig, apply.Logger) (Rehearsal, error)
	// Describe checks the fields, apart from those of the connection, and makes nothing.
	Describe(*service.ParsedConfig) (conf Config, tables []string, err error)
}

// Define makes a Component. read checks the fields of spec, apart from those of the connection.
func Define[M any](spec func() *service.ConfigSpec, read func(*service.ParsedConfig) (Config, API[M], error)) Component {
	return component[M]{spec, read}
}

type component[M any] struct {
	spec func() *service.ConfigSpec
	read func(*service.ParsedConfig) (Config, API[M], error)
}

func (c component[M]) Spec() *service.ConfigSpec { return c.spec() }

// New gives no batching policy, because Benthos would then fail a whole source batch for one bad message.
func (c component[M]) New(parsed *service.ParsedConfig, res *service.Resources) (service.BatchOutput, service.BatchPolicy, int, error) {
	conf, api, err := c.read(parsed)
	if err != nil {
		return nil, service.BatchPolicy{}, 0, err
	}
	out, err := newOutput(parsed, res, conf, api)
	return out, service.BatchPolicy{}, conf.MaxInFlight, err
}

func (c component[M]) Rehearse(parsed *service.ParsedConfig, log apply.Logger) (Rehearsal, error) {
	conf, api, err := c.read(parsed)
	if err != nil {
		return nil, err
	}
	return newRehearsal(parsed, log, conf, api)
}

func (c component[M]) Describe(parsed *service.ParsedConfig) (Config, []string, error) {
	conf, api, err := c.read(parsed)
	return conf, api.Tables, err
}
