package prometheus

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	prom "github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/status/live"
	"github.com/snconnect/snconnect/internal/wait"
)

const pushTimeout = 10 * time.Second

type exporter struct {
	*families
	registry *prom.Registry

	stopPushing context.CancelFunc
	pushing     sync.WaitGroup
}

func newExporter(conf config, log *service.Logger) *exporter {
	ctx, cancel := context.WithCancel(context.Background())
	e := &exporter{families: newFamilies(conf, log), registry: prom.NewRegistry(), stopPushing: cancel}
	e.registry.MustRegister(e.families, replications(live.Process.Replications))
	open.Store(e.families, true)
	if conf.processMetrics {
		e.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	if conf.goMetrics {
		e.registry.MustRegister(collectors.NewGoCollector())
	}
	if conf.pusher != nil {
		conf.pusher.Gatherer(e.registry)
	}
	if conf.pushInterval > 0 {
		e.pushing.Go(func() { e.pushUntilDone(ctx) })
	}
	return e
}

// HandlerFunc is what Benthos serves at /metrics and /stats.
func (e *exporter) HandlerFunc() http.HandlerFunc {
	// One bad series must not take the rest off the page.
	return promhttp.HandlerFor(e.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP
}

func (e *exporter) pushUntilDone(ctx context.Context) {
	for wait.Sleep(ctx, e.conf.pushInterval) == nil {
		if err := e.conf.pusher.PushContext(ctx); err != nil && ctx.Err() == nil {
			e.log.Warnf("Cannot push metrics to push_url: %v", err)
		}
	}
}

func (e *exporter) Close(ctx context.Context) error {
	open.Delete(e.families)
	e.stopPushing()
	e.pushing.Wait()
	var failures []error
	if e.conf.pusher != nil {
		if err := e.conf.pusher.PushContext(ctx); err != nil {
			failures = append(failures, fmt.Errorf("cannot push metrics to push_url: %w", err))
		}
	}
	if e.conf.filePath != "" {
		if err := prom.WriteToTextfile(e.conf.filePath, e.registry); err != nil {
			failures = append(failures, fmt.Errorf("cannot write metrics to file_output_path: %w", err))
		}
	}
	return errors.Join(failures...)
}
