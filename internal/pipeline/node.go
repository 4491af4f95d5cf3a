package pipeline

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"
)

// Pipelines are handled as YAML nodes because decoding would change values: an unquoted date, or 007.

const maxNodes, maxDepth = 200_000, 200

// flatten copies a node without its comments, and with its aliases and merges filled in. It stops once budget is negative.
func flatten(node *yaml.Node, budget *int, depth int) *yaml.Node {
	if *budget--; *budget < 0 || depth > maxDepth {
		*budget = -1
		return scalar("")
	}
	if node.Kind == yaml.AliasNode {
		return flatten(node.Alias, budget, depth+1)
	}
	flat := &yaml.Node{Kind: node.Kind, Tag: node.Tag, Value: node.Value, Line: node.Line}
	if node.Kind == yaml.ScalarNode && node.ShortTag() == "!!str" {
		flat.Style = yaml.DoubleQuotedStyle
	}
	for _, inner := range node.Content {
		flat.Content = append(flat.Content, flatten(inner, budget, depth+1))
	}
	if merged := child(flat, "<<"); merged != nil {
		remove(flat, "<<")
		for _, from := range append([]*yaml.Node{merged}, items(merged)...) {
			for name, value := range pairs(from) {
				if child(flat, name) == nil {
					set(flat, name, value)
				}
			}
		}
	}
	return flat
}

func clone(node *yaml.Node) *yaml.Node {
	copied := *node
	copied.Content = make([]*yaml.Node, len(node.Content))
	for i, inner := range node.Content {
		copied.Content[i] = clone(inner)
	}
	return &copied
}

// render escapes every "${", so that the engine does not fill in variables a second time, inside a password.
func render(node *yaml.Node) string {
	data, _ := yaml.Marshal(node) // It came from the parser.
	return strings.ReplaceAll(string(data), "${", `\x24{`)
}

func scalar(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Style: yaml.DoubleQuotedStyle, Value: value}
}

func sequence(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: items}
}

func emptyMapping() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode} }

func mapping(name string, value *yaml.Node) *yaml.Node { return set(emptyMapping(), name, value) }

func items(node *yaml.Node) []*yaml.Node {
	if node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node.Content
}

func pairs(node *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		if node == nil || node.Kind != yaml.MappingNode {
			return
		}
		for pair := range slices.Chunk(node.Content, 2) {
			if !yield(pair[0].Value, pair[1]) {
				return
			}
		}
	}
}

// child follows names and list indexes, and returns nil if one is absent.
func child(node *yaml.Node, path ...string) *yaml.Node {
	if len(path) == 0 || node == nil {
		return node
	}
	if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(items(node)) {
		return child(node.Content[i], path[1:]...)
	}
	for name, value := range pairs(node) {
		if name == path[0] {
			return child(value, path[1:]...)
		}
	}
	return nil
}

// descendant follows a path whose steps are joined by dots. A step may hold dots too, as the name of a dynamic output may.
func descendant(node *yaml.Node, path string) *yaml.Node {
	for at, r := range path {
		if r != '.' {
			continue
		}
		if next := child(node, path[:at]); next != nil {
			if found := descendant(next, path[at+1:]); found != nil {
				return found
			}
		}
	}
	return child(node, path)
}

func text(node *yaml.Node, path ...string) string {
	if node = child(node, path...); node == nil {
		return ""
	}
	return node.Value
}

func set(node *yaml.Node, name string, value *yaml.Node) *yaml.Node {
	remove(node, name)
	node.Content = append(node.Content, scalar(name), value)
	return node
}

func remove(node *yaml.Node, name string) {
	for i := 0; node != nil && node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if node.Content[i].Value == name {
			node.Content = slices.Delete(node.Content, i, i+2)
			return
		}
	}
}

// mentions reports whether any value in node, other than a label, is the given one.
func mentions(node *yaml.Node, value string) bool {
	for name, inner := range pairs(node) {
		if name != "label" && mentions(inner, value) {
			return true
		}
	}
	return node.Value == value || slices.ContainsFunc(items(node), func(item *yaml.Node) bool { return mentions(item, value) })
}
