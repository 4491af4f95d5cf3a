package migrate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// variable is an environment variable that the pipeline reads.
type variable struct {
	name, meaning string
	optional      bool
}

func (m *migration) declare(v variable) {
	if !slices.ContainsFunc(m.variables, func(known variable) bool { return known.name == v.name }) {
		m.variables = append(m.variables, v)
	}
}

// required returns a reference to a variable without which the pipeline does not start.
func (m *migration) required(name, meaning string) string {
	m.declare(variable{name: name, meaning: meaning})
	return "${" + name + "}"
}

func (m *migration) defaulted(name, fallback, meaning string) string {
	m.declare(variable{name: name, meaning: meaning, optional: true})
	return "${" + name + ":" + fallback + "}"
}

// secret stands for a key's value without reading it. Of YAML's forms only a block keeps every character.
func (m *migration) secret(key, name string) block {
	m.claim(key, "the variable "+name)
	return block(m.required(name, "the value of "+key))
}

// visible copies a value that is no secret, unless the config only says where the worker fetched it from.
func (m *migration) visible(key, target, name string) node {
	if providerReference.MatchString(m.peek(key)) {
		return m.secret(key, name)
	}
	return optional(m.text(key, target))
}

var addressWithoutLogin = regexp.MustCompile(`^(\w+://)?([\w.-]+|\[[[:xdigit:]:.]+\])(:\d+)?(/[\w./~-]*)?$`)

// address copies URLs that cannot hold a secret. One with a login, a query or anything else becomes a variable.
func (m *migration) address(key, target, name string) node {
	for item := range strings.SplitSeq(m.peek(key), ",") {
		if item = strings.TrimSpace(item); item != "" && !addressWithoutLogin.MatchString(item) {
			return m.secret(key, name)
		}
	}
	return m.visible(key, target, name)
}

var encodedContent = regexp.MustCompile(`^data:|-----|^\*+$|^[A-Za-z0-9+/=\s]{100,}$`)

// path copies the name of a file. Confluent Cloud's fields hold an uploaded file's content instead.
func (m *migration) path(key, target, name string) node {
	if encodedContent.MatchString(m.peek(key)) {
		m.flag(key, "it holds a file's content; save that as PKCS12 or PEM, and name the file in "+name)
		return block(m.required(name, "a file with the content of "+key))
	}
	return m.visible(key, target, name)
}

func (m *migration) describeVariables() (lines []string) {
	width := 0
	for _, v := range m.variables {
		width = max(width, len(v.name))
	}
	for _, optional := range []bool{false, true} {
		heading := map[bool]string{false: "Environment variables to set:", true: "Optional:"}[optional]
		for _, v := range m.variables {
			if v.optional != optional {
				continue
			}
			if heading != "" {
				lines, heading = append(lines, heading), ""
			}
			lines = append(lines, fmt.Sprintf("  %-*s  %s", width, v.name, v.meaning))
		}
	}
	return lines
}
