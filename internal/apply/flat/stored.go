package flat

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	maxExponent = 400
	// maxDuration is the end of the year 9999, since a duration is stored as a date-time counted from 1970.
	maxDuration = 253402300799
)

var dateTimeName = regexp.MustCompile(`(^|_)(at|on|date|time|start|end|due|discovered)$`)

// GuessType stands in for a dictionary that cannot be read. Text that only looks like a time must stay as it is, so a
// guess also needs the field's name, or a row in the table input's typed layout, to agree.
func GuessType(name string, value jsontext.Value, b Object) string {
	_, typedRow := ParseInstant(b.Text("sys_updated_on"), time.UTC)
	switch kind := value.Kind(); {
	case kind == '[' && (b.IsRow() || strings.HasSuffix(name, "_list")):
		return "glide_list"
	case kind == '0' && typedRow && (strings.HasSuffix(name, "duration") || name == "time_worked"):
		return "glide_duration"
	case kind == '"' && typedRow && strings.HasSuffix(name, "time") && isTimeOfDay(servicenow.StoredValue(value)):
		return "glide_time"
	case kind == '"' && (typedRow || dateTimeName.MatchString(name)):
		return "glide_date_time"
	default:
		return ""
	}
}

// Stored converts a JSON scalar to what the instance stores in a column of that type. Other spellings pass unchanged.
func Stored(name, columnType string, value jsontext.Value) (string, error) {
	return StoredIn(time.UTC, name, columnType, value)
}

// StoredIn is Stored for an API that reads date-times in the given zone.
func StoredIn(zone *time.Location, name, columnType string, value jsontext.Value) (string, error) {
	text := servicenow.StoredValue(value)
	if value.Kind() == '0' {
		var ok bool
		if text, ok = withoutExponent(text); !ok {
			return "", fmt.Errorf("the number in %.80q has an exponent beyond %d; send it as text", name, maxExponent)
		}
	}
	switch columnType {
	case "glide_date_time", "due_date":
		if instant, ok := ParseInstant(text, zone); ok {
			return instant.In(zone).Format(time.DateTime), nil
		}
	case "glide_date":
		if instant, ok := ParseInstant(text, zone); ok {
			return instant.Format(time.DateOnly), nil
		}
	case "glide_time":
		if isTimeOfDay(text) {
			return "1970-01-01 " + text, nil
		}
	case "glide_duration", "timer":
		if value.Kind() == '0' {
			whole, _, _ := strings.Cut(text, ".")
			seconds, err := strconv.ParseInt(whole, 10, 64)
			if err != nil || seconds < -maxDuration/5 || seconds > maxDuration {
				return "", fmt.Errorf("%.40s seconds is too long for the duration %q", text, name)
			}
			return servicenow.Stamp(seconds).String(), nil
		}
	}
	return text, nil
}

func isTimeOfDay(text string) bool {
	_, err := time.Parse(time.TimeOnly, text)
	return err == nil && len(text) == len(time.TimeOnly)
}

// withoutExponent writes a JSON number out in full, exactly, because the instance does not read exponents.
func withoutExponent(number string) (string, bool) {
	mantissa, exponentText, found := strings.Cut(strings.ToLower(number), "e")
	if !found {
		return number, true
	}
	exponent, err := strconv.Atoi(exponentText)
	if err != nil || exponent > maxExponent || exponent < -maxExponent || len(mantissa) > maxExponent {
		return "", false
	}
	exact, _ := new(big.Rat).SetString(number)
	_, fraction, _ := strings.Cut(mantissa, ".")
	return exact.FloatString(max(0, len(fraction)-exponent)), true
}

// JoinList gives a list as a glide_list column stores it.
func JoinList(name string, list jsontext.Value) (string, error) {
	items, err := ListItems(name, list)
	if slices.ContainsFunc(items, func(item string) bool { return strings.Contains(item, ",") }) {
		return "", fmt.Errorf("the list %.80q has an item that contains a comma, which the instance would split", name)
	}
	return strings.Join(items, ","), err
}

// ListItems leaves out those that are empty.
func ListItems(name string, list jsontext.Value) (items []string, err error) {
	dec := servicenow.NewDecoder(list)
	if _, err := dec.ReadToken(); err != nil {
		return nil, err
	}
	for dec.PeekKind() != ']' {
		value, err := dec.ReadValue()
		if err != nil {
			return nil, err
		}
		if IsNested(value) {
			return nil, fmt.Errorf("the list %.80q has an item that is nested; give each as text", name)
		}
		if item := servicenow.StoredValue(value); item != "" {
			items = append(items, item)
		}
	}
	return items, nil
}
