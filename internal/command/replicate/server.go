package replicate

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/engine"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
)

const closeTime = 5 * time.Second

// httpServer is Benthos' own, so that the http section means all that it means in a pipeline.
type httpServer interface {
	RegisterEndpoint(path, description string, handler http.HandlerFunc)
	ListenAndServe() error
	Shutdown(context.Context) error
}

// server is what the replications share: the HTTP port, the log and the metrics exporter.
type server struct {
	res  *service.Resources
	http httpServer
}

// newServer takes these parts from a stream that it never runs. Running it would serve that stream's /ready, and hide a
// failure to listen.
func newServer(schema *service.ConfigSchema, sections pipeline.Value) (*server, error) {
	builder := service.NewStreamBuilder()
	builder.SetSchema(schema)
	if err := builder.SetYAML(sections.YAML()); err != nil {
		return nil, err
	}
	stream, err := builder.Build()
	if err != nil {
		return nil, err
	}
	return &server{res: stream.Resources(), http: engine.Field(reflect.ValueOf(stream), "httpAPI").Interface().(httpServer)}, nil
}

// listen only logs a failure, as `run` does: copying needs no port.
func (s *server) listen(ready http.HandlerFunc) {
	s.http.RegisterEndpoint("/ready", "Returns 200 OK if every active replication can copy, otherwise a 503.", ready)
	go func() {
		if err := s.http.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			s.res.Logger().Errorf("This process serves no status or metrics: %v. Give each process its own http.address, "+
				"with --set or SNCONNECT_HTTP_ADDRESS", err)
		}
	}()
}

// close gives the exporter its last chance to push or write the metrics.
func (s *server) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTime)
	defer cancel()
	observed := engine.Manager(s.res).Interface().(interface{ CloseObservability(context.Context) error })
	if err := errors.Join(observed.CloseObservability(ctx), s.http.Shutdown(ctx)); err != nil {
		s.res.Logger().Warnf("While stopping: %v", err)
	}
}

// ready names the replications that cannot copy. One that reads only one of Hermes' two clusters can.
func ready(registry *live.Registry) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		var lines []string
		for _, r := range registry.Replications() {
			switch r.State {
			case status.StateConnecting, status.StateStalled, status.StateFailed:
				lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s: %s: %s", r.Name, r.State, r.Error), ": "))
			}
		}
		if len(lines) > 0 {
			http.Error(w, strings.Join(lines, "\n"), http.StatusServiceUnavailable)
			return
		}
		_, _ = fmt.Fprintln(w, "OK") // A client that has gone needs no answer.
	}
}
