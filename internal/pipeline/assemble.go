package pipeline

import (
	"cmp"
	"errors"
	"fmt"

	"gopkg.in/yaml.v3"
)

// Problem is a fault in a user's file.
type Problem struct {
	// Line is 0 when no one line is to blame.
	Line int
	What string
}

func (p Problem) Error() string {
	if p.Line == 0 {
		return p.What
	}
	return fmt.Sprintf("line %d: %s", p.Line, p.What)
}

// Lint finds what `run` would refuse in a pipeline that was put together from parts of a file, and names that file's lines.
func (v Value) Lint() (problems []Problem) {
	text := []byte(v.YAML())
	lints, lintErr := schema().NewStreamConfigLinter().LintYAML(text)
	if len(lints) == 0 && lintErr == nil {
		return nil
	}
	var rendered yaml.Node
	if err := errors.Join(lintErr, yaml.Unmarshal(text, &rendered)); err != nil {
		return []Problem{{What: err.Error()}}
	}
	lines := map[int]int{}
	mapLines(rendered.Content[0], v.node, lines)
	for _, lint := range lints {
		problems = append(problems, Problem{lines[lint.Line], lint.What})
	}
	return problems
}

// mapLines notes, for each line of a rendered copy, the first line of the original that it shows.
func mapLines(rendered, original *yaml.Node, lines map[int]int) {
	for i := range min(len(rendered.Content), len(original.Content)) {
		mapLines(rendered.Content[i], original.Content[i], lines)
		if original.Kind == yaml.MappingNode && i%2 == 1 { // A name that With has added has no line, but its value may.
			nameLine := rendered.Content[i-1].Line
			lines[nameLine] = cmp.Or(lines[nameLine], original.Content[i].Line)
		}
	}
	lines[rendered.Line] = cmp.Or(lines[rendered.Line], original.Line)
}
