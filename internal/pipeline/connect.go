package pipeline

import (
	"errors"

	"github.com/redpanda-data/benthos/v4/public/service"
	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Connection reads the YAML of a ServiceNow component's connection fields as it would be read in a pipeline, variables and all.
func Connection(fields string) (config servicenow.Config, warnings []string, err error) {
	expanded, err := expandVariables(fields)
	if err != nil {
		return config, nil, err
	}
	var document yaml.Node
	if yaml.Unmarshal([]byte(expanded), &document) != nil || len(document.Content) == 0 { // The error may quote a secret.
		return config, nil, errors.New("one of the connection's variables holds a character that YAML does not take, " +
			"such as a control character; remove it, or give a secret in a file")
	}
	budget := maxNodes
	conf, err := service.NewConfigSpec().Fields(connection.Fields()...).ParseYAML(render(flatten(document.Content[0], &budget, 0)), nil)
	if err != nil {
		return config, nil, err
	}
	return connection.Parse(conf)
}
