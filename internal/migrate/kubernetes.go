package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

var (
	// apiVersion tells a Kubernetes resource, in YAML or JSON, from a connector's own config.
	apiVersion = regexp.MustCompile(`(?m)(?:^[ \t]*(?:- )?apiVersion|"apiVersion")[ \t]*:`)
	yamlLine   = regexp.MustCompile(`line \d+`)
)

// resource is Strimzi's KafkaConnector, Confluent for Kubernetes' Connector, or the List in which kubectl returns several.
type resource struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     yaml.Node
	Items    []resource
}

type connectorSpec struct {
	// Name replaces the resource's name in Confluent for Kubernetes.
	Name  string
	Class string
	// Config is Strimzi's spelling, and Configs Confluent's.
	Config, Configs map[string]yaml.Node
}

func readResource(in *connectorConfig, content string) error {
	connectors, err := connectorResources(content)
	switch {
	case err != nil:
		return err
	case len(connectors) == 0:
		return errors.New("it holds no Kubernetes resource of kind KafkaConnector (Strimzi) or Connector (Confluent for Kubernetes)")
	case len(connectors) > 1:
		return fmt.Errorf("it holds %d connectors; migrate one at a time, each from: kubectl get KIND NAME -o yaml", len(connectors))
	}
	var spec connectorSpec
	if err := connectors[0].Spec.Decode(&spec); err != nil {
		return invalidYAML(err)
	}
	for _, config := range []map[string]yaml.Node{spec.Config, spec.Configs} {
		for _, key := range slices.Sorted(maps.Keys(config)) {
			value, isText := yamlText(config[key])
			in.add(strings.TrimSpace(key), value)
			if !isText {
				in.flag(key, notTextRemedy)
			}
		}
	}
	in.add("name", cmp.Or(spec.Name, connectors[0].Metadata.Name))
	in.add(classKey, cmp.Or(spec.Class, in.peek(classKey)))
	return nil
}

func connectorResources(content string) (connectors []resource, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(content))
	for {
		var document yaml.Node
		var top resource
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return connectors, nil
		} else if err != nil {
			return nil, invalidYAML(err)
		}
		if hasTooManyKeys(&document) { // Decoding compares each key with every other.
			return nil, errTooManyKeys
		}
		if err := document.Decode(&top); err != nil {
			return nil, invalidYAML(err)
		}
		for _, r := range append(top.Items, top) {
			if r.Kind == "KafkaConnector" || r.Kind == "Connector" {
				connectors = append(connectors, r)
			}
		}
	}
}

func hasTooManyKeys(node *yaml.Node) bool {
	return (node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys) || slices.ContainsFunc(node.Content, hasTooManyKeys)
}

// invalidYAML keeps only the place from the library's error, which may quote a secret.
func invalidYAML(err error) error {
	return fmt.Errorf("%s is not valid in a Kubernetes resource; look for a tab, wrong indentation, a key given twice, "+
		"or a Helm template that is not rendered", cmp.Or(yamlLine.FindString(err.Error()), "some YAML"))
}

// yamlText spells a value as it was written, so that a date or a number with a leading zero stays as it is.
func yamlText(value yaml.Node) (text string, ok bool) {
	var items []string
	if value.Decode(&text) == nil {
		return text, true
	}
	err := value.Decode(&items)
	return strings.Join(items, ","), err == nil
}
