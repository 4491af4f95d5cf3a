package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/command/pipelinecli"
	"github.com/snconnect/snconnect/internal/preview"
)

// The most characters that are shown of a body, and of one metadata value.
const longestBody, longestValue = 8000, 120

// describe lays a message out for a terminal.
func describe(m preview.Message) string {
	var text strings.Builder
	text.WriteString(pipelinecli.Printable(m.From+" -> "+m.Output) + "\n")
	line := func(name, value string) {
		if value != "" {
			fmt.Fprintf(&text, "  %-9s %s\n", name, pipelinecli.Printable(shortened(value, longestBody)))
		}
	}
	line("topic", m.Topic)
	if m.Key != nil {
		line("key", *m.Key)
	} else if m.Topic != "" {
		line("key", "(none)")
	}
	var metadata, headers []string
	for _, key := range slices.Sorted(maps.Keys(m.Metadata)) {
		metadata = append(metadata, key+"="+shortened(m.Metadata[key], longestValue))
	}
	for _, header := range m.Headers {
		if value, isMetadata := m.Metadata[header.Key]; isMetadata && value == header.Value {
			headers = append(headers, header.Key)
		} else {
			headers = append(headers, header.Key+"="+shortened(header.Value, longestValue))
		}
	}
	slices.Sort(headers)
	line("metadata", strings.Join(metadata, ", "))
	line("headers", strings.Join(headers, ", "))
	line("message", bodyOf(m))
	if m.ProcessorError != "" && m.Rejected == "" {
		line("warning", "a processor failed, and the message goes on as it is: "+m.ProcessorError)
	}
	line("rejected", m.Rejected)
	if w := m.Write; w != nil {
		if w.Method != "" {
			line("request", w.Method+" "+w.Target)
			line("body", w.Body)
		} else if m.Rejected == "" {
			line("request", "none is needed; the outcome is "+string(w.Outcome))
		}
		if w.Method != "" && w.Details != nil {
			line("dry run", fmt.Sprintf("%s: %v", w.Outcome, w.Details))
		}
		line("left out", strings.Join(w.DroppedFields, ", "))
		if w.FollowsAnother {
			line("note", "an earlier message is for the same record, and has not really been written; a real run may differ")
		}
	}
	return text.String()
}

var onOneLine = strings.NewReplacer("\r\n", `\n`, "\n", `\n`, "\t", `\t`)

func bodyOf(m preview.Message) string {
	switch {
	case m.Tombstone:
		return "(a tombstone)"
	case m.Binary:
		return "(binary, in base64) " + m.Body
	case m.Body == "":
		return "(empty)"
	}
	return onOneLine.Replace(m.Body)
}

func shortened(text string, longest int) string {
	if runes := []rune(text); len(runes) > longest {
		return fmt.Sprintf("%s… (%d more characters; --json has all)", string(runes[:longest]), len(runes)-longest)
	}
	return text
}
