// Package engine asks Benthos what its public API does not tell a component. Under a release that is built otherwise, the
// answers are empty.
package engine

import (
	"cmp"
	"reflect"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
)

// Manager returns the engine's own object behind res, or the zero Value.
func Manager(res *service.Resources) reflect.Value {
	unwrap := reflect.ValueOf(res.XUnwrapper()).MethodByName("Unwrap")
	if !unwrap.IsValid() {
		return reflect.Value{}
	}
	return unwrap.Call(nil)[0].Elem()
}

// Stream returns the id of the component's stream under `streams`, and "" elsewhere.
func Stream(res *service.Resources) string {
	manager := reflect.Indirect(Manager(res))
	if manager.Kind() != reflect.Struct {
		return ""
	}
	if id := manager.FieldByName("stream"); id.Kind() == reflect.String {
		return id.String()
	}
	return ""
}

// Name returns the component's label or, without one, its place in the pipeline, such as output.fallback.0.
func Name(res *service.Resources) string {
	return cmp.Or(res.Label(), strings.Join(Path(res), "."))
}

// Path returns the steps to the component's place in the pipeline.
func Path(res *service.Resources) []string {
	if manager := Manager(res); manager.IsValid() {
		if placed, ok := manager.Interface().(interface{ Path() []string }); ok {
			return placed.Path()
		}
	}
	return nil
}

// Field returns a field of the struct that pointer leads to, usable although it is not exported. It panics if there is none,
// so it is only for our own binary, whose Benthos is pinned.
func Field(pointer reflect.Value, name string) reflect.Value {
	hidden := pointer.Elem().FieldByName(name)
	return reflect.NewAt(hidden.Type(), hidden.Addr().UnsafePointer()).Elem()
}
