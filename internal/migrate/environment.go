package migrate

import (
	"fmt"
	"slices"
)

// variable is an environment variable that the pipeline reads.
type variable struct {
	name, meaning string
	optional      bool
}

// environment is the variables that the pipeline has been made to read, each once.
type environment struct{ variables []variable }

func (e *environment) declare(v variable) {
	if !slices.ContainsFunc(e.variables, func(known variable) bool { return known.name == v.name }) {
		e.variables = append(e.variables, v)
	}
}

// required returns a reference to a variable without which the pipeline does not start.
func (e *environment) required(name, meaning string) string {
	e.declare(variable{name: name, meaning: meaning})
	return "${" + name + "}"
}

func (e *environment) defaulted(name, fallback, meaning string) string {
	e.declare(variable{name: name, meaning: meaning, optional: true})
	return "${" + name + ":" + fallback + "}"
}

func (e *environment) describe() (lines []string) {
	width := 0
	for _, v := range e.variables {
		width = max(width, len(v.name))
	}
	for _, optional := range []bool{false, true} {
		heading := map[bool]string{false: "Environment variables to set:", true: "Optional:"}[optional]
		for _, v := range e.variables {
			if v.optional != optional {
				continue
			}
			if heading != "" {
				lines, heading = append(lines, heading), ""
			}
			lines = append(lines, fmt.Sprintf("  %-*s  %s", width, v.name, v.meaning))
		}
	}
	return lines
}
