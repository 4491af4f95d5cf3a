package codec

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
)

// fromJSON turns parsed JSON into what the Avro library encodes. The library's own JSON reader will not do: it drops
// unknown fields, and knows neither mapped names nor timestamps as text.
func (t *avroType) fromJSON(value any, plain bool) (any, error) {
	if t.Type == "union" {
		return t.unionFromJSON(value, plain)
	}
	switch v := value.(type) {
	case nil:
		if t.Type == "null" {
			return nil, nil
		}
	case bool:
		if t.Type == "boolean" {
			return value, nil
		}
	case json.Number:
		return t.fromNumber(v)
	case string:
		if t.Type == "string" {
			return value, nil
		}
		return t.fromText(v, plain)
	case []any:
		if t.Type == "array" {
			return t.arrayFromJSON(v, plain)
		}
	case map[string]any:
		if t.Type == "map" || t.Type == "record" || t.Type == "error" {
			return t.objectFromJSON(v, plain)
		}
	}
	return nil, t.mismatch(value)
}

func (t *avroType) arrayFromJSON(elements []any, plain bool) (_ []any, err error) {
	converted := make([]any, len(elements))
	for i, element := range elements {
		if converted[i], err = t.element.fromJSON(element, plain); err != nil {
			return nil, fmt.Errorf("element %d: %w", i, err)
		}
	}
	return converted, nil
}

func (t *avroType) objectFromJSON(object map[string]any, plain bool) (_ map[string]any, err error) {
	converted := make(map[string]any, len(object))
	for key, value := range object {
		name, field := key, t.element
		if field == nil {
			if field = t.fields[name]; field == nil {
				name = legalName(key)
				field = t.fields[name]
			}
		}
		if field == nil {
			return nil, fmt.Errorf("field %q is not in the schema", key)
		}
		if _, taken := converted[name]; taken {
			return nil, fmt.Errorf("two fields stand for %q", name)
		}
		if converted[name], err = field.fromJSON(value, plain); err != nil {
			return nil, fmt.Errorf("field %q: %w", key, err)
		}
	}
	return converted, nil
}

func (t *avroType) unionFromJSON(value any, plain bool) (any, error) {
	if wrapper, ok := value.(map[string]any); ok && !plain && len(wrapper) == 1 {
		for _, branch := range t.branches {
			for _, tag := range []string{branch.tag, branch.tag + "." + branch.LogicalType} {
				if inner, found := wrapper[tag]; found {
					return t.asBranch(branch, inner, plain)
				}
			}
		}
	}
	var failures []error
	for _, branch := range t.branches {
		if (value == nil) != (branch.Type == "null") {
			continue
		}
		converted, err := t.asBranch(branch, value, true)
		if err == nil {
			return converted, nil
		}
		failures = append(failures, err)
	}
	if len(failures) == 1 {
		return nil, failures[0]
	}
	return nil, fmt.Errorf("%s fits no type of the union", describeJSON(value))
}

func (t *avroType) asBranch(branch *avroType, value any, plain bool) (any, error) {
	converted, err := branch.fromJSON(value, plain)
	// Most columns are optional strings, which need no wrapper to be told apart.
	if err != nil || converted == nil || branch.Type == "string" && len(t.branches) == 2 && t.branches[0].Type == "null" {
		return converted, err
	}
	return map[string]any{branch.tag: converted}, nil
}

func (t *avroType) fromNumber(number json.Number) (any, error) {
	switch {
	case t.Type == "float", t.Type == "double":
		return strconv.ParseFloat(number.String(), 64)
	case t.isDecimal():
		return number, nil
	case t.Type == "int", t.Type == "long":
		whole, err := number.Int64()
		if err != nil {
			// 1.0 and 1e3 are whole too.
			exact, _, parseErr := big.ParseFloat(number.String(), 10, 256, big.ToNearestEven)
			if parseErr == nil {
				var accuracy big.Accuracy
				if whole, accuracy = exact.Int64(); accuracy == big.Exact && exact.IsInt() {
					err = nil
				}
			}
		}
		if err != nil || t.Type == "int" && int64(int32(whole)) != whole {
			return nil, fmt.Errorf("the number is not whole, or too large for an Avro %s", t.Type)
		}
		return whole, nil
	default:
		return nil, t.mismatch(number)
	}
}

func (t *avroType) fromText(text string, plain bool) (any, error) {
	switch {
	case t.Type == "enum":
		if !slices.Contains(t.Symbols, text) {
			return nil, fmt.Errorf("the text is not a symbol of %s", t.tag)
		}
		return text, nil
	case t.LogicalType == "date", strings.Contains(t.LogicalType, "timestamp-"):
		for _, layout := range []string{time.RFC3339, time.DateOnly} {
			if instant, err := time.Parse(layout, text); err == nil {
				return instant, nil
			}
		}
		return nil, errors.New("the text is not an RFC 3339 time such as 2024-05-01T09:30:00Z")
	case strings.HasPrefix(t.LogicalType, "time-"):
		return time.Parse(time.TimeOnly, text)
	case t.isDecimal() && plain:
		return json.Number(text), nil
	case t.LogicalType == "uuid" && len(text) == 36:
		return text, nil
	case t.Type == "bytes", t.Type == "fixed":
		return bytesFromText(text)
	case (t.Type == "float" || t.Type == "double") && (text == "NaN" || text == "Infinity" || text == "-Infinity"):
		return strconv.ParseFloat(text, 64)
	default:
		return nil, t.mismatch(text)
	}
}

// bytesFromText reads Avro's JSON form of bytes: one character for each.
func bytesFromText(text string) ([]byte, error) {
	converted := make([]byte, 0, len(text))
	for _, character := range text {
		if character > 0xff {
			return nil, errors.New(`bytes must be written as the characters \u0000 to \u00ff`)
		}
		converted = append(converted, byte(character))
	}
	return converted, nil
}

func (t *avroType) isDecimal() bool {
	return t.LogicalType == "decimal" || t.LogicalType == "big-decimal"
}

func (t *avroType) mismatch(value any) error {
	return fmt.Errorf("%s where the schema has %s", describeJSON(value), t.tag)
}

// describeJSON names a value's kind and not the value, because errors are logged and rows may be confidential.
func describeJSON(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case json.Number:
		return "a number"
	case string:
		return "text"
	case []any:
		return "an array"
	default:
		return "an object"
	}
}
