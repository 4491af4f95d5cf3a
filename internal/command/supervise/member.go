package supervise

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/fatal"
	"github.com/snconnect/snconnect/internal/plugin/engine"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/status"
)

// member is one component's view of its stream.
type member struct {
	supervisor *Supervisor
	res        *service.Resources
	build      *build // nil for a resource, which outlives streams and may serve several
	failed     sync.Once
}

func (s *Supervisor) streamOf(component *service.Resources) hosting.Stream {
	m := &member{supervisor: s, res: component}
	s.mu.Lock()
	defer s.mu.Unlock()
	if path := pathOf(component); len(path) > 0 && !strings.HasSuffix(path[0], "_resources") {
		m.build = s.builds[engine.Stream(component)]
	} else {
		s.hideResource(component)
	}
	return m
}

func (m *member) Built(ctx context.Context) error {
	if m.build == nil {
		return nil
	}
	select {
	case <-m.build.settled:
	case <-ctx.Done():
		return ctx.Err()
	}
	if !m.build.whole {
		return service.ErrEndOfInput
	}
	return nil
}

func (m *member) Fail(err error) { m.failed.Do(func() { m.fail(err) }) }

func (m *member) fail(err error) {
	s, b := m.supervisor, m.build
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case !s.streams && !s.edited:
		fatal.Report(err) // No edit is to blame, so `run --watcher` ends as `run` does.
	case b == nil:
		m.res.Logger().Errorf("This resource has failed, and what uses it waits until it is mended: %v", err)
		s.showResource(m.res, err)
	case s.builds[b.id] == b && !b.hasFailed():
		b.show(engine.Name(m.res), health.Public(err))
		m.res.Metrics().NewGauge("servicenow_stream_failed").Set(1)
		m.res.Logger().Errorf("The stream stops until its config is saved or sent again: %v", err)
		go s.stop(b)
	}
}

// stop ends a failed stream, so that its input gives up what it holds and a reload need not wait for it.
func (s *Supervisor) stop(b *build) {
	select {
	case <-s.started:
	case <-s.ctx.Done():
		return
	}
	// In this order: if b is still the latest afterwards, the stream was not its successor's.
	stream := s.engine.find(b.id)
	if stream == nil || s.latest()[b.id] != b {
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, DrainTime)
	defer cancel()
	if err := stream.Stop(ctx); err != nil {
		s.log.Debugf("Stream %q goes on stopping in the background: %v", b.id, err)
	}
}

// Err returns the failure that has stopped the pipeline of `run --watcher`, if no later edit has mended it.
func (s *Supervisor) Err() error {
	if failure := s.failureOf(""); failure != nil {
		return errors.New(failure.Message)
	}
	return nil
}

func (s *Supervisor) failureOf(id string) *status.Failure {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.builds[id]; b != nil {
		return b.failure
	}
	return nil
}
