package flat

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"
)

// Field is a value as the instance takes it.
type Field struct{ Name, Value string }

// Fields are a request's body, in order.
type Fields []Field

// Get returns "" for a field that is absent.
func (fields Fields) Get(name string) string {
	for _, f := range fields {
		if f.Name == name {
			return f.Value
		}
	}
	return ""
}

// Encode gives a JSON object of strings.
func (fields Fields) Encode() []byte {
	out := []byte{'{'}
	for _, f := range fields {
		// AppendQuote replaces invalid UTF-8, and only then reports it.
		out, _ = jsontext.AppendQuote(out, f.Name)
		out, _ = jsontext.AppendQuote(append(out, ':'), f.Value)
		out = append(out, ',')
	}
	return append(bytes.TrimSuffix(out, []byte(",")), '}')
}
