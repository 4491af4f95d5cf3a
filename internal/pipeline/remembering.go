package pipeline

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/redpanda-data/benthos/v4/public/service"
	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/userfile"
)

// Remembering names the first step that stores something of the messages that pass, and so may have one dropped when it
// comes again. It returns "" if there is none, or no ServiceNow output that could give a message back.
func (f *File) Remembering() (string, error) {
	step, writer, err := remembering(f.root)
	if !writer {
		step = ""
	}
	return step, err
}

// RememberingIn looks for such a step, and for a ServiceNow output, in the config that the engine has parsed and in its files
// of resources.
func RememberingIn(conf *service.ParsedConfig, resourceFiles []string) (step string, writer bool, err error) {
	parsed, err := conf.FieldAny()
	if err != nil {
		return "", false, err
	}
	documents := []*yaml.Node{nodeOf(parsed)}
	for _, path := range resourceFiles {
		data, err := userfile.Read(path, maxFileBytes)
		if err != nil {
			return "", false, err
		}
		var document yaml.Node
		if err := yaml.Unmarshal(data, &document); err != nil {
			return "", false, err
		}
		documents = append(documents, document.Content...)
	}
	budget := maxNodes
	for i := range documents {
		if documents[i] = flatten(documents[i], &budget, 0); budget < 0 {
			return "", false, errors.New("the pipeline is too large")
		}
	}
	return remembering(documents...)
}

// nodeOf keeps the nodes in a parsed config as they are. Encoding them could put an alias before its anchor.
func nodeOf(parsed any) *yaml.Node {
	switch value := parsed.(type) {
	case *yaml.Node:
		return value
	case map[string]any:
		node := emptyMapping()
		for _, name := range slices.Sorted(maps.Keys(value)) {
			set(node, name, nodeOf(value[name]))
		}
		return node
	case []any:
		node := sequence()
		for _, item := range value {
			node.Content = append(node.Content, nodeOf(item))
		}
		return node
	}
	var node yaml.Node
	_ = node.Encode(parsed) // It came from the parser.
	return &node
}

func remembering(documents ...*yaml.Node) (step string, writer bool, err error) {
	visit := func(w *service.WalkedComponent) error {
		writer = writer || w.ComponentType == "output" && writers[w.Name] != nil
		if remembers(w) {
			step = cmp.Or(step, Component{Name: w.Name, Label: w.Label, Path: w.Path}.String())
		}
		return nil
	}
	for _, document := range documents {
		if err := schema().NewStreamConfigWalker().WalkComponentsYAML([]byte(render(document)), visit); err != nil {
			return "", false, err
		}
	}
	return step, writer, nil
}

func remembers(w *service.WalkedComponent) bool {
	switch w.ComponentType + " " + w.Name {
	case "processor dedupe", "output cache":
		return true
	case "processor cache":
		var settings struct{ Cache struct{ Operator string } }
		err := yaml.Unmarshal([]byte(w.ConfigYAML()), &settings)
		return err != nil || !slices.Contains([]string{"get", "exists"}, settings.Cache.Operator)
	}
	return false
}
