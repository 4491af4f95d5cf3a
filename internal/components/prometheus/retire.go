package prometheus

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

// open has the *families of each exporter that has not been closed. Benthos gives the program no way to its exporter.
var open sync.Map

// Retire withdraws the metrics that a stream's earlier components have left, which Benthos would serve for ever. Earlier means
// built before since; under `run` the stream is "".
//
// A gauge goes unless a later component has set it. A counter or a timing may have had no cause to move yet, so it goes only if
// no later component reports on its subject.
func Retire(stream string, since time.Time) {
	for exported := range open.Range {
		exported.(*families).retire(stream, since)
	}
}

// subject is what a series is about: a component, or a table or a topic of one.
type subject struct{ stream, path, label, host, table, topic string }

func subjectOf(labels, values []string) subject {
	value := func(label string) string {
		if i := slices.Index(labels, label); i >= 0 {
			return values[i]
		}
		return ""
	}
	return subject{value("stream"), value("path"), value("label"), value("host"), value("table"), value("topic")}
}

// isPartOf leaves out resources, which outlive a reload, and what a metrics mapping has made impossible to tell from them.
func (s subject) isPartOf(stream string) bool {
	return s.stream == stream && !strings.HasSuffix(s.path, "_resources") && !strings.Contains(s.path, "_resources.") &&
		(stream != "" || s.path != "" || s.table != "" || s.topic != "")
}

func (f *families) retire(stream string, since time.Time) {
	all, current := f.all(), map[subject]bool{}
	for _, family := range all {
		family.noteSubjects(since, current)
	}
	for _, family := range all {
		family.withdraw(since, func(s subject) bool { return s.isPartOf(stream) && (family.kind == gaugeKind || !current[s]) })
	}
}

// noteSubjects adds those that a later component reports on.
func (f *family) noteSubjects(since time.Time, current map[subject]bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for key, s := range f.series {
		if !s.declared.Before(since) {
			current[subjectOf(f.labels, valuesOf(key))] = true
		}
	}
}

// withdraw removes the series that only earlier components have used, and whose subject is gone.
func (f *family) withdraw(since time.Time, isGone func(subject) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.series, func(key string, s *series) bool {
		return s.declared.Before(since) && isGone(subjectOf(f.labels, valuesOf(key)))
	})
}
