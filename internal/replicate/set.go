package replicate

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/status/live"
)

// Set keeps each active replication of a file running, apart from the others. One goroutine calls its methods, and none of
// them but Stop waits for a stream to stop.
type Set struct {
	engine     Engine
	registry   *live.Registry
	log        Logger
	stopWithin time.Duration

	members map[string]*member // by name
	// leaving has the last term of each removed member, for a successor to wait for.
	leaving map[string]term
	terms   sync.WaitGroup
}

// Start runs a file's replications and shows them in registry. One that cannot be built shows as failed and is tried again,
// unless that goes for them all.
func Start(file *File, engine Engine, registry *live.Registry, log Logger) (*Set, error) {
	s := &Set{
		engine: engine, registry: registry, log: log, stopWithin: file.ShutdownTimeout,
		members: map[string]*member{}, leaving: map[string]term{},
	}
	changes := s.changesIn(file)
	s.build(changes)
	failed := filter(changes, change.breaks)
	if len(failed) > 0 && !slices.ContainsFunc(changes, func(c change) bool { return c.plan.stream != nil }) {
		return nil, fmt.Errorf("%s: %w", file.Path, blame(failed))
	}
	s.carryOut(changes)
	return s, nil
}

// change is a member that is to follow a new plan.
type change struct {
	member *member
	plan   *plan
	// wasUnbuilt says that the member's stream could not be built before the change either.
	wasUnbuilt bool
}

func changeOf(m *member, p *plan) change { return change{m, p, m.unbuilt.Load()} }

func (c change) breaks() bool { return c.plan.failure != nil && !c.wasUnbuilt }

// Apply starts, stops and restarts what differs in file, and says how many that were. If the edit leaves a replication that
// cannot be built, it changes nothing.
func (s *Set) Apply(file *File) (changed int, err error) {
	changes := s.changesIn(file)
	s.build(changes)
	if broken := filter(changes, change.breaks); len(broken) > 0 {
		s.discard(changes)
		return 0, fmt.Errorf("%s: %w", file.Path, blame(broken))
	}
	listed := map[string]bool{}
	for _, r := range file.Replications() {
		listed[r.Name()] = true
	}
	maps.DeleteFunc(s.leaving, func(_ string, last term) bool { return last.hasEnded() })
	for name, m := range s.members {
		if !listed[name] {
			s.log.Infof("Stopping %s, which is no longer in the file", name)
			s.follow(m, nil)
			m.unlist()
			s.leaving[name] = m.term
			delete(s.members, name)
			changed++
		}
	}
	s.carryOut(changes)
	return changed + len(changes), nil
}

// renew restarts those of the running file whose certificates have changed. One that cannot use the new ones goes on with the old.
func (s *Set) renew(running *File) error {
	var changes []change
	sums := contentSums{}
	for _, r := range running.Replications() {
		if m := s.members[r.Name()]; r.Active && m.plan.certificates != sums.of(r.certificateFiles()) {
			changes = append(changes, changeOf(m, planOf(r)))
		}
	}
	s.build(changes)
	broken := filter(changes, change.breaks)
	s.carryOut(slices.DeleteFunc(changes, change.breaks))
	return blame(broken)
}

// Stop returns when every stream has stopped.
func (s *Set) Stop() {
	for _, m := range s.members {
		m.term.end()
	}
	s.terms.Wait()
	for _, m := range s.members {
		m.unlist()
	}
}

func (s *Set) changesIn(file *File) (changes []change) {
	for _, r := range file.Replications() {
		m, p := s.members[r.Name()], planOf(r)
		switch {
		case m == nil:
			m = &member{shown: live.NewReplication(r.Ends()), term: s.leaving[r.Name()]}
			m.shown.SetActive(r.Active)
		case m.plan.Active == r.Active && (!r.Active || m.plan.settings == p.settings):
			continue
		}
		changes = append(changes, changeOf(m, p))
	}
	return changes
}

// build works on every core, since opening a keystore is slow on purpose.
func (s *Set) build(changes []change) {
	var building errgroup.Group
	building.SetLimit(runtime.GOMAXPROCS(0))
	sums := contentSums{}
	for _, c := range changes {
		if !c.plan.Active {
			continue
		}
		c.plan.certificates = sums.of(c.plan.certificateFiles()) // First, so that a renewal during the build is noticed.
		building.Go(func() error {
			c.plan.stream, c.plan.failure = s.engine.Build(c.plan.Replication, c.member.shown)
			return nil
		})
	}
	_ = building.Wait() // The plans have the failures.
}

func (s *Set) carryOut(changes []change) {
	for _, c := range changes {
		m, name := c.member, c.plan.Name()
		switch wasActive := m.plan != nil && m.plan.Active; {
		case wasActive && c.plan.Active && m.plan.settings == c.plan.settings:
			s.log.Infof("Restarting %s with the new certificates", name)
		case wasActive && c.plan.Active:
			s.log.Infof("Restarting %s with its new settings", name)
		case wasActive:
			s.log.Infof("Stopping %s, which is no longer active", name)
		case c.plan.Active:
			s.log.Infof("Starting %s with the consumer group %s", name, strings.Join(slices.Compact(slices.Clone(c.plan.Groups)), " and "))
		}
		if m.plan == nil {
			s.members[name], m.unlist = m, s.registry.JoinReplication(m.shown)
		}
		s.follow(m, c.plan)
	}
}

func (s *Set) discard(changes []change) {
	for _, c := range changes {
		if c.plan.stream == nil {
			continue
		}
		c.plan.stream.Stop(troubledStop)
		if c.member.plan == nil || !c.member.plan.Active {
			s.engine.Forget(c.plan.Name())
		}
	}
}

func filter(changes []change, keep func(change) bool) []change {
	return slices.DeleteFunc(slices.Clone(changes), func(c change) bool { return !keep(c) })
}

// blame names each cause once, with the first replication that has it.
func blame(failed []change) error {
	slices.SortStableFunc(failed, func(a, b change) int { return a.plan.Line - b.plan.Line })
	var found fieldReader
	causes := map[string]bool{}
	for _, c := range failed {
		if cause := c.plan.failure.Error(); !causes[cause] {
			causes[cause] = true
			found.failOn(c.plan.Line, "%s: %s", c.plan.Name(), cause)
		}
	}
	return found.err()
}
