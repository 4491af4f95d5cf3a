package replicate

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"regexp"
	"sync"
	"time"

	"github.com/redpanda-data/benthos/v4/public/service"

	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
)

// initPrefix is how Benthos names a component that it cannot make, by a place that a replication file does not have.
// Only the place among the replication's own processors is kept, which withKeepOrder has put in a switch.
var initPrefix = regexp.MustCompile(`(?:case '\d+' parse error: |processor \d+: )*failed to init \w+ (?:<no label>|'[^']*') ` +
	`path root\.(?:pipeline\.processors\.0\.switch\.0\.([\w.]+: )|[\w.]+: )`)

// stream is a Benthos stream whose components are made, and so checked, before they may connect. It is their hosting.Stream.
type stream struct {
	log      *slog.Logger
	benthos  *service.Stream
	junction *kafkaio.Junction
	// assembled is closed when Benthos has made the last component.
	assembled chan struct{}
	failed    chan error

	// decided is closed when the stream is started or given up. refusal, set before that, says which.
	decided  chan struct{}
	decision sync.Once
	refusal  error
	abandon  context.CancelFunc
}

func newStream(log *slog.Logger) *stream {
	return &stream{log: log, assembled: make(chan struct{}), failed: make(chan error, 1), decided: make(chan struct{})}
}

// assemble has Benthos make the components, which it does only as the first step of running them.
func (s *stream) assemble(benthos *service.Stream) error {
	ctx, abandon := context.WithCancel(context.Background())
	s.benthos, s.abandon = benthos, abandon
	go func() { s.Fail(cmp.Or(benthos.Run(ctx), errors.New("its stream has ended"))) }()
	select {
	case <-s.assembled:
		return nil
	case err := <-s.failed:
		s.decide(service.ErrEndOfInput)
		abandon()
		return errors.New(initPrefix.ReplaceAllString(err.Error(), "$1"))
	}
}

// HandleFunc serves nothing. Asking for the route /ready is the only sign that Benthos gives of having made a whole stream.
func (s *stream) HandleFunc(path string, _ func(http.ResponseWriter, *http.Request)) {
	if path == "/ready" {
		close(s.assembled)
	}
}

func (s *stream) decide(refusal error) {
	s.decision.Do(func() {
		s.refusal = refusal
		close(s.decided)
	})
}

// Built holds the components back until Start.
func (s *stream) Built(ctx context.Context) error {
	select {
	case <-s.decided:
		return s.refusal
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Fail keeps the first failure, which is the cause of any others.
func (s *stream) Fail(err error) {
	select {
	case s.failed <- err:
	default:
	}
}

func (s *stream) Failed() <-chan error { return s.failed }

func (s *stream) LocalClusterID() string { return s.junction.LocalClusterID() }

func (s *stream) Start() { s.decide(nil) }

func (s *stream) Stop(within time.Duration) {
	defer s.abandon()
	s.decide(service.ErrEndOfInput)
	if err := s.benthos.StopWithin(within); err != nil {
		s.log.Warn("It has not stopped within " + within.String() + ", so the records that were in flight may be copied twice")
	}
}
