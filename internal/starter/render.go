package starter

import (
	_ "embed" // for the template
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/snconnect/snconnect/internal/yamltext"
)

const (
	refreshInterval = 24 * time.Hour
	commentWidth    = 110
)

//go:embed pipeline.yaml.tmpl
var pipelineText string

var pipelineTemplate = template.Must(template.New("pipeline").Funcs(template.FuncMap{
	"text": yamltext.Scalar, "comment": comment, "indent": indent, "isSet": isSet, "references": references,
}).Parse(pipelineText))

func render(entries []*entry) (string, error) {
	connection, err := connectionFields()
	if err != nil {
		return "", err
	}
	shared := takeSharedNotes(entries)
	var text strings.Builder
	err = pipelineTemplate.Execute(&text, struct {
		Connection   string
		Notes        []string
		Tables       []*entry
		ToKafka      bool
		RefreshHours float64
	}{connection, shared, entries, isSet("KAFKA_BROKERS"), refreshInterval.Hours()})
	return text.String(), err
}

// takeSharedNotes takes from the entries the notes that several have, and returns each once, with their names.
func takeSharedNotes(entries []*entry) (shared []string) {
	names := map[string][]string{}
	for _, e := range entries {
		for _, note := range e.Notes {
			names[note] = append(names[note], e.Name)
		}
	}
	for _, e := range entries {
		for _, note := range e.Notes {
			if tables := names[note]; len(tables) > 1 && tables[0] == e.Name {
				shared = append(shared, strings.Join(tables, ", ")+": "+note)
			}
		}
		e.Notes = slices.DeleteFunc(e.Notes, func(note string) bool { return len(names[note]) > 1 })
	}
	return shared
}

// comment wraps text into comment lines.
func comment(text string) string {
	lines := []string{"#"}
	for word := range strings.FieldsSeq(yamltext.Comment(text)) {
		if len(lines[len(lines)-1])+len(word) >= commentWidth {
			lines = append(lines, "#")
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, "\n")
}
