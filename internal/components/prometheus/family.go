package prometheus

import (
	"strings"
	"sync"
	"time"

	prom "github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// separator ends each label value in a series' key. It is not in any valid UTF-8.
const separator = "\xff"

// family holds the series of one name and one set of label names. It takes the place of the client's vectors, in which
// a series weighs a kilobyte, since every table has two dozen.
type family struct {
	kind   kind
	labels []string
	desc   *prom.Desc
	// newTimings is nil unless they are timers.
	newTimings func(prom.Labels) timings

	mu     sync.Mutex
	series map[string]*series // by key
}

func valuesOf(key string) []string {
	values := strings.Split(key, separator)
	return values[:len(values)-1]
}

// lookUp returns a series for a component that declared the metric at the given time.
func (f *family) lookUp(key []byte, declared time.Time) *series {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := f.series[string(key)]
	if s == nil {
		s = &series{}
		if f.newTimings != nil {
			labels := prom.Labels{}
			for i, value := range valuesOf(string(key)) {
				labels[f.labels[i]] = value
			}
			s.timings = f.newTimings(labels)
		}
		f.series[string(key)] = s
	}
	if declared.After(s.declared) {
		s.declared = declared
	}
	return s
}

// labelPairs lets the series of one scrape share their labels, by name and value.
type labelPairs map[[2]string]*dto.LabelPair

func (p labelPairs) of(names, values []string) []*dto.LabelPair {
	pairs := make([]*dto.LabelPair, len(names))
	for i, name := range names {
		id := [2]string{name, values[i]}
		if p[id] == nil {
			p[id] = &dto.LabelPair{Name: new(name), Value: new(values[i])}
		}
		pairs[i] = p[id]
	}
	return pairs
}

func (f *family) samples(pairs labelPairs) []prom.Metric {
	f.mu.Lock()
	defer f.mu.Unlock()
	all := make([]prom.Metric, 0, len(f.series))
	for key, s := range f.series {
		if s.timings != nil {
			all = append(all, s.timings)
		} else {
			all = append(all, sample{family: f, labels: pairs.of(f.labels, valuesOf(key)), value: s.value()})
		}
	}
	return all
}

// sample is a counter or a gauge as a scrape found it.
type sample struct {
	family *family
	labels []*dto.LabelPair
	value  float64
}

func (s sample) Desc() *prom.Desc { return s.family.desc }

func (s sample) Write(out *dto.Metric) error {
	out.Label = s.labels
	if s.family.kind == counterKind {
		out.Counter = &dto.Counter{Value: new(s.value)}
	} else {
		out.Gauge = &dto.Gauge{Value: new(s.value)}
	}
	return nil
}
