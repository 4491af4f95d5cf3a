package prometheus

import (
	"math"
	"sync/atomic"
	"time"

	prom "github.com/prometheus/client_golang/prometheus"
)

// series is a counter, a gauge or a timer with given label values. One that is in no family is not exported.
type series struct {
	// bits are those of a counter's or a gauge's float64.
	bits    atomic.Uint64
	timings timings
	// declared is when the newest component that has used the series declared its metric. The family's lock guards it.
	declared time.Time
}

// timings is a summary or a histogram.
type timings interface {
	prom.Metric
	prom.Observer
}

func (s *series) value() float64 { return math.Float64frombits(s.bits.Load()) }

func (s *series) Set(value int64) { s.SetFloat64(float64(value)) }

func (s *series) SetFloat64(value float64) { s.bits.Store(math.Float64bits(value)) }

func (s *series) Incr(by int64) { s.IncrFloat64(float64(by)) }

// IncrFloat64 ignores a fall, which Prometheus would take for a restart.
func (s *series) IncrFloat64(by float64) {
	for added := false; by > 0 && !added; {
		before := s.bits.Load()
		added = s.bits.CompareAndSwap(before, math.Float64bits(math.Float64frombits(before)+by))
	}
}

type timer struct {
	timings timings
	unit    time.Duration
}

func (t timer) Timing(nanoseconds int64) {
	if t.timings != nil {
		t.timings.Observe(float64(nanoseconds) / float64(t.unit))
	}
}
