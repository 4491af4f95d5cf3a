package tableapi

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

// body is a message's JSON object. Values stay as written, so that no number passes through a float.
type body struct {
	names  []string
	values map[string]jsontext.Value
}

func parseBody(data []byte) (body, error) {
	if len(data) > maxBodyBytes {
		return body{}, fmt.Errorf("the message is %d bytes long, and the limit is 16 MiB", len(data))
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	switch {
	case len(data) == 0:
		return body{}, errors.New("the message is empty and is not a tombstone; it must be a JSON object of field names and values")
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}), bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return body{}, errors.New("the message is UTF-16; produce it as UTF-8")
	case data[0] == 0:
		return body{}, errors.New("the message is not JSON; if it is Avro or Protobuf from a schema registry, add a schema_registry_decode processor")
	case data[0] == '[':
		return body{}, errors.New("the message is a JSON list; split it into one object per record with the unarchive processor (format: json_array)")
	case data[0] != '{':
		return body{}, errors.New("the message is not a JSON object of field names and values; shape it with a mapping")
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowInvalidUTF8(true))
	if _, err := dec.ReadValue(); err != nil {
		return body{}, fmt.Errorf("the message is not valid JSON: %.200s", err.Error())
	}
	if _, err := dec.ReadToken(); !errors.Is(err, io.EOF) {
		return body{}, errors.New("the message goes on after its JSON object; send one object per message")
	}
	b := membersOf(data)
	// A row is taken as its instance served it, broken characters included.
	if !b.isRow() && !utf8.Valid(data) {
		return b, errors.New("the message is not UTF-8, and its accented letters would be lost; produce it as UTF-8")
	}
	return b, nil
}

func membersOf(object []byte) body {
	b := body{values: map[string]jsontext.Value{}}
	for name, value := range servicenow.Members(object) {
		b.names, b.values[name] = append(b.names, name), value
	}
	return b
}

func (b body) has(name string) bool { return b.values[name] != nil }

// isRow reports whether the body looks like a row that was read from an instance.
func (b body) isRow() bool {
	return b.has("sys_id") && (b.has("sys_updated_on") || b.has("sys_created_on"))
}

// text returns a field's stored value, or "" when it is absent, null or nested.
func (b body) text(name string) string {
	value := unwrap(b.values[name], false)
	if value == nil || isNested(value) {
		return ""
	}
	return servicenow.StoredValue(value)
}

func isNested(value jsontext.Value) bool { return value.Kind() == '{' || value.Kind() == '[' }

// unwrap reduces the API's own form of a field, two or three of value, display_value and link, to one value.
func unwrap(value jsontext.Value, displayed bool) jsontext.Value {
	if value.Kind() != '{' {
		return value
	}
	parts := membersOf(value)
	for _, name := range parts.names {
		if (name != "value" && name != "display_value" && name != "link") || isNested(parts.values[name]) {
			return value
		}
	}
	switch {
	case len(parts.names) < 2:
		return value
	case displayed && parts.text("display_value") != "":
		return parts.values["display_value"]
	case parts.has("value"):
		return parts.values["value"]
	}
	// With display values alone, a reference's id is still at the end of its link.
	link, err := url.Parse(parts.text("link"))
	if err != nil || link.Path == "" || link.RawQuery != "" {
		return parts.values["display_value"]
	}
	id, _ := jsontext.AppendQuote(nil, path.Base(link.Path)) // It replaces invalid UTF-8, and only then reports it.
	return id
}
