package replicate

import (
	"regexp"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/userfile"
)

// section finds a field at the start of a line, and the lines that belong to it.
var section = regexp.MustCompile(`(?m)^(\w+):.*(?:\n(?:[ \t#\r-].*)?$)*`)

// IsFile tells a replication file, even one that Load refuses, from a pipeline.
func IsFile(path string) bool {
	root := glance(path)
	return !root.Field("input").Exists() && (root.Field("hermes").Exists() || root.Field("clusters").Exists())
}

// ListenerOf returns where a process that runs the file serves HTTP. It works on a file that Load refuses, since that is when
// people ask the process what is wrong.
func ListenerOf(path string) pipeline.Listener { return glance(path).Listener() }

// glance returns as much of a file as can be read. A section that is not YAML stands there as text.
func glance(path string) pipeline.Value {
	data, _ := Read(path)
	text, _ := userfile.Text(data)
	root, _ := pipeline.ParseValue(text)
	if root.IsMap() {
		return root
	}
	for _, lines := range section.FindAllStringSubmatch(text, -1) {
		name := lines[1]
		parsed, _ := pipeline.ParseValue(lines[0])
		if value := parsed.Field(name); value.Exists() {
			root = root.With(name, value)
		} else {
			root = root.With(name, pipeline.TextValue(lines[0]))
		}
	}
	return root
}
