package verify

import (
	"hash/maphash"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// place is where in a record a value may stand: "header/NAME", "key", "key/PATH", "value/PATH" or "time".
type place string

const (
	recordKey  place = "key"
	recordTime place = "time"
	// maxSearchDepth is how deep in a value the id and the version are looked for.
	maxSearchDepth = 4
)

// record reads a Kafka record, and parses no more of it than is asked for.
type record struct {
	*kgo.Record
	// decode turns a schema registry's wire format into JSON, or returns nil.
	decode  func([]byte) []byte
	parts   map[string]jsontext.Value
	objects map[string]map[string]jsontext.Value
}

// json returns the value at a path that starts with "key" or "value", or nil.
func (r *record) json(path string) jsontext.Value {
	if slash := strings.LastIndexByte(path, '/'); slash >= 0 {
		return r.members(path[:slash])[path[slash+1:]]
	}
	if value, parsed := r.parts[path]; parsed {
		return value
	}
	value := jsontext.Value(r.Value)
	if path == string(recordKey) {
		value = r.Key
	}
	const wireHeaderBytes = 5
	if len(value) >= wireHeaderBytes && value[0] == 0 && r.decode != nil {
		value = r.decode(value)
	}
	if !value.IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
		value = nil
	}
	if r.parts == nil {
		r.parts, r.objects = map[string]jsontext.Value{}, map[string]map[string]jsontext.Value{}
	}
	r.parts[path] = value
	return value
}

// members returns nil for anything but an object.
func (r *record) members(path string) map[string]jsontext.Value {
	value := r.json(path)
	if value.Kind() != '{' {
		return nil
	}
	if r.objects[path] == nil {
		r.objects[path] = maps.Collect(servicenow.Members(value))
	}
	return r.objects[path]
}

// header returns the last value with the name, or "".
func (r *record) header(name string) string {
	for _, header := range slices.Backward(r.Headers) {
		if header.Key == name {
			return string(header.Value)
		}
	}
	return ""
}

// at returns "" for what is absent.
func (r *record) at(p place) string {
	if name, isHeader := strings.CutPrefix(string(p), "header/"); isHeader {
		return r.header(name)
	}
	switch {
	case p == recordTime && r.Timestamp.IsZero():
		return ""
	case p == recordTime:
		return strconv.FormatInt(r.Timestamp.UnixMilli(), 10)
	case p == recordKey && (len(r.Key) == 0 || !strings.ContainsRune("\x00{\"", rune(r.Key[0]))):
		// Kafka Connect's StringConverter writes a structured key as Struct{name=value}.
		if inner, isStruct := strings.CutPrefix(string(r.Key), "Struct{"); isStruct {
			_, value, _ := strings.Cut(strings.TrimSuffix(inner, "}"), "=")
			return value
		}
		return string(r.Key)
	}
	return scalarText(r.json(string(p)))
}

// scalarText looks inside {"value": …}, which display values come in, and inside any object of one member, such as an
// Avro union.
func scalarText(value jsontext.Value) string {
	switch value.Kind() {
	case '"':
		text, _ := jsontext.AppendUnquote(nil, value) // It gives its best for broken UTF-8.
		return string(text)
	case '0', 't', 'f':
		return strings.TrimSpace(string(value))
	case '{':
		var only jsontext.Value
		count := 0
		for name, member := range servicenow.Members(value) {
			if name == "value" {
				return scalarText(member)
			}
			only, count = member, count+1
		}
		if count == 1 && only.Kind() != '{' {
			return scalarText(only)
		}
	}
	return ""
}

// places lists every place in the record, shallow ones first.
func (r *record) places() (places []place) {
	for _, header := range r.Headers {
		places = append(places, place("header/"+header.Key))
	}
	level := []string{"value", string(recordKey)}
	for range maxSearchDepth {
		var next []string
		for _, path := range level {
			for name := range r.members(path) {
				next = append(next, path+"/"+name)
			}
		}
		slices.Sort(next)
		for _, path := range next {
			places = append(places, place(path))
		}
		level = next
	}
	return append(places, recordTime)
}

// outline names the members at the top of the value.
func (r *record) outline() string {
	return strings.Join(slices.Sorted(maps.Keys(r.members("value"))), "/")
}

// content sums up the value. For JSON, the order of members and the spelling of strings do not count. It is never 0.
func (r *record) content() uint64 {
	value := r.json("value").Clone()
	if value == nil || value.Canonicalize(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.CanonicalizeRawInts(false)) != nil {
		value = r.Value
	}
	return hashOf(value) | 1
}

var hashSeed = maphash.MakeSeed()

func hashOf(data []byte) uint64 { return maphash.Bytes(hashSeed, data) }
