package prometheus

import (
	"slices"
	"strings"
	"sync"
	"time"

	prom "github.com/prometheus/client_golang/prometheus"
)

// open has the *seriesIndex of each exporter that has not been closed. Benthos gives the program no way to its exporter.
var open sync.Map

// Retire withdraws the metrics that a stream's earlier components have left, which Benthos would serve for ever. Earlier means
// built before since; under `run` the stream is "".
//
// A gauge goes unless a later component has set it. A counter or a timing may have had no cause to move yet, so it goes only if
// no later component reports on its subject.
func Retire(stream string, since time.Time) {
	for index := range open.Range {
		index.(*seriesIndex).retire(stream, since)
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

type indexedSeries struct {
	subject subject
	kind    kind
	// declared is when the newest component that has used the series declared its metric.
	declared time.Time
	remove   func()
}

// seriesIndex knows who uses each series. Its lock also keeps a series from being looked up while it is withdrawn.
type seriesIndex struct {
	mu     sync.Mutex
	series map[prom.Metric]*indexedSeries
}

// lookUp returns a vector's series for a component that declared the metric at the given time.
func lookUp[S any](index *seriesIndex, vec vector[S], k kind, labels, values []string, declared time.Time) (S, error) {
	index.mu.Lock()
	defer index.mu.Unlock()
	series, err := vec.GetMetricWithLabelValues(values...)
	if err != nil {
		return series, err
	}
	key := any(series).(prom.Metric)
	switch known := index.series[key]; {
	case known == nil:
		index.series[key] = &indexedSeries{subjectOf(labels, values), k, declared, func() { vec.DeleteLabelValues(values...) }}
	case declared.After(known.declared):
		known.declared = declared
	}
	return series, nil
}

func (index *seriesIndex) retire(stream string, since time.Time) {
	index.mu.Lock()
	defer index.mu.Unlock()
	current := map[subject]bool{}
	for _, s := range index.series {
		if !s.declared.Before(since) {
			current[s.subject] = true
		}
	}
	for key, s := range index.series {
		if s.declared.Before(since) && s.subject.isPartOf(stream) && (s.kind == gaugeKind || !current[s.subject]) {
			s.remove()
			delete(index.series, key)
		}
	}
}
