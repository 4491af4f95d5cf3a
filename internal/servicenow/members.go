package servicenow

import (
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// Members yields each name and value of a valid JSON object, in order. The values point into object.
func Members(object []byte) iter.Seq2[string, jsontext.Value] {
	return func(yield func(string, jsontext.Value) bool) {
		dec := NewDecoder(object)
		if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
			return
		}
		for dec.PeekKind() == '"' {
			token, err := dec.ReadToken()
			if err != nil {
				return
			}
			name := token.String()
			value, err := dec.ReadValue()
			if err != nil {
				return
			}
			end := int(dec.InputOffset())
			if !yield(name, object[end-len(value):end:end]) {
				return
			}
		}
	}
}
