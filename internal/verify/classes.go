package verify

import (
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// classRoutes is where the pipeline has been seen to send each class of a table with subclass_fields.
type classRoutes struct {
	topics map[string]map[*topic]bool
	// examples holds one class for each topic, in whose name a delete gets there.
	examples map[*topic]routedClass
}

type routedClass struct {
	name   string
	schema *shape.Schema
}

func (r *classRoutes) add(event *emit.Event, to *topic) {
	if event.Class == "" || r.topics[event.Class][to] {
		return
	}
	if r.topics == nil {
		r.topics, r.examples = map[string]map[*topic]bool{}, map[*topic]routedClass{}
	}
	if r.topics[event.Class] == nil {
		r.topics[event.Class] = map[*topic]bool{}
	}
	r.topics[event.Class][to] = true
	if _, known := r.examples[to]; !known {
		r.examples[to] = routedClass{event.Class, event.Schema}
	}
}

// avoids reports whether the rows of a class go only to other topics.
func (r *classRoutes) avoids(class string, to *topic) bool {
	return len(r.topics[class]) > 0 && !r.topics[class][to]
}

// removalFrom is the delete of a row, as it has to be to reach a topic.
func (t *comparedTable) removalFrom(to *topic, id string, at servicenow.Stamp) emit.Event {
	event, class := t.Removal(id, at), t.routes.examples[to]
	event.Class, event.Schema = class.name, class.schema
	return event
}

// in says where the row of a record stands for that record's topic. One that now has a class with another topic is outside it.
func (w whereabouts) in(t *comparedTable, d difference) (now version, matches, isOutside bool) {
	if now, matches = w.matching[d.id]; matches {
		moved := t.routes.avoids(w.classes[d.id], d.topic)
		return now, !moved, moved
	}
	now, isOutside = w.outside[d.id]
	return now, false, isOutside
}
