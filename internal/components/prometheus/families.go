package prometheus

import (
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
	conf  config
	log   *service.Logger
	index *seriesIndex

	mu      sync.Mutex
	kinds   map[string]kind
	vectors map[string]prom.Collector // by name and label names
}

func newFamilies(conf config, log *service.Logger) *families {
	index := &seriesIndex{series: map[prom.Metric]*indexedSeries{}}
	return &families{conf: conf, log: log, index: index, kinds: map[string]kind{}, vectors: map[string]prom.Collector{}}
}

func (f *families) Describe(chan<- *prom.Desc) {}

func (f *families) Collect(out chan<- prom.Metric) {
	f.mu.Lock()
	vectors := slices.Collect(maps.Values(f.vectors))
	f.mu.Unlock()
	for _, vector := range vectors {
		vector.Collect(out)
	}
}

func (f *families) NewCounterCtor(name string, labels ...string) service.MetricsExporterCounterCtor {
	with := seriesOf(f, counterKind, name, labels, func(name string, labels []string) vector[prom.Counter] {
		return prom.NewCounterVec(prom.CounterOpts{Name: name, Help: helpFor(name, "A counter.")}, labels)
	})
	return func(values ...string) service.MetricsExporterCounter { return counter{with(values)} }
}

func (f *families) NewGaugeCtor(name string, labels ...string) service.MetricsExporterGaugeCtor {
	with := seriesOf(f, gaugeKind, name, labels, func(name string, labels []string) vector[prom.Gauge] {
		return prom.NewGaugeVec(prom.GaugeOpts{Name: name, Help: helpFor(name, "A gauge.")}, labels)
	})
	return func(values ...string) service.MetricsExporterGauge { return gauge{with(values)} }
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
	with := seriesOf(f, timerKind, name, labels, func(name string, labels []string) vector[prom.Observer] {
		help := helpFor(name, "A timing.")
		if f.conf.histograms {
			return prom.NewHistogramVec(prom.HistogramOpts{Name: name, Help: help + " In seconds.", Buckets: f.conf.buckets}, labels)
		}
		return prom.NewSummaryVec(prom.SummaryOpts{Name: name, Help: help + " In nanoseconds.", Objectives: f.conf.objectives}, labels)
	})
	return func(values ...string) service.MetricsExporterTimer { return timer{with(values), unit} }
}

type vector[S any] interface {
	prom.Collector
	GetMetricWithLabelValues(...string) (S, error)
	DeleteLabelValues(...string) bool
}

// seriesOf returns the look-up of a metric's series by label values. It gives nil for one that cannot be exported.
func seriesOf[S any](f *families, k kind, name string, labels []string, create func(string, []string) vector[S]) func([]string) S {
	name = legalName(name)
	// Sorted, so that the same labels in another order are the same series.
	sorted, order := slices.Sorted(slices.Values(labels)), make([]int, len(labels))
	for i, label := range sorted {
		sorted[i], order[i] = legalName(label), slices.Index(labels, label)
	}
	id := name + " " + strings.Join(sorted, " ")

	f.mu.Lock()
	defer f.mu.Unlock()
	if first, known := f.kinds[name]; known && first != k {
		f.log.Errorf("The %s %s is not exported because a %s has that name; rename one of them", k, name, first)
		return func([]string) (none S) { return none }
	}
	f.kinds[name] = k
	vec, known := f.vectors[id].(vector[S])
	if !known {
		vec = create(name, sorted)
		f.vectors[id] = vec
	}

	var complain sync.Once
	declared := time.Now()
	return func(values []string) S {
		arranged := make([]string, len(order))
		for i, from := range order {
			if from < len(values) {
				arranged[i] = strings.ToValidUTF8(values[from], "\uFFFD")
			}
		}
		series, err := lookUp(f.index, vec, k, sorted, arranged, declared)
		if err != nil {
			complain.Do(func() { f.log.Errorf("The %s %s is not exported: %v", k, name, err) })
		}
		return series
	}
}

var illegalInName = regexp.MustCompile(`[^a-zA-Z0-9_:]`)

func legalName(name string) string {
	if name == "" || name[0] >= '0' && name[0] <= '9' {
		name = "_" + name
	}
	return illegalInName.ReplaceAllString(name, "_")
}

type counter struct{ series prom.Counter }

func (c counter) Incr(by int64) { c.IncrFloat64(float64(by)) }

func (c counter) IncrFloat64(by float64) {
	// The client panics when a counter falls.
	if c.series != nil && by > 0 {
		c.series.Add(by)
	}
}

type gauge struct{ series prom.Gauge }

func (g gauge) Set(value int64) { g.SetFloat64(float64(value)) }

func (g gauge) SetFloat64(value float64) {
	if g.series != nil {
		g.series.Set(value)
	}
}

type timer struct {
	series prom.Observer
	unit   time.Duration
}

func (t timer) Timing(nanoseconds int64) {
	if t.series != nil {
		t.series.Observe(float64(nanoseconds) / float64(t.unit))
	}
}
