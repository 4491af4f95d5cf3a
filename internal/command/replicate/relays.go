package replicate

import (
	"context"
	"log/slog"

	"github.com/redpanda-data/benthos/v4/public/service"
)

// logRelay passes a stream's log on to the process's, which decides on the level and the format.
type logRelay struct{ to *service.Logger }

func (logRelay) Enabled(context.Context, slog.Level) bool { return true }

func (r logRelay) Handle(_ context.Context, record slog.Record) error {
	switch {
	case record.Level >= slog.LevelError:
		r.to.Errorf("%s", record.Message)
	case record.Level >= slog.LevelWarn:
		r.to.Warnf("%s", record.Message)
	case record.Level >= slog.LevelInfo:
		r.to.Infof("%s", record.Message)
	default:
		r.to.Debugf("%s", record.Message)
	}
	return nil
}

func (r logRelay) WithAttrs(attrs []slog.Attr) slog.Handler {
	for _, attr := range attrs {
		r.to = r.to.With(attr.Key, attr.Value.String())
	}
	return r
}

func (r logRelay) WithGroup(string) slog.Handler { return r }

// metricsRelay passes a stream's metrics on to the process's exporter, with the stream's name as a further label.
type metricsRelay struct {
	to     *service.Metrics
	stream string
}

// series is a counter, a gauge or a timer with its labels filled in.
type series struct {
	record func(value int64, labels ...string)
	labels []string
}

func (s series) Incr(count int64)   { s.record(count, s.labels...) }
func (s series) Set(value int64)    { s.record(value, s.labels...) }
func (s series) Timing(delta int64) { s.record(delta, s.labels...) }

func withStream(stream string, others []string) []string { return append([]string{stream}, others...) }

func (r metricsRelay) NewCounterCtor(name string, labels ...string) service.MetricsExporterCounterCtor {
	counter := r.to.NewCounter(name, withStream("stream", labels)...)
	return func(values ...string) service.MetricsExporterCounter {
		return series{counter.Incr, withStream(r.stream, values)}
	}
}

func (r metricsRelay) NewGaugeCtor(name string, labels ...string) service.MetricsExporterGaugeCtor {
	gauge := r.to.NewGauge(name, withStream("stream", labels)...)
	return func(values ...string) service.MetricsExporterGauge {
		return series{gauge.Set, withStream(r.stream, values)}
	}
}

func (r metricsRelay) NewTimerCtor(name string, labels ...string) service.MetricsExporterTimerCtor {
	timer := r.to.NewTimer(name, withStream("stream", labels)...)
	return func(values ...string) service.MetricsExporterTimer {
		return series{timer.Timing, withStream(r.stream, values)}
	}
}

// Close leaves the exporter open for the other streams.
func (metricsRelay) Close(context.Context) error { return nil }
