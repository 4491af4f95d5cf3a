package pipeline

import (
	"slices"

	"github.com/redpanda-data/benthos/v4/public/service"
	"gopkg.in/yaml.v3"
)

// outsideCallers are the processors that a rehearsal needs the results of, and that may change something to get them.
var outsideCallers = []string{"http", "command", "subprocess"}

// OutsideCallers names the processors, at any depth and in any resource, with which a rehearsal of the source would make
// requests or run programs. It starts none of them.
func (s *Source) OutsideCallers() (names []string, err error) {
	document := s.routeDocument()
	if _, err := removeFallbacks(document); err != nil {
		return nil, err
	}
	var rehearsed []string
	err = walkCallers(s.file.addResources(document, "processor"), func(w *service.WalkedComponent) {
		rehearsed = append(rehearsed, w.ConfigYAML())
	})
	if err != nil {
		return nil, err
	}
	// They are named by their places in the user's file, not in the rehearsal.
	err = walkCallers(s.file.root, func(w *service.WalkedComponent) {
		if slices.Contains(rehearsed, w.ConfigYAML()) {
			names = append(names, Component{Name: w.Name, Label: w.Label, Path: w.Path}.String())
		}
	})
	return names, err
}

func walkCallers(document *yaml.Node, visit func(*service.WalkedComponent)) error {
	return schema().NewStreamConfigWalker().WalkComponentsYAML([]byte(render(document)), func(w *service.WalkedComponent) error {
		if w.ComponentType == "processor" && slices.Contains(outsideCallers, w.Name) {
			visit(w)
		}
		return nil
	})
}
