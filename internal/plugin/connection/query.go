package connection

import (
	"github.com/redpanda-data/benthos/v4/public/bloblang"
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// A lint rule can only be Bloblang, so this method is its way to the parser that a run uses.
func init() {
	spec := bloblang.NewPluginSpec().Category("Parsing").
		Description("Returns why a ServiceNow encoded query would be refused, as an array that is empty for a good one.")
	bloblang.MustRegisterMethodV2("servicenow_query_problems", spec, func(*bloblang.ParsedParams) (bloblang.Method, error) {
		return bloblang.StringMethod(func(query string) (any, error) {
			problems := []any{}
			if _, err := servicenow.ParseFilter(query); err != nil {
				problems = append(problems, err.Error())
			}
			return problems, nil
		}), nil
	})
}

// QueryField is a field that holds an encoded query. `lint` refuses what servicenow.ParseFilter does.
func QueryField(name string) *service.ConfigField {
	return service.NewStringField(name).LintRule(`root = this.or("").string().servicenow_query_problems()`)
}
