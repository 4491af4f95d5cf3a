package eventapi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// maxEventBytes is far above what the columns of an event hold.
const maxEventBytes = 1 << 20

var documentedFields = []string{
	"source", "node", "type", "resource", "ci_type", "metric_name", "event_class", "message_key", "description", "severity",
	"time_of_event", "resolution_state", "additional_info",
}

// lengths are the documented ones, in characters.
var lengths = map[string]int{
	"source": 100, "node": 100, "type": 100, "resource": 100, "ci_type": 100, "message_key": 1024, "description": 4000,
}

// severities are in the order of their numbers.
var severities = []string{"clear", "critical", "major", "minor", "warning", "ok"}

// severitySynonyms leave out words such as error, which tools rank differently. The instance's own forms have labelled 5 Info.
var severitySynonyms = map[string]string{
	"cleared": "clear", "crit": "critical", "warn": "warning", "info": "ok", "information": "ok", "informational": "ok",
}

const severityAdvice = "give 0 to 5, or clear, critical, major, minor, warning, ok or info"

// event is a message in the API's form.
type event struct {
	fields flat.Fields
	// tooLong names the fields that the instance may cut, or refuse the event for.
	tooLong []string
}

// parseEvent returns the fields that it could read even with an error, so that a bad event keeps its place in its alert's order.
func parseEvent(m apply.Message) (e event, err error) {
	if m.Tombstone {
		return e, errors.New("a tombstone is no event; to close an alert send its message_key with severity 0, or drop tombstones in a mapping")
	}
	if len(m.Body) > maxEventBytes {
		return e, fmt.Errorf("the message is %d bytes long, and the limit for an event is 1 MiB; shorten it in a mapping", len(m.Body))
	}
	object, err := flat.Parse(m.Body)
	for _, name := range object.Names {
		text, fieldErr := wireForm(name, object.Values[name])
		err = cmp.Or(err, checkSpelling(name, object), fieldErr)
		if text != "" {
			e.fields = append(e.fields, flat.Field{Name: name, Value: text})
		}
		if length := lengths[name]; length > 0 && utf8.RuneCountInString(text) > length {
			e.tooLong = append(e.tooLong, name)
		}
	}
	switch {
	case err != nil, e.fields.Get("severity") != "":
	case e.fields.Get("resolution_state") == "Closing":
		e.fields = append(e.fields, flat.Field{Name: "severity", Value: "0"})
	default:
		err = errors.New("the event has no severity, so the instance would store it and then fail to process it; " + severityAdvice)
	}
	return e, err
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// checkSpelling catches a name such as messageKey, which the instance would take without a word, and merge alerts for the lack of.
// Other names pass, since they may be columns of that instance's own.
func checkSpelling(name string, object flat.Object) error {
	if slices.Contains(documentedFields, name) {
		return nil
	}
	letters := separators.Replace(strings.ToLower(name))
	for _, field := range documentedFields {
		if letters == separators.Replace(field) && !object.Has(field) {
			return fmt.Errorf("the instance does not know the field %.80q; name it %s in a mapping", name, field)
		}
	}
	return nil
}

// alertKey is the same for all events that may feed one alert, and empty if there is nothing to tell by.
func (e event) alertKey() string {
	kept := func(name string) string {
		letters := []rune(strings.ToLower(strings.TrimSpace(e.fields.Get(name))))
		if length := lengths[name]; length > 0 && len(letters) > length {
			letters = letters[:length]
		}
		return string(letters)
	}
	if key := kept("message_key"); key != "" || len(e.fields) == 0 {
		return key
	}
	return strings.Join([]string{kept("source"), kept("node"), kept("type"), kept("resource"), kept("metric_name")}, "_")
}

// wireForm returns "" for a field that is left out.
func wireForm(name string, value jsontext.Value) (string, error) {
	if name == "additional_info" {
		return additionalInfo(value)
	}
	if name == "records" && value.Kind() == '[' {
		return "", errors.New("the message is a whole call, and must be one event; split it with the mapping root = this.records " +
			"and the unarchive processor (format: json_array)")
	}
	if flat.IsNested(value) {
		return "", fmt.Errorf("the field %.80q holds an object or a list; make it text, or move it into additional_info", name)
	}
	text, err := flat.Stored(name, "string", value)
	trimmed := strings.TrimSpace(text)
	switch {
	case err != nil, trimmed == "":
		return "", err
	case name == "severity":
		return severity(trimmed)
	case name == "time_of_event":
		return timeOfEvent(trimmed)
	case name == "resolution_state":
		return resolutionState(trimmed)
	}
	return text, nil
}

func severity(text string) (string, error) {
	name := strings.ToLower(text)
	name = cmp.Or(severitySynonyms[name], name)
	for number, known := range severities {
		if parsed, err := strconv.ParseFloat(text, 64); name == known || (err == nil && parsed == float64(number)) {
			return strconv.Itoa(number), nil
		}
	}
	return "", fmt.Errorf("%.40q is not a severity; %s", text, severityAdvice)
}

func timeOfEvent(text string) (string, error) {
	if instant, ok := flat.ParseInstant(text, time.UTC); ok {
		return instant.UTC().Format(time.DateTime), nil
	}
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if instant, err := time.Parse(layout, text); err == nil {
			return instant.Format(time.DateTime), nil
		}
	}
	return "", fmt.Errorf("time_of_event %.40q is not a time in ISO 8601, such as 2026-01-31T23:59:59Z; "+
		"a mapping's ts_format() makes one of seconds since 1970", text)
}

func resolutionState(text string) (string, error) {
	states := []string{"New", "Closing"}
	if at := slices.IndexFunc(states, func(state string) bool { return strings.EqualFold(state, text) }); at >= 0 {
		return states[at], nil
	}
	return "", fmt.Errorf("resolution_state is %.40q; give New or Closing, or leave it out", text)
}

// additionalInfo makes the text of a JSON object whose values are all strings, from an object or from the text of one.
// Anything else goes as text, which the instance files under additional_content.
func additionalInfo(value jsontext.Value) (string, error) {
	if text := jsontext.Value(servicenow.StoredValue(value)); value.Kind() == '"' && text.Kind() == '{' && text.IsValid() {
		value = text
	}
	if value.Kind() != '{' {
		return asText("additional_info", value)
	}
	var info flat.Fields
	for name, member := range servicenow.Members(value) {
		text, err := asText(name, member)
		if err != nil {
			return "", err
		}
		info = append(info, flat.Field{Name: name, Value: text})
	}
	return string(info.Encode()), nil
}

// asText gives an object or a list as compact JSON.
func asText(name string, value jsontext.Value) (string, error) {
	if !flat.IsNested(value) {
		return flat.Stored(name, "string", value)
	}
	compact := value.Clone()
	err := compact.Compact()
	return string(compact), err
}
