// Package flat reads a message's JSON object, and spells its values as the instance takes them, which is always as text.
// Every Target whose messages are JSON uses it.
package flat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const maxBodyBytes = 16 << 20

// Object is a message's JSON object. Values stay as written, so that no number passes through a float.
type Object struct {
	Names  []string
	Values map[string]jsontext.Value
}

// Parse reads a message. Its errors say how to mend it.
func Parse(data []byte) (Object, error) {
	if len(data) > maxBodyBytes {
		return Object{}, fmt.Errorf("the message is %d bytes long, and the limit is 16 MiB", len(data))
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	switch {
	case len(data) == 0:
		return Object{}, errors.New("the message is empty and is not a tombstone; it must be a JSON object of field names and values")
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return Object{}, errors.New("the message is UTF-16; produce it as UTF-8")
	case data[0] == 0:
		return Object{}, errors.New("the message is not JSON; if it is Avro or Protobuf from a schema registry, add a schema_registry_decode processor")
	case data[0] == '[':
		return Object{}, errors.New("the message is a JSON list; split it into one object per record with the unarchive processor (format: json_array)")
	case data[0] != '{':
		return Object{}, errors.New("the message is not a JSON object of field names and values; shape it with a mapping")
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true))
	if _, err := dec.ReadValue(); err != nil {
		return Object{}, fmt.Errorf("the message is not valid JSON: %.200s", err.Error())
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return Object{}, errors.New("the message goes on after its JSON object; send one object per message")
	}
	b := Members(data)
	// A row is taken as its instance served it, broken characters included.
	if !b.IsRow() && !utf8.Valid(data) {
		return b, errors.New("the message is not UTF-8, and its accented letters would be lost; produce it as UTF-8")
	}
	return b, nil
}

// Members takes apart an object that is known to be valid JSON.
func Members(object []byte) Object {
	b := Object{Values: map[string]jsontext.Value{}}
	for name, value := range servicenow.Members(object) {
		b.Names, b.Values[name] = append(b.Names, name), value
	}
	return b
}

// Has is true of a null too.
func (b Object) Has(name string) bool { return b.Values[name] != nil }

// IsRow reports whether the body looks like a row that was read from an instance.
func (b Object) IsRow() bool {
	return b.Has("sys_id") && (b.Has("sys_updated_on") || b.Has("sys_created_on"))
}

// Text returns a field's stored value, or "" when it is absent, null or nested.
func (b Object) Text(name string) string {
	value := Unwrap(b.Values[name], false)
	if value == nil || IsNested(value) {
		return ""
	}
	return servicenow.StoredValue(value)
}

// IsNested reports whether the value is an object or a list.
func IsNested(value jsontext.Value) bool { return value.Kind() == '{' || value.Kind() == '[' }

// Unwrap reduces the API's own form of a field, two or three of value, display_value and link, to one value.
func Unwrap(value jsontext.Value, displayed bool) jsontext.Value {
	if value.Kind() != '{' {
		return value
	}
	parts := Members(value)
	for _, name := range parts.Names {
		if (name != "value" && name != "display_value" && name != "link") || IsNested(parts.Values[name]) {
			return value
		}
	}
	switch {
	case len(parts.Names) < 2:
		return value
	case displayed && parts.Text("display_value") != "":
		return parts.Values["display_value"]
	case parts.Has("value"):
		return parts.Values["value"]
	}
	// With display values alone, a reference's id is still at the end of its link.
	link, err := url.Parse(parts.Text("link"))
	if err != nil || link.Path == "" || link.RawQuery != "" {
		return parts.Values["display_value"]
	}
	id, _ := jsontext.AppendQuote(nil, path.Base(link.Path)) // It replaces invalid UTF-8, and only then reports it.
	return id
}
