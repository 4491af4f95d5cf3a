package replicate

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
	"github.com/snconnect/snconnect/internal/wait"
)

const (
	// troubledStop is all that a stream gets whose writes may never end. Those that it gives up are made again later.
	troubledStop = 3 * time.Second
	// provenAfter is how long a new try has to last before the failure is over. Sooner, its "error since" would keep moving.
	provenAfter = 5 * time.Second
)

// retries are slow enough not to lock an account whose password is wrong.
var retries = wait.Backoff{First: 2 * time.Second, Longest: time.Minute, Jitter: 0.1}

// member is one replication of a Set, through all its edits. Only the Set's goroutine touches its fields, but for the atomic ones.
type member struct {
	shown  *live.Replication
	unlist func()
	plan   *plan
	term   term
	// unbuilt says that the last try to build its stream failed.
	unbuilt atomic.Bool
	// running is nil between two runs.
	running atomic.Pointer[Stream]
}

// term is the time for which a member follows one plan.
type term struct {
	// end asks it to end, and ended is closed once it has.
	end   context.CancelFunc
	ended chan struct{}
}

func (t term) hasEnded() bool {
	select {
	case <-t.ended:
		return true
	default:
		return false
	}
}

// plan is a replication as one version of the file and of its certificates has it.
type plan struct {
	*Replication
	settings, certificates string
	// stream or failure is the outcome of building it, if it is active.
	stream  Stream
	failure error
}

func planOf(r *Replication) *plan {
	return &plan{Replication: r, settings: r.Config().Fingerprint()}
}

// follow ends the member's term and begins one for p, without waiting for either. Terms never overlap, which keeps records in
// order. A nil p is the last.
func (s *Set) follow(m *member, p *plan) {
	name, earlier := m.shown.Describe().Name, m.term.ended
	ctx, end := context.WithCancel(context.Background())
	ended := make(chan struct{})
	if earlier != nil {
		m.term.end()
	}
	m.plan, m.term = p, term{end, ended}
	m.unbuilt.Store(p != nil && p.failure != nil)
	s.terms.Go(func() {
		defer close(ended)
		if earlier != nil {
			<-earlier
			s.engine.Forget(name)
		}
		if p == nil || !p.Active {
			m.shown.SetActive(false)
			return
		}
		m.shown.SetActive(true)
		m.shown.SetFailure(p.failure)
		s.keepRunning(ctx, m, p)
	})
}

// keepRunning builds the stream anew after each failure, so that it takes up whatever has been mended.
func (s *Set) keepRunning(ctx context.Context, m *member, p *plan) {
	stream, failure := p.stream, p.failure
	for failures := 1; ; failures++ {
		began := time.Now()
		if failure == nil {
			failure = s.runOnce(ctx, m, stream)
		}
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > retries.Longest {
			failures = 1
		}
		m.shown.SetFailure(failure)
		pause := retries.After(failures)
		s.log.Errorf("%s has stopped, and is tried again in %s: %v", p.Name(), pause.Round(time.Second), failure)
		if wait.Sleep(ctx, pause) != nil {
			return
		}
		stream, failure = s.engine.Build(p.Replication, m.shown)
		m.unbuilt.Store(failure != nil)
	}
}

// runOnce returns when ctx ends or the stream fails, and the stream has stopped.
func (s *Set) runOnce(ctx context.Context, m *member, stream Stream) error {
	if ctx.Err() == nil {
		stream.Start()
	}
	m.running.Store(&stream)
	defer m.running.Store(nil)
	for proven := time.After(provenAfter); ; {
		select {
		case <-proven:
			m.shown.SetFailure(nil)
		case failure := <-stream.Failed():
			m.shown.SetFailure(failure)
			stream.Stop(min(troubledStop, s.stopWithin))
			return failure
		case <-ctx.Done():
			stream.Stop(s.patienceFor(m))
			return nil
		}
	}
}

func (s *Set) patienceFor(m *member) time.Duration {
	if m.shown.Describe().ErrorSide == status.SideDestination {
		return min(troubledStop, s.stopWithin)
	}
	return s.stopWithin
}
