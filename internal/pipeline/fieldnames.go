package pipeline

import (
	"fmt"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
)

// FieldNames returns the outermost fields of a component, whose kind is "input" or "output".
func FieldNames(kind, name string) (names []string, err error) {
	find := service.GlobalEnvironment().GetInputConfig
	if kind == "output" {
		find = service.GlobalEnvironment().GetOutputConfig
	}
	view, found := find(name)
	if !found {
		return nil, fmt.Errorf("this build has no %s called %s", kind, name)
	}
	data, err := view.TemplateData()
	for _, field := range data.Fields {
		if !strings.Contains(field.FullName, ".") {
			names = append(names, field.FullName)
		}
	}
	return names, err
}
