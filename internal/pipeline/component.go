package pipeline

import (
	"cmp"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
	"gopkg.in/yaml.v3"
)

// Component is an input, output, processor, cache or buffer, at any depth.
type Component struct {
	Kind, Name, Label string
	// Path is its place in the file, such as output.fallback.0.
	Path string
	// node holds the label, the processors, and the settings under Name.
	node *yaml.Node
}

func componentsOf(root *yaml.Node) (components []Component, err error) {
	err = schema().NewStreamConfigWalker().WalkComponentsYAML([]byte(render(root)), func(w *service.WalkedComponent) error {
		if node := descendant(root, w.Path); node != nil {
			components = append(components, Component{Kind: w.ComponentType, Name: w.Name, Label: w.Label, Path: w.Path, node: node})
		}
		return nil
	})
	return components, err
}

// Component returns one that has these settings and is in no file.
func (v Value) Component(kind, name string) Component {
	return Component{Kind: kind, Name: name, Path: kind, node: mapping(name, v.node)}
}

// Settings returns all of them.
func (c Component) Settings() Value { return Value{child(c.node, c.Name)} }

// Text returns one of the component's settings as it is written, or "" when it is absent.
func (c Component) Text(path ...string) string { return text(child(c.node, c.Name), path...) }

// Flag reports whether one of the component's settings is switched on, however YAML spells that.
func (c Component) Flag(path ...string) bool {
	on, _ := c.Settings().Field(path...).Bool()
	return on
}

// Len returns the length of one of the component's lists.
func (c Component) Len(path ...string) int { return len(items(child(child(c.node, c.Name), path...))) }

// List returns the items of one of the component's lists, as they are written.
func (c Component) List(path ...string) (texts []string) {
	for _, item := range items(child(child(c.node, c.Name), path...)) {
		texts = append(texts, item.Value)
	}
	return texts
}

// Parse reads the component's settings. Those that spec lacks are ignored.
func (c Component) Parse(spec *service.ConfigSpec) (*service.ParsedConfig, error) {
	return spec.ParseYAML(render(child(c.node, c.Name)), nil)
}

// Contains reports whether inner is nested in c.
func (c Component) Contains(inner Component) bool { return strings.HasPrefix(inner.Path, c.Path+".") }

// String names the component for a person.
func (c Component) String() string { return c.Name + " (" + cmp.Or(c.Label, c.Path) + ")" }
