package migrate

import (
	"regexp"
	"strings"
)

// secret stands for a key's value without reading it. Of YAML's forms only a block keeps every character.
func (m *migration) secret(key, name string) block {
	m.claim(key, "the variable "+name)
	return block(m.env.required(name, "the value of "+key))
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
		m.flag(key, "it holds a file's content; save that to a file, and name it in "+name)
		return block(m.env.required(name, "a file with the content of "+key))
	}
	return m.visible(key, target, name)
}
