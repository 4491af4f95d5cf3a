package fake

import (
	"bytes"
	"cmp"
	"maps"
	"math/big"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var platformFields = []string{"sys_updated_on", "sys_updated_by", "sys_created_on", "sys_created_by", "sys_mod_count", "sys_class_name"}

// acceptedValues returns what the instance keeps of a write's body. The rest is dropped without a word.
func (in *Instance) acceptedValues(t *table, req *Request) (Row, *answer) {
	fields := decodeFirstRecord(req.Body)
	if fields == nil {
		return nil, invalidPayload()
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if in.settings.RejectUnknownFields && t.byName[name] == nil {
			return nil, failure(http.StatusBadRequest, "Invalid field "+name, "")
		}
	}
	values := Row{}
	for _, c := range t.columns {
		raw, sent := fields[c.Name]
		if !sent || c.ReadOnly || slices.Contains(platformFields, c.Name) || slices.Contains(t.access.ProtectedFields, c.Name) ||
			c.slot == slotID && in.settings.IgnoreClientIDs {
			continue
		}
		text := string(raw)
		switch {
		case raw.Kind() == '"':
			unquoted, _ := jsontext.AppendUnquote(nil, raw) // decoding has checked it
			text = string(unquoted)
		case raw.Kind() == 'n' && in.settings.NullValues == NullIgnored:
			continue
		case raw.Kind() == 'n' && in.settings.NullValues == NullClears:
			text = ""
		}
		if value, ok := in.storedForm(c, text, req.flag("sysparm_input_display_value")); ok {
			values[c.Name] = value
		}
	}
	return values, nil
}

func invalidPayload() *answer {
	return failure(http.StatusBadRequest, "Exception while reading request", "The payload is not valid JSON.")
}

// decodeFirstRecord returns nil unless the body is an object, or a list that starts with one.
func decodeFirstRecord(body []byte) (fields map[string]jsontext.Value) {
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
		var records []jsontext.Value
		if json.Unmarshal(body, &records) != nil || len(records) == 0 {
			return nil
		}
		body = records[0]
	}
	if json.Unmarshal(body, &fields, jsontext.AllowDuplicateNames(true)) != nil {
		return nil
	}
	return fields
}

// storedForm converts a value for its column, and reports whether the instance takes it.
func (in *Instance) storedForm(c *column, text string, displayed bool) (string, bool) {
	switch {
	case text == "NULL":
		return "", true
	case text == "":
		return "", len(c.Choices) == 0
	case len(c.Choices) > 0:
		for _, choice := range c.Choices {
			if choice.Value == text || displayed && strings.EqualFold(choice.Label, text) {
				return choice.Value, true
			}
		}
		return text, in.settings.KeepUnknownChoices
	case c.kind == kindReference && displayed:
		return in.referenceNamed(c, text)
	case c.kind == kindReference && in.settings.DropDanglingRefs:
		target := in.table(c.Reference)
		return text, target != nil && hop{c, target}.follow(text) != nil
	case c.kind == kindDateTime && displayed:
		t, err := time.ParseInLocation(cmp.Or(in.settings.DisplayLayout, stampLayout), text, in.settings.zone())
		return Stamp(t), err == nil
	case c.kind == kindDateTime:
		return toStamp(text, time.UTC)
	case c.kind == kindBoolean:
		return strconv.FormatBool(strings.EqualFold(text, "true") || text == "1"), true
	case c.kind == kindCurrency:
		return storedNumber(c, text[strings.Index(text, ";")+1:]) // The code is not shown again, and every rate is 1.
	case c.numeric():
		return storedNumber(c, text)
	case c.Type == "password2":
		return text, displayed
	case c.MaxLength > 0 && len(text) > c.MaxLength && !in.settings.KeepLongStrings:
		letters := []rune(text)
		return string(letters[:min(len(letters), c.MaxLength)]), true
	}
	return text, true
}

func storedNumber(c *column, text string) (string, bool) {
	if !plainNumber.MatchString(text) {
		return "", false
	}
	whole, fraction, _ := strings.Cut(text, ".")
	switch {
	case c.Type == "integer" || c.Type == "longint":
		return whole, true
	case c.Type != "float" && len(fraction) > 2:
		exact, _ := new(big.Rat).SetString(text) // plainNumber has checked it
		return exact.FloatString(2), true
	}
	return text, true
}

// referenceNamed resolves a display value, or failing that an id, to a record's id.
func (in *Instance) referenceNamed(c *column, name string) (id string, found bool) {
	t := in.table(c.Reference)
	if t == nil {
		return "", false
	}
	for r := range t.rows {
		if in.collation.compare(r.displayValue(), name) == 0 {
			return r.id, true
		}
	}
	return name, t.find(name) != nil
}
