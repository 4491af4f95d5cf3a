package supervise

import (
	"context"
	"errors"
	"net/http"
	"reflect"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/engine"
)

func pathOf(component *service.Resources) []string {
	return engine.Manager(component).Interface().(interface{ Path() []string }).Path()
}

type router interface {
	RegisterEndpoint(path, description string, handler http.HandlerFunc)
}

// amendingRouter stands between the engine and its HTTP server.
type amendingRouter struct {
	next  router
	amend func(path, description string, handler http.HandlerFunc) http.HandlerFunc
}

func (r amendingRouter) RegisterEndpoint(path, description string, handler http.HandlerFunc) {
	r.next.RegisterEndpoint(path, description, r.amend(path, description, handler))
}

// interceptRoutes passes every route that the engine adds from now on through amend.
func interceptRoutes(res *service.Resources, amend func(path, description string, handler http.HandlerFunc) http.HandlerFunc) error {
	manager := engine.Manager(res)
	if manager.Kind() != reflect.Pointer || !manager.Elem().FieldByName("apiReg").IsValid() {
		return errors.New("this build's Benthos offers no way to supervise streams; build with the version that go.mod names")
	}
	routes := engine.Field(manager, "apiReg")
	routes.Set(reflect.ValueOf(amendingRouter{next: routes.Interface().(router), amend: amend}))
	return nil
}

type stoppable interface{ Stop(context.Context) error }

// engineStreams is the engine's stream manager or, under `run`, the holder of its one stream. Its methods wait for a build
// that is under way.
type engineStreams struct{ holder reflect.Value }

func streamsOf(summary *service.RunningStreamSummary) engineStreams {
	return engineStreams{engine.Field(reflect.ValueOf(summary), "c").Elem()}
}

func (e engineStreams) read(id string) (entry reflect.Value, err error) {
	results := e.holder.MethodByName("Read").Call([]reflect.Value{reflect.ValueOf(id)})
	err, _ = results[1].Interface().(error)
	return results[0], err
}

// find returns nil if there is no such stream. Stopping one leaves it in the engine's list, as inactive.
func (e engineStreams) find(id string) stoppable {
	if id == "" {
		swapping := engine.Field(e.holder, "mut").Addr().Interface().(*sync.Mutex)
		swapping.Lock()
		defer swapping.Unlock()
		return engine.Field(e.holder, "current").Interface().(stoppable)
	}
	entry, err := e.read(id)
	if err != nil {
		return nil
	}
	return engine.Field(entry, "strm").Interface().(stoppable)
}

// lacks is false at shutdown, when the metrics have yet to be pushed or written.
func (e engineStreams) lacks(id string) bool {
	_, err := e.read(id)
	return err != nil && err.Error() == "stream does not exist"
}
