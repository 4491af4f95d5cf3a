package pipeline

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/plugin/connection"
	"github.com/snconnect/snconnect/internal/plugin/tableinput"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Source is a servicenow_table input, with all of its tables however they are shared among processes.
type Source struct {
	Component
	// Its Reader has a Client, which has made no request yet, and no Cache or Log.
	tableinput.Input
	// Warnings are about the connection settings.
	Warnings []string

	file *File
}

// Sources returns the inputs that read tables, of which there must be one.
func (f *File) Sources() ([]*Source, error) {
	var sources []*Source
	for _, c := range f.Components("input", "servicenow_table") {
		source, err := f.Source(c)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", c, err)
		}
		sources = append(sources, source)
	}
	if len(sources) == 0 {
		return nil, errors.New("the pipeline has no servicenow_table input")
	}
	return sources, nil
}

// Source reads the settings of a servicenow_table input.
func (f *File) Source(c Component) (*Source, error) {
	conf, err := c.Parse(tableinput.Spec())
	if err != nil {
		return nil, err
	}
	parsed, err := tableinput.Parse(conf)
	if err != nil {
		return nil, err
	}
	config, warnings, err := connection.Parse(conf)
	if err != nil {
		return nil, err
	}
	source := &Source{Component: c, Input: parsed, Warnings: warnings, file: f}
	source.Reader.Client, err = servicenow.New(config)
	return source, err
}

// CheckAliases refuses any that is not the alias of one of the sources' tables.
func CheckAliases(sources []*Source, aliases []string) error {
	var known []string
	for _, source := range sources {
		for _, table := range source.Reader.Tables {
			known = append(known, table.Alias)
		}
	}
	for _, alias := range aliases {
		if !slices.Contains(known, alias) {
			return fmt.Errorf("--table %s: the pipeline has no such table; it has %s", alias, strings.Join(known, ", "))
		}
	}
	return nil
}

// processors returns copies of those that the source's messages meet before the output, in order.
func (s *Source) processors() []*yaml.Node {
	var list []*yaml.Node
	for _, c := range slices.Backward(s.file.Components("input")) {
		if c.Path == s.Path || c.Contains(s.Component) {
			list = slices.Concat(list, items(child(c.node, c.Name, "batching", "processors")),
				items(child(c.node, c.Name, "policy", "processors")), items(child(c.node, "processors")))
		}
	}
	return clone(sequence(slices.Concat(list, items(child(s.file.root, "pipeline", "processors")))...)).Content
}

// Log writes the reader's warnings and errors as lines.
type Log struct{ To io.Writer }

// Infof says nothing.
func (Log) Infof(string, ...any) {}

// Warnf writes a line.
func (l Log) Warnf(format string, args ...any) { _, _ = fmt.Fprintf(l.To, format+"\n", args...) }

// Errorf writes a line.
func (l Log) Errorf(format string, args ...any) { l.Warnf(format, args...) }
