package pipeline

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/userfile"
)

// CheckSecretQuoting refuses a pipeline in which YAML would garble a secret. It says nothing of a file that it cannot read.
//
// The engine pastes variables in before it parses. Unquoted, "ab #cd" silently becomes "ab" and "!abc" nothing, which
// can lock an account, and the errors for "123456" and "*abc" print the secret.
func CheckSecretQuoting(path string) error {
	data, _ := userfile.Read(path, maxFileBytes)
	return CheckSecretQuotingOf(path, data)
}

// CheckSecretQuotingOf is CheckSecretQuoting for a file that has been read.
func CheckSecretQuotingOf(path string, data []byte) error {
	var problems []error
	for _, secret := range garbledSecrets(data) {
		problems = append(problems, fmt.Errorf("%s(%d): YAML would change or reject the secret on this line%s. "+
			"%sWrite `|2-` after the field's name and the value, unquoted, on the line below and two spaces further in; "+
			"or use the field's _file twin, where it has one", path, secret.line, secret.from, secret.firstStep))
	}
	return errors.Join(problems...)
}

type garbledSecret struct {
	line int
	// from names the variable, if there is one, as the end of a sentence.
	from string
	// firstStep is a sentence, if the remedy needs one before it.
	firstStep string
}

// Between { and }, a variable is not YAML until it has been pasted in, so its own braces are hidden from the parser.
var (
	hideBraces = strings.NewReplacer("{", "\uE000", "}", "\uE001")
	showBraces = strings.NewReplacer("\uE000", "{", "\uE001", "}")
)

// garbledSecrets finds nothing in a file that is not a pipeline, which the engine then reports in its own words.
func garbledSecrets(pipeline []byte) []garbledSecret {
	var document yaml.Node
	if yaml.Unmarshal([]byte(reference.ReplaceAllStringFunc(string(pipeline), hideBraces.Replace)), &document) != nil {
		return nil
	}
	var suspects []*yaml.Node
	var places []garbledSecret
	source := strings.Split(string(pipeline), "\n")
	visitValues(&document, func(value, parent *yaml.Node) {
		value.Value = showBraces.Replace(value.Value)
		inBraces := parent.Style&yaml.FlowStyle != 0
		if survivesParsing(value, inBraces) && !losesLeadingSpace(value, source) && !isCutAtComma(value, parent) {
			return
		}
		place := garbledSecret{line: value.Line}
		if inBraces {
			place.firstStep = "Take the fields out of their { }, each on a line. "
		}
		if found := reference.FindStringSubmatch(value.Value); found != nil {
			place.from = ", from the variable " + found[1]
		}
		suspects, places = append(suspects, value), append(places, place)
	})
	if len(suspects) == 0 {
		return nil
	}
	// Only the schema knows which values are secrets. Its scrubber removes a mark from a secret unless the mark looks
	// like a variable, whereas it drops an unknown field either way.
	const mark = "snconnect_suspect_%d_"
	scrubbedWith := func(format string) string {
		for i, value := range suspects {
			value.SetString(fmt.Sprintf(format, i))
		}
		return scrubbed(&document)
	}
	asVariables, asText := scrubbedWith("${"+mark+"}"), scrubbedWith(mark)
	var secrets []garbledSecret
	for i, place := range places {
		if m := fmt.Sprintf(mark, i); strings.Contains(asVariables, m) && !strings.Contains(asText, m) {
			secrets = append(secrets, place)
		}
	}
	return secrets
}

// scrubbed returns the pipeline's components as `echo` would print them, or "" if it cannot.
func scrubbed(document *yaml.Node) string {
	var config map[string]any
	if document.Decode(&config) != nil {
		return ""
	}
	if clusters, isReplicationFile := config["clusters"].([]any); isReplicationFile {
		config = connectionsAsInputs(config["hermes"], clusters)
	}
	// These hold no component, and the marshaller insists on their numbers and booleans.
	delete(config, "http")
	delete(config, "logger")
	delete(config, "tests")
	if section, ok := config["pipeline"].(map[string]any); ok {
		delete(section, "threads")
	}
	text, _ := schema().NewStreamConfigMarshaller().SetScrubSecrets(true).AnyToYAML(config)
	return text
}

// connectionsAsInputs makes a pipeline with the secrets of a replication file, whose blocks have the fields of these inputs.
func connectionsAsInputs(hermes any, clusters []any) map[string]any {
	inputs := []any{map[string]any{"servicenow_hermes": hermes}}
	for _, cluster := range clusters {
		inputs = append(inputs, map[string]any{"kafka_franz": cluster})
		fields, _ := cluster.(map[string]any)
		replications, _ := fields["replications"].([]any)
		for _, replication := range replications {
			inputs = append(inputs, map[string]any{"kafka_franz": replication}, map[string]any{"servicenow_hermes": replication})
		}
	}
	return map[string]any{"input_resources": inputs}
}

func visitValues(node *yaml.Node, visit func(value, parent *yaml.Node)) {
	for i, child := range node.Content {
		if isKey := node.Kind == yaml.MappingNode && i%2 == 0; !isKey && child.Kind == yaml.ScalarNode {
			visit(child, node)
		}
		visitValues(child, visit)
	}
}

// isCutAtComma finds {password: ab,cd}, whose "cd" would be quoted as an unknown field.
func isCutAtComma(value, parent *yaml.Node) bool {
	if parent.Kind != yaml.MappingNode || parent.Style&yaml.FlowStyle == 0 || value.Style != 0 {
		return false
	}
	rest := parent.Content[slices.Index(parent.Content, value)+1:]
	return len(rest) > 0 && rest[1].ShortTag() == "!!null" && rest[0].Line == value.Line &&
		rest[0].Column == value.Column+utf8.RuneCountInString(value.Value)+1
}

// survivesParsing reports whether the value is still the same text once its variables are pasted in and it is parsed.
func survivesParsing(value *yaml.Node, inBraces bool) bool {
	text, _ := expandVariables(value.Value) // The engine reports a variable that is not set.
	if text == value.Value {
		return value.ShortTag() == "!!str" || value.ShortTag() == "!!null"
	}
	quote, quoted := map[yaml.Style]string{yaml.SingleQuotedStyle: `'`, yaml.DoubleQuotedStyle: `"`}[value.Style]
	if text == "" || (!quoted && value.Style != 0) {
		return true
	}
	field := "value: " + quote + text + quote
	if inBraces {
		field = "{" + field + "}"
	}
	var parsed struct{ Value yaml.Node }
	if yaml.Unmarshal([]byte(field), &parsed) != nil {
		return false
	}
	// Escapes between quotes may be meant, and so may quotes inside the variable.
	isQuoted := parsed.Value.Style == yaml.SingleQuotedStyle || parsed.Value.Style == yaml.DoubleQuotedStyle
	return isQuoted || (parsed.Value.ShortTag() == "!!str" && parsed.Value.Value == text)
}

var statedIndentation = regexp.MustCompile(`[|>][+-]?[1-9]`)

// losesLeadingSpace reports whether a block would take the start of a variable for indentation, which it does unless its
// header states how much that is.
func losesLeadingSpace(value *yaml.Node, source []string) bool {
	if value.Style&(yaml.LiteralStyle|yaml.FoldedStyle) == 0 || value.Line > len(source) {
		return false
	}
	text, _ := expandVariables(value.Value)
	return text != strings.TrimLeft(text, " \t") && !statedIndentation.MatchString(source[value.Line-1])
}
