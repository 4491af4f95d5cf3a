package shape

import (
	"bytes"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// conversion turns a stored value into JSON of one type.
type conversion struct {
	result Type
	// expects completes "the value is not ...".
	expects string
	// write appends the JSON for a value that is not empty, and reports whether it fitted. It is nil for text.
	write func(out, value []byte) ([]byte, bool)
}

var asText = &conversion{result: String}

var conversions = map[string]*conversion{
	"string":   asText,
	"boolean":  {Boolean, "true or false", writeBoolean},
	"integer":  {Int32, "a 32-bit integer", integerWriter(32)},
	"long":     {Int64, "a 64-bit integer", integerWriter(64)},
	"float":    {Float64, "a floating-point number", writeFloat},
	"decimal":  {String, "a decimal number", writeDecimal},
	"datetime": {Timestamp, "a date-time of the form 2026-01-31 23:59:59", timeWriter(time.RFC3339Nano, time.DateTime)},
	"date":     {String, "a date of the form 2026-01-31", timeWriter(time.DateOnly, time.DateOnly)},
	"time":     {String, "a time of the form 1970-01-01 23:59:59", timeWriter("15:04:05.999999999", time.DateTime, time.TimeOnly)},
	"duration": {Int64, "a duration, stored as a date-time counted from 1970", writeDuration},
	"list":     {StringList, "a list", writeList},
}

// conversionFor maps the dictionary's internal_type. There are scores of others, and text is right for any of them.
func conversionFor(internalType string) *conversion {
	switch internalType {
	case "boolean", "integer", "float", "decimal":
		return conversions[internalType]
	case "longint":
		return conversions["long"]
	case "currency", "price", "percent_complete":
		return conversions["decimal"]
	case "glide_date_time", "due_date":
		return conversions["datetime"]
	case "glide_date":
		return conversions["date"]
	case "glide_time":
		return conversions["time"]
	case "glide_duration", "timer":
		return conversions["duration"]
	case "glide_list":
		return conversions["list"]
	default:
		return asText
	}
}

func writeBoolean(out, value []byte) ([]byte, bool) {
	truth, err := strconv.ParseBool(string(value))
	return strconv.AppendBool(out, truth), err == nil
}

func integerWriter(bits int) func(out, value []byte) ([]byte, bool) {
	return func(out, value []byte) ([]byte, bool) {
		n, err := strconv.ParseInt(string(value), 10, bits)
		return strconv.AppendInt(out, n, 10), err == nil
	}
}

func writeFloat(out, value []byte) ([]byte, bool) {
	// ParseFloat also takes NaN, Inf, hex and underscores.
	if len(bytes.Trim(value, "0123456789+-.eE")) > 0 {
		return out, false
	}
	f, err := strconv.ParseFloat(string(value), 64)
	return strconv.AppendFloat(out, f, 'f', -1, 64), err == nil
}

func writeDecimal(out, value []byte) ([]byte, bool) {
	whole, fraction, _ := bytes.Cut(bytes.TrimPrefix(value, []byte("-")), []byte("."))
	fits := len(whole)+len(fraction) > 0 && isDigits(whole) && isDigits(fraction)
	return append(append(append(out, '"'), value...), '"'), fits
}

func isDigits(text []byte) bool {
	return !bytes.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func timeWriter(to string, from ...string) func(out, value []byte) ([]byte, bool) {
	return func(out, value []byte) ([]byte, bool) {
		for _, layout := range from {
			if t, err := time.Parse(layout, string(value)); err == nil {
				return append(t.AppendFormat(append(out, '"'), to), '"'), true
			}
		}
		return out, false
	}
}

func writeDuration(out, value []byte) ([]byte, bool) {
	t, err := time.Parse(time.DateTime, string(value))
	return strconv.AppendInt(out, t.Unix(), 10), err == nil && t.Nanosecond() == 0
}

func writeList(out, value []byte) ([]byte, bool) {
	separator := byte('[')
	for item := range bytes.SplitSeq(value, []byte(",")) {
		out = appendQuoted(append(out, separator), item)
		separator = ','
	}
	return append(out, ']'), true
}

func appendQuoted(out, text []byte) []byte {
	out, _ = jsontext.AppendQuote(out, text) // It replaces invalid UTF-8, and only then reports it.
	return out
}

// unquoted returns the text of a JSON string, without a copy where it can.
func unquoted(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return text
}
