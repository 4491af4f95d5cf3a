package replicate

import (
	"log/slog"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/components/prometheus"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
	"github.com/snconnect/snconnect/internal/replicate"
	"github.com/snconnect/snconnect/internal/status/live"
)

// streamEngine makes a Benthos stream of each replication. Streams share nothing but a log and an exporter, where each has its
// name under "stream", as under `snconnect streams`.
type streamEngine struct {
	env *service.Environment
	log *slog.Logger
}

// NewEngine returns the engine for a replicate.Set. metrics may be nil.
func NewEngine(log *slog.Logger, metrics *service.Metrics) replicate.Engine {
	env := service.NewEnvironment()
	// Only a name that Benthos does not allow could fail these.
	_ = env.RegisterBatchProcessor(keepOrderName, service.NewConfigSpec(), newKeepOrder)
	_ = env.RegisterMetricsExporter("relay", service.NewConfigSpec().Field(service.NewStringField("stream")),
		func(conf *service.ParsedConfig, _ *service.Logger) (service.MetricsExporter, error) {
			name, err := conf.FieldString("stream")
			return metricsRelay{metrics, name}, err
		})
	return streamEngine{env, log}
}

func (e streamEngine) Build(r *replicate.Replication, shown *live.Replication) (replicate.Stream, error) {
	none := pipeline.MapValue()
	config := r.Config().With("metrics", none.With("relay", none.With("stream", pipeline.TextValue(r.Name()))))
	if r.HasProcessors() {
		config = withKeepOrder(config)
	}
	s := newStream(e.log.With("stream", r.Name()))
	builder := e.env.NewStreamBuilder()
	builder.DisableLinting() // The file has been.
	builder.SetLogger(s.log)
	builder.SetHTTPMux(s)
	if err := builder.SetYAML(config.YAML()); err != nil {
		return nil, err
	}
	built, err := builder.Build()
	if err != nil {
		return nil, err
	}
	hosting.Host(func(*service.Resources) hosting.Stream { return s }).Publish(built.Resources())
	kafkaio.ReportTo(built.Resources(), shown)
	if !r.HasProcessors() {
		kafkaio.Survey{}.Publish(built.Resources())
	}
	s.junction = kafkaio.JunctionOf(built.Resources())
	if err := s.assemble(built); err != nil {
		return nil, err
	}
	return s, nil
}

func (streamEngine) Forget(name string) { prometheus.Retire(name, time.Now()) }
