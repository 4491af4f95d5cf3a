package supervise

import (
	"strings"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/plugin/engine"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
)

// resourceID stays the same when a resource is built again.
type resourceID struct{ path, label string }

func idOf(resource *service.Resources) resourceID {
	return resourceID{strings.Join(pathOf(resource), "."), resource.Label()}
}

// showResource leaves out a cache, which tries again at each use and whose users show its failure. It needs s.mu.
func (s *Supervisor) showResource(resource *service.Resources, err error) {
	id := idOf(resource)
	if strings.HasPrefix(id.path, "cache_resources") {
		return
	}
	s.hideResource(resource)
	s.unlistResource[id] = live.Process.JoinFailure(&status.Failure{
		Component: engine.Name(resource), Resource: true, Message: live.Process.Public(health.Public(err)), Since: time.Now().UTC(),
	})
}

// hideResource needs s.mu.
func (s *Supervisor) hideResource(resource *service.Resources) {
	id := idOf(resource)
	if unlist := s.unlistResource[id]; unlist != nil {
		unlist()
		delete(s.unlistResource, id)
	}
}
