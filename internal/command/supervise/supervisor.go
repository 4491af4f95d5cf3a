// Package supervise keeps the streams of `snconnect streams`, and the successive pipelines of `run --watcher`, apart: a
// permanent failure stops only its own, stays visible until it is replaced, and what is removed takes its metrics along.
//
// Benthos has no API for any of that. engine.go, routes.go and signs.go hold all that relies on the insides of the pinned
// release, and tests/e2e/streams_test.go tries each.
package supervise

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"
	"github.com/urfave/cli/v2"

	"github.com/snconnect/snconnect/internal/components/prometheus"
	"github.com/snconnect/snconnect/internal/plugin/hosting"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// DrainTime is how long a stream gets to acknowledge what is in flight after a permanent failure.
	DrainTime = 2 * time.Second
	// metricsGrace is how long a reloaded stream gets to set the metrics that it still has.
	metricsGrace = 3 * time.Second
	// rollCallInterval paces the search for deleted streams. It is longer than the watcher's wait between two tries of a file.
	rollCallInterval = 2500 * time.Millisecond
)

// Supervisor does nothing under a plain `run`, whose process ends with its pipeline.
type Supervisor struct {
	ctx               context.Context
	streams, watching bool // the command, and its flag
	log               *service.Logger

	started chan struct{}
	engine  engineStreams // set once started is closed

	mu       sync.Mutex
	builds   map[string]*build // the latest of each stream; under `run`, the one id is ""
	building *build            // the latest of all, since the engine builds one at a time
	edited   bool              // a stream has been built a second time
	// unlistResource has, for each failed resource, what takes it out of the process's status.
	unlistResource map[resourceID]func()
}

// New returns a supervisor that works until ctx ends. Give the engine all of its hooks.
func New(ctx context.Context) *Supervisor {
	return &Supervisor{ctx: ctx, started: make(chan struct{}), builds: map[string]*build{}, unlistResource: map[resourceID]func(){}}
}

// NoteFlags is the hook for the run flags.
func (s *Supervisor) NoteFlags(c *cli.Context) {
	for _, level := range c.Lineage() {
		s.streams = s.streams || level.Command != nil && level.Command.Name == "streams"
		s.watching = s.watching || level.Bool("watcher")
	}
}

func (s *Supervisor) needed() bool { return s.streams || s.watching }

// LogHandler is the hook for the tee logger.
func (s *Supervisor) LogHandler() slog.Handler { return signs{supervisor: s} }

// NoteConfig is the hook for the parsed config, which comes before any stream is built.
func (s *Supervisor) NoteConfig(conf *service.ParsedConfig) error {
	if !s.needed() {
		return nil
	}
	res := conf.Resources()
	s.log = res.Logger()
	hosting.Host(s.streamOf).Publish(res)
	return interceptRoutes(res, s.amend)
}

// NoteStart is the hook for the start of the streams.
func (s *Supervisor) NoteStart(summary *service.RunningStreamSummary) error {
	if !s.needed() {
		return nil
	}
	s.engine = streamsOf(summary)
	close(s.started)
	if s.streams {
		go s.forgetDeleted()
	}
	return nil
}

// begin notes that the engine has stopped the stream, if there was one, and starts to build it.
func (s *Supervisor) begin(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.building != nil {
		s.building.settle(false)
	}
	s.building = newBuild(id, s.builds[id])
	s.builds[id], s.edited = s.building, s.edited || s.building.replaces
}

// complete notes that the build under way has succeeded, and returns its stream's id.
func (s *Supervisor) complete() (id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	b := s.building
	b.settle(true)
	b.forgetEarlierFailure()
	if b.replaces {
		time.AfterFunc(metricsGrace, func() { prometheus.Retire(b.id, b.began) })
	}
	return b.id
}

// abandon notes that the build of a changed file has failed, after the stream that it was to replace has stopped.
func (s *Supervisor) abandon(id, cause string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.builds[id]; b != nil && !b.whole {
		b.settle(false)
		b.show("", cause)
		prometheus.Retire(b.id, b.began)
	}
}

func (s *Supervisor) latest() map[string]*build {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.builds)
}

// forgetDeleted waits for a second absence, since a reload deletes a stream and then creates it.
func (s *Supervisor) forgetDeleted() {
	var absentBefore map[*build]bool
	for wait.Sleep(s.ctx, rollCallInterval) == nil {
		absent := map[*build]bool{}
		for id, b := range s.latest() {
			absent[b] = s.engine.lacks(id)
			if absent[b] && absentBefore[b] {
				s.forget(b)
			}
		}
		absentBefore = absent
	}
}

func (s *Supervisor) forget(b *build) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.builds[b.id] == b {
		delete(s.builds, b.id)
		b.settle(false)
		b.hide()
		prometheus.Retire(b.id, time.Now())
	}
}
