// Package pipeline loads a user's pipeline for the commands that inspect it. It finds the components, opens the
// checkpoint caches, and passes rows through the processors and the output, for real or as a rehearsal.
package pipeline

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/redpanda-data/benthos/v4/public/service"
	"gopkg.in/yaml.v3"

	"github.com/snconnect/snconnect/internal/userfile"
)

const (
	maxFileBytes = 4 << 20
	// These end a cycle of resources that name each other.
	maxResourceDepth, maxComponents = 8, 5000
)

// File is a pipeline with its variables filled in, and with the inputs and outputs that it names as resources in place.
type File struct {
	Path string
	// SHA256 is that of the file as it is stored, so it does not depend on any secret.
	SHA256 string

	root       *yaml.Node
	components []Component
}

func schema() *service.ConfigSchema { return service.GlobalEnvironment().FullConfigSchema("", "") }

// Load reads a pipeline and any files of resources, and refuses what `run` would refuse.
func Load(path string, resourceFiles []string) (*File, error) {
	root, data, err := readDocument(path)
	if err != nil {
		return nil, err
	}
	for _, path := range resourceFiles {
		extra, _, err := readDocument(path)
		if err != nil {
			return nil, err
		}
		for name, list := range pairs(extra) {
			if strings.HasSuffix(name, "_resources") {
				set(root, name, sequence(slices.Concat(items(child(root, name)), items(list))...))
			}
		}
	}
	f := &File{Path: path, SHA256: sumOf(data), root: root}
	if err := f.inlineResources(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// SHA256Of returns what File.SHA256 would be, without loading the file.
func SHA256Of(path string) (string, error) {
	data, err := userfile.Read(path, maxFileBytes)
	return sumOf(data), err
}

func sumOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func readDocument(path string) (root *yaml.Node, data []byte, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", path, err)
		}
	}()
	if data, err = userfile.Read(path, maxFileBytes); err != nil {
		return nil, nil, err
	}
	text, err := userfile.Text(data)
	if err != nil {
		return nil, nil, err
	}
	expanded, err := expandVariables(text)
	if err != nil {
		return nil, nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(expanded), &document); err != nil {
		return nil, nil, err
	}
	if len(document.Content) == 0 || document.Content[0].Kind != yaml.MappingNode {
		return nil, nil, errors.New("this is not a pipeline: give the YAML file that `snconnect run` takes")
	}
	if top := document.Content[0]; child(top, "clusters") != nil && child(top, "input") == nil {
		return nil, nil, errors.New("this is a replication file, which only replicate, check, status, verify and lint take")
	}
	budget := maxNodes
	if root = flatten(document.Content[0], &budget, 0); budget < 0 {
		return nil, nil, fmt.Errorf("it has more than %d values or %d levels once its anchors are filled in", maxNodes, maxDepth)
	}
	lints, err := schema().NewStreamConfigLinter().
		SetEnvVarLookupFunc(func(_ context.Context, name string) (string, bool) { return os.LookupEnv(name) }).
		LintYAML([]byte(text))
	problems := []error{err}
	for _, lint := range lints {
		problems = append(problems, fmt.Errorf("line %d: %s", lint.Line, lint.What))
	}
	return root, data, errors.Join(problems...)
}

func (f *File) inlineResources() (err error) {
	for range maxResourceDepth {
		if f.components, err = componentsOf(f.root); err != nil {
			return err
		}
		if len(f.components) > maxComponents {
			break
		}
		inlined := false
		for _, c := range f.components {
			if c.Name != "resource" || (c.Kind != "input" && c.Kind != "output") {
				continue
			}
			named := f.resource(c.Kind, c.Text())
			if named == nil {
				return fmt.Errorf("%s names the resource %q, which is not under %s_resources; if another file has it, add --resources FILE", c.Path, c.Text(), c.Kind)
			}
			named = clone(named)
			first, second := child(named, "processors"), child(c.node, "processors")
			if c.Kind == "output" {
				first, second = second, first
			}
			set(named, "processors", sequence(slices.Concat(items(first), items(second))...))
			*c.node, inlined = *named, true
		}
		if !inlined {
			return nil
		}
	}
	return fmt.Errorf("resources name each other in a circle, or more than %d deep, or there are more than %d components", maxResourceDepth, maxComponents)
}

func (f *File) resource(kind, label string) *yaml.Node {
	for _, node := range items(child(f.root, kind+"_resources")) {
		if text(node, "label") == label {
			return node
		}
	}
	return nil
}

// Components returns those of one kind, outer ones first. With names, it returns only those of one of these types.
func (f *File) Components(kind string, names ...string) []Component {
	return slices.DeleteFunc(slices.Clone(f.components), func(c Component) bool {
		return c.Kind != kind || (len(names) > 0 && !slices.Contains(names, c.Name)) ||
			// Those that are used stand where they are used.
			strings.HasPrefix(c.Path, "input_resources.")
	})
}

// Writes reports whether an output writes to an instance.
func (f *File) Writes() bool {
	return len(f.Components("output", slices.Collect(maps.Keys(writers))...)) > 0
}

// HasResource reports whether there is a resource of that kind with that label.
func (f *File) HasResource(kind, label string) bool { return f.resource(kind, label) != nil }
