package prometheus

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	prom "github.com/prometheus/client_golang/prometheus"
	"github.com/redpanda-data/benthos/v4/public/service"
)

type kind string

const (
	counterKind kind = "counter"
	gaugeKind   kind = "gauge"
	timerKind   kind = "timer"
)

// families holds every metric. Benthos lets components give one name different labels, which a registry refuses from
// collectors that describe themselves, so this is one collector that describes nothing.
type families struct {
	conf config
	log  *service.Logger

	mu    sync.Mutex
	kinds map[string]kind
	byID  map[string]*family // by name and label names
}

func newFamilies(conf config, log *service.Logger) *families {
	return &families{conf: conf, log: log, kinds: map[string]kind{}, byID: map[string]*family{}}
}

func (f *families) all() []*family {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Values(f.byID))
}

func (f *families) Describe(chan<- *prom.Desc) {}

func (f *families) Collect(out chan<- prom.Metric) {
	pairs := labelPairs{}
	for _, family := range f.all() {
		for _, sample := range family.samples(pairs) {
			out <- sample
		}
	}
}

func (f *families) NewCounterCtor(name string, labels ...string) service.MetricsExporterCounterCtor {
	with := f.declare(counterKind, name, labels)
	return func(values ...string) service.MetricsExporterCounter { return with(values) }
}

func (f *families) NewGaugeCtor(name string, labels ...string) service.MetricsExporterGaugeCtor {
	with := f.declare(gaugeKind, name, labels)
	return func(values ...string) service.MetricsExporterGauge { return with(values) }
}

func (f *families) NewTimerCtor(name string, labels ...string) service.MetricsExporterTimerCtor {
	unit, reserved := time.Nanosecond, "quantile"
	if f.conf.histograms {
		unit, reserved = time.Second, "le"
	}
	// The client panics on the label that it adds itself.
	if i := slices.Index(labels, reserved); i >= 0 {
		labels = slices.Clone(labels)
		labels[i] += "_"
	}
	with := f.declare(timerKind, name, labels)
	return func(values ...string) service.MetricsExporterTimer { return timer{with(values).timings, unit} }
}

// declare returns the look-up of a metric's series by label values.
func (f *families) declare(k kind, name string, labels []string) func([]string) *series {
	name = legalName(name)
	// Sorted, so that the same labels in another order are the same series.
	sorted, order := slices.Sorted(slices.Values(labels)), make([]int, len(labels))
	for i, label := range sorted {
		sorted[i], order[i] = legalName(label), slices.Index(labels, label)
	}
	family, err := f.familyOf(k, name, sorted)
	if err != nil {
		f.log.Errorf("The %s %s is not exported: %v", k, name, err)
		return func([]string) *series { return &series{} }
	}
	declared := time.Now()
	return func(values []string) *series {
		key := make([]byte, 0, 256) // It stays on the stack.
		for _, from := range order {
			if from < len(values) {
				key = append(key, strings.ToValidUTF8(values[from], "\uFFFD")...)
			}
			key = append(key, separator...)
		}
		return family.lookUp(key, declared)
	}
}

func (f *families) familyOf(k kind, name string, labels []string) (*family, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if first, known := f.kinds[name]; known && first != k {
		return nil, fmt.Errorf("a %s has that name; rename one of them", first)
	}
	f.kinds[name] = k
	id := name + " " + strings.Join(labels, " ")
	if f.byID[id] == nil {
		desc := prom.NewDesc(name, helpFor(name, "A "+string(k)+"."), labels, nil)
		if err := desc.Err(); err != nil {
			return nil, err
		}
		f.byID[id] = &family{kind: k, labels: labels, desc: desc, series: map[string]*series{}}
		if k == timerKind {
			f.byID[id].newTimings = func(labels prom.Labels) timings { return f.newTimings(name, labels) }
		}
	}
	return f.byID[id], nil
}

func (f *families) newTimings(name string, labels prom.Labels) timings {
	help := helpFor(name, "A timing.")
	if f.conf.histograms {
		return prom.NewHistogram(prom.HistogramOpts{Name: name, Help: help + " In seconds.", ConstLabels: labels, Buckets: f.conf.buckets})
	}
	return prom.NewSummary(prom.SummaryOpts{Name: name, Help: help + " In nanoseconds.", ConstLabels: labels, Objectives: f.conf.objectives})
}

var illegalInName = regexp.MustCompile(`[^a-zA-Z0-9_:]`)

func legalName(name string) string {
	if name == "" || name[0] >= '0' && name[0] <= '9' {
		name = "_" + name
	}
	return illegalInName.ReplaceAllString(name, "_")
}
