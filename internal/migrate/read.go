package migrate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/charmap"

	"github.com/snconnect/snconnect/internal/userfile"
)

const (
	// MaxConfigBytes is the size of the largest config that is read.
	MaxConfigBytes = 1 << 20
	maxKeys        = 5000
	// maxWrappers covers the deepest answer of the REST API: a list, a connector's name, and "info".
	maxWrappers = 3
)

const notTextRemedy = "it holds an object or a nested list, where Kafka Connect takes text"

var errTooManyKeys = fmt.Errorf("the config has more than the limit of %d keys", maxKeys)

// readConfig takes JSON, a Kubernetes resource or a .properties file. Its errors give places and never content, which may be secret.
func readConfig(data []byte) (*connectorConfig, error) {
	if len(data) > MaxConfigBytes {
		return nil, errors.New("the config is larger than the limit of 1 MiB")
	}
	content, err := userfile.Text(data)
	if err != nil {
		return nil, err
	}
	if !utf8.ValidString(content) {
		// Java reads .properties files as Latin-1, of which this is Windows' superset.
		if content, err = charmap.Windows1252.NewDecoder().String(content); err != nil {
			return nil, errors.New("the config is neither UTF-8 nor Latin-1; save it as UTF-8")
		}
	}
	content = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content)

	in := &connectorConfig{byKey: map[string]*setting{}}
	switch start := strings.TrimSpace(content); {
	case start == "":
		return nil, errors.New("it is empty; save the connector's config with: curl http://CONNECT:8083/connectors/NAME")
	case apiVersion.MatchString(content):
		err = readResource(in, content)
	case start[0] == '{' || start[0] == '[' || jsonMember.MatchString(content):
		err = readJSON(in, content)
	default:
		err = readProperties(in, content)
	}
	if err == nil && len(in.settings) > maxKeys {
		err = errTooManyKeys
	}
	return in, err
}

// jsonMember finds JSON behind a comment or a shell prompt, which would otherwise pass for properties.
var jsonMember = regexp.MustCompile(`(?m)^[^#!=\n]*"connector\.class"\s*:`)

type jsonObject = map[string]json.RawMessage

func readJSON(in *connectorConfig, content string) error {
	var document json.RawMessage
	if err := json.Unmarshal([]byte(content), &document); err != nil {
		line := 1
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line += strings.Count(content[:max(syntax.Offset-1, 0)], "\n")
		}
		return fmt.Errorf("line %d is not valid JSON, or the file is cut short there; look for a comment, a comma too many or too few, "+
			"curly quotes, a line break inside a string, or text around the document", line)
	}
	outer, err := findConnector(document)
	if err != nil {
		return err
	}
	var config jsonObject
	if json.Unmarshal(outer["config"], &config) == nil {
		// These describe the running connector, and are not settings.
		for _, key := range []string{"config", "tasks", "type", "status", "id"} {
			delete(outer, key)
		}
		maps.Copy(outer, config)
	}
	if len(outer) > maxKeys {
		return errTooManyKeys
	}
	for _, key := range slices.Sorted(maps.Keys(outer)) {
		value, isText := jsonText(outer[key])
		in.add(strings.TrimSpace(key), value)
		if !isText {
			in.flag(key, notTextRemedy)
		}
	}
	return nil
}

func findConnector(document json.RawMessage) (jsonObject, error) {
	for range maxWrappers + 1 {
		var object jsonObject
		var inner []json.RawMessage
		if json.Unmarshal(document, &object) != nil {
			_ = json.Unmarshal(document, &inner) // Anything but a list leaves it empty.
		}
		switch {
		case object["error_code"] != nil:
			return nil, errors.New("it is an error answer from the Connect REST API, not a config; check the connector's name in the request")
		case object["info"] != nil:
			inner = []json.RawMessage{object["info"]}
		case object["config"] != nil || slices.ContainsFunc(slices.Collect(maps.Values(object)), isNotObject):
			return object, nil
		case object != nil:
			inner = slices.Collect(maps.Values(object))
		}
		if len(inner) == 0 || slices.ContainsFunc(inner, isNotObject) {
			break
		}
		if len(inner) > 1 {
			return nil, fmt.Errorf("it holds %d connectors; migrate one at a time, each from /connectors/NAME", len(inner))
		}
		document = inner[0]
	}
	return nil, errors.New(`it holds no connector config; give {"name": ..., "config": {...}} or the config's own map`)
}

func isNotObject(value json.RawMessage) bool { return !bytes.HasPrefix(value, []byte("{")) }

// jsonText spells a value as Connect would hold it. People write numbers, booleans and lists without quotes.
func jsonText(value json.RawMessage) (text string, ok bool) {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		items = []json.RawMessage{value}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		if item[0] == '{' || item[0] == '[' {
			return "", false
		}
		if json.Unmarshal(item, &texts[i]) != nil {
			texts[i] = string(item)
		}
	}
	return strings.Join(texts, ","), true
}

var (
	surrogatePair = regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}`)
	assignment    = regexp.MustCompile(`(?m)^[ \t]*([a-z][\w-]*(?:\.[\w.-]+)+|[a-z][a-z_]{0,23})[ \t]*[=:]`)
	inQuotes      = regexp.MustCompile(`^(".*"|'.*')$`)
	lineNumber    = regexp.MustCompile(`Line (\d+)`)
)

// countProperties counts the lines that begin a property. The library's time grows with the square of their number.
func countProperties(content string) (count int) {
	continued := false
	for line := range strings.SplitSeq(content, "\n") {
		line = strings.TrimLeft(line, " \t\f")
		if !continued && (line == "" || line[0] == '#' || line[0] == '!') {
			continue
		}
		if !continued {
			count++
		}
		continued = (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
	}
	return count
}

func readProperties(in *connectorConfig, content string) error {
	if countProperties(content) > maxKeys {
		return errTooManyKeys
	}
	// The library decodes each half of a pair alone, which spoils both.
	content = surrogatePair.ReplaceAllStringFunc(content, func(escape string) string {
		if escape == `\\` {
			return escape
		}
		high, _ := strconv.ParseUint(escape[2:6], 16, 16)
		low, _ := strconv.ParseUint(escape[8:], 16, 16)
		return string(utf16.DecodeRune(rune(high), rune(low)))
	})
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(content + "\n\n"))
	if err != nil {
		// The library names the line only in its text, which may also quote a secret.
		place := "a line"
		if found := lineNumber.FindStringSubmatch(err.Error()); found != nil {
			place = "line " + found[1]
		}
		return fmt.Errorf(`%s is not a valid property; write key=value, and \\ for a backslash, as in Windows paths`, place)
	}
	assigned := map[string]bool{}
	for _, match := range assignment.FindAllStringSubmatch(content, -1) {
		assigned[match[1]] = true
	}
	values := parsed.Map()
	for _, key := range parsed.Keys() {
		s := in.add(key, values[key])
		s.isQuoted = inQuotes.MatchString(s.value)
		// A line of a secret that lost its backslash reads as a key.
		if !assigned[key] || (s.value == "" && !strings.Contains(key, ".")) {
			s.strayLabel = "a stray line"
			if at := strings.Index(content, "\n"+key); at >= 0 {
				s.strayLabel = fmt.Sprintf("line %d", strings.Count(content[:at], "\n")+2)
			}
		}
	}
	return nil
}
