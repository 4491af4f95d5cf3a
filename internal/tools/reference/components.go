package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
)

// component is a config spec, as ConfigView.FormatJSON gives it.
type component struct {
	Name        string
	Type        string
	Summary     string
	Description string
	Footnotes   string
	Examples    []struct{ Title, Summary, Config string }
	Config      field

	CommonYAML string `json:"-"`
}

type field struct {
	Name             string
	Type             string
	Kind             string
	Description      string
	Default          json.RawMessage
	Examples         []json.RawMessage
	Options          []string
	AnnotatedOptions [][2]string `json:"annotated_options"`
	Optional         bool        `json:"is_optional"`
	Secret           bool        `json:"is_secret"`
	Advanced         bool        `json:"is_advanced"`
	Deprecated       bool        `json:"is_deprecated"`
	Interpolated     bool
	Bloblang         bool
	Children         []field
}

// ourComponents returns what this project registers, which is everything that a plain Benthos binary lacks.
func ourComponents() ([]component, error) {
	engine, err := engineComponents()
	if err != nil {
		return nil, err
	}
	env := service.GlobalEnvironment()
	var components []component
	var errs []error
	for _, kind := range []struct {
		builtIn []string
		walk    func(func(string, *service.ConfigView))
	}{
		{engine.Inputs, env.WalkInputs},
		{engine.Outputs, env.WalkOutputs},
		{engine.Processors, env.WalkProcessors},
		{engine.Caches, env.WalkCaches},
		{engine.Metrics, env.WalkMetrics},
		{engine.Buffers, env.WalkBuffers},
		{engine.RateLimits, env.WalkRateLimits},
		{engine.Scanners, env.WalkScanners},
		{engine.Tracers, env.WalkTracers},
	} {
		kind.walk(func(name string, view *service.ConfigView) {
			if !slices.Contains(kind.builtIn, name) {
				c, err := describe(view)
				components, errs = append(components, c), append(errs, err)
			}
		})
	}
	return components, errors.Join(errs...)
}

// listing holds the names that `benthos list` prints.
type listing struct {
	Inputs, Outputs, Processors, Caches, Metrics, Buffers, Scanners, Tracers []string

	RateLimits []string `json:"rate-limits"`
}

// engineComponents asks a separate process, because registering happens at import and cannot be undone in this one.
func engineComponents() (names listing, err error) {
	list := exec.Command("go", "run", "github.com/redpanda-data/benthos/v4/cmd/benthos", "list", "--format", "json")
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		return names, fmt.Errorf("listing the engine's components: %w", err)
	}
	err = json.Unmarshal(out, &names)
	return names, err
}

func describe(view *service.ConfigView) (component, error) {
	var c component
	spec, err := view.FormatJSON()
	if err != nil {
		return c, err
	}
	if err := json.Unmarshal(spec, &c); err != nil {
		return c, err
	}
	data, err := view.TemplateData()
	c.CommonYAML = data.CommonConfigYAML
	return c, err
}

// Page returns the name of the component's file.
func (c component) Page() string { return c.Type + "-" + c.Name + ".md" }

// Fields returns every field at any depth, each named by its path.
func (c component) Fields() []field { return flatten("", c.Config.Children) }

func flatten(prefix string, fields []field) []field {
	var flat []field
	for _, f := range fields {
		f.Name = prefix + f.Name
		flat = append(flat, f)
		flat = append(flat, flatten(f.Name+map[string]string{"array": "[]", "map": ".<name>"}[f.Kind]+".", f.Children)...)
	}
	return flat
}

// Facts returns the field's type, default and marks as one line.
func (f field) Facts() string {
	facts := []string{map[string]string{"array": "list of ", "2darray": "list of lists of ", "map": "map of "}[f.Kind] + f.Type}
	switch {
	case f.Default != nil:
		facts = append(facts, "default "+code(f.Default))
	case f.required():
		facts = append(facts, "**required**")
	default:
		facts = append(facts, "optional")
	}
	for _, mark := range []struct {
		applies bool
		text    string
	}{
		{f.Secret, "secret"},
		{f.Interpolated, "takes `${! }` interpolations"},
		{f.Bloblang, "a Bloblang mapping"},
		{f.Advanced, "advanced"},
		{f.Deprecated, "deprecated"},
	} {
		if mark.applies {
			facts = append(facts, mark.text)
		}
	}
	return strings.Join(facts, " · ")
}

// required follows the engine's rule, by which an object is required only through its children.
func (f field) required() bool {
	if f.Optional || f.Deprecated || f.Default != nil {
		return false
	}
	return len(f.Children) == 0 || f.Kind != "scalar" || slices.ContainsFunc(f.Children, field.required)
}
