package pipeline

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"gopkg.in/yaml.v3"
)

// Value is a part of a user's YAML file that knows its line, for commands that make pipelines out of a file of another
// shape. It never changes. The zero Value stands for one that is absent.
type Value struct{ node *yaml.Node }

// ParseValue reads a document as the engine reads a pipeline, with its variables and anchors filled in. When only variables
// are at fault it returns the rest beside the error.
func ParseValue(text string) (Value, error) {
	expanded, variablesErr := expandVariables(text)
	if variablesErr != nil {
		variablesErr = Problem{lineOfBadVariable(text), variablesErr.Error()}
	}
	document, err := parseDocument(expanded)
	if document == nil {
		return Value{}, errors.Join(variablesErr, err)
	}
	budget := maxNodes
	root := flatten(document, &budget, 0)
	if budget < 0 {
		return Value{}, fmt.Errorf("it has more than %d values or %d levels once its anchors are filled in", maxNodes, maxDepth)
	}
	return Value{root}, variablesErr
}

// TextValue is a string.
func TextValue(text string) Value { return Value{scalar(text)} }

// BoolValue is true or false.
func BoolValue(on bool) Value {
	return Value{&yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: strconv.FormatBool(on)}}
}

// MapValue is a map without fields.
func MapValue() Value { return Value{emptyMapping()} }

// ListValue is a list.
func ListValue(values ...Value) Value {
	list := sequence()
	for _, v := range values {
		list.Content = append(list.Content, v.node)
	}
	return Value{list}
}

// Exists is false for an absent value, and for a name with nothing after it.
func (v Value) Exists() bool { return v.node != nil && v.node.ShortTag() != "!!null" }

// IsMap reports whether it has fields.
func (v Value) IsMap() bool { return v.node != nil && v.node.Kind == yaml.MappingNode }

// IsList reports whether it has items.
func (v Value) IsList() bool { return v.node != nil && v.node.Kind == yaml.SequenceNode }

// Line is 0 for a value that is not from a file.
func (v Value) Line() int {
	if v.node == nil {
		return 0
	}
	return v.node.Line
}

// Text returns a scalar as it is written, and "" for anything else.
func (v Value) Text() string {
	if !v.Exists() {
		return ""
	}
	return v.node.Value
}

// Bool also takes "true" and "false" in quotes, as a variable often stands.
func (v Value) Bool() (on, isBool bool) {
	plain := yaml.Node{Kind: yaml.ScalarNode, Value: v.Text()}
	err := plain.Decode(&on)
	return on, v.Text() != "" && err == nil
}

// Field follows names, and returns the zero Value if one is absent.
func (v Value) Field(path ...string) Value { return Value{child(v.node, path...)} }

// Fields yields each name, which knows its own line, and its value.
func (v Value) Fields() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for i := 0; v.IsMap() && i+1 < len(v.node.Content); i += 2 {
			if !yield(Value{v.node.Content[i]}, Value{v.node.Content[i+1]}) {
				return
			}
		}
	}
}

// Items returns those of a list.
func (v Value) Items() (values []Value) {
	for _, item := range items(v.node) {
		values = append(values, Value{item})
	}
	return values
}

// With returns a map that also has this field. Where it has one already the new value wins, and two maps are merged.
func (v Value) With(name string, value Value) Value {
	if earlier := v.Field(name); earlier.IsMap() && value.IsMap() {
		for inner, innerValue := range value.Fields() {
			earlier = earlier.With(inner.Text(), innerValue)
		}
		value = earlier
	}
	return Value{set(v.Without(name).node, name, value.node)}
}

// Without returns a map that lacks this field.
func (v Value) Without(name string) Value {
	copied := emptyMapping()
	if v.IsMap() {
		copied.Line, copied.Content = v.node.Line, slices.Clone(v.node.Content)
	}
	remove(copied, name)
	return Value{copied}
}

// YAML is text that the engine reads as this value, with no variable left in it. It holds the value's secrets.
func (v Value) YAML() string { return render(v.node) }

// Fingerprint is the same for two values that differ only in the order of their fields, their comments and their layout.
func (v Value) Fingerprint() string {
	var parts []string
	for name, value := range v.Fields() {
		parts = append(parts, strconv.Quote(name.Text())+value.Fingerprint())
	}
	slices.Sort(parts)
	for _, item := range v.Items() {
		parts = append(parts, item.Fingerprint())
	}
	return sumOf(fmt.Append(nil, v.node.ShortTag(), strconv.Quote(v.Text()), parts))
}
