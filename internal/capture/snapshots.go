package capture

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/snapshot"
	"github.com/snconnect/snconnect/internal/wait"
)

// snapshots runs the snapshots of one run, each in a goroutine beside the tail.
type snapshots struct {
	parts snapshot.Config
	// urgent ones, which are a high table's, wait for no turn.
	urgent bool
	// changed is raised when one is added or has ended.
	changed wait.Wakeup
	// resends deals with those that people have asked for.
	resends *resends

	mu      sync.Mutex
	waiting []checkpoint.Snapshot
	running int
	// hasBackfill says that one is waiting or running.
	hasBackfill bool
}

func newSnapshots(parts snapshot.Config, urgent bool, from checkpoint.Checkpoint, asked tableInbox, saver *saver) *snapshots {
	s := &snapshots{parts: parts, urgent: urgent, changed: wait.NewWakeup(), hasBackfill: from.Backfill != nil}
	s.resends = newResends(parts, from, asked, saver, s.queue)
	s.waiting = slices.DeleteFunc(slices.Clone(from.Resends), func(left checkpoint.Snapshot) bool { return left.Requested })
	if s.hasBackfill {
		s.waiting = append(s.waiting, *from.Backfill)
	}
	return s
}

func (s *snapshots) phase() health.Phase {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hasBackfill {
		return health.Backfilling
	}
	return health.Following
}

// add puts a new snapshot in the running checkpoint, and queues it.
func (s *snapshots) add(ctx context.Context, next checkpoint.Snapshot) error {
	if err := s.parts.Emitter.Snapshot(ctx, next.ID, nil, nil, func() *checkpoint.Snapshot { return new(next) }); err != nil {
		return err
	}
	s.queue(next)
	return nil
}

func (s *snapshots) queue(next checkpoint.Snapshot) {
	s.mu.Lock()
	s.waiting, s.hasBackfill = append(s.waiting, next), s.hasBackfill || next.ID == ""
	s.mu.Unlock()
	s.changed.Raise()
}

// dropResends is for a table that shows no rows. Whoever waits for one would otherwise wait for ever.
func (s *snapshots) dropResends(ctx context.Context) error {
	s.mu.Lock()
	all := s.waiting
	s.waiting = slices.DeleteFunc(slices.Clone(all), func(left checkpoint.Snapshot) bool { return left.Requested })
	s.mu.Unlock()
	for _, left := range all {
		if !left.Requested {
			continue
		}
		if err := s.resends.end(ctx, left, errNoRowsShown); err != nil {
			return err
		}
	}
	return nil
}

func (s *snapshots) startWaiting(ctx context.Context, group *errgroup.Group) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, next := range s.waiting {
		s.running++
		group.Go(func() error { return s.copy(ctx, next) })
	}
	s.waiting = nil
}

func (s *snapshots) copy(ctx context.Context, left checkpoint.Snapshot) error {
	isBackfill := left.ID == ""
	if isBackfill {
		s.parts.Monitor.Enter(health.Backfilling, nil)
	}
	var err error
	if left.Requested {
		err = s.resends.send(ctx, left)
	} else if err = s.copyInTurn(ctx, &left); err == nil {
		err = snapshot.End(ctx, s.parts, left)
	}
	if err != nil {
		return err
	}
	if isBackfill {
		s.parts.Monitor.Enter(health.Following, nil)
	}
	s.mu.Lock()
	s.running--
	s.hasBackfill = s.hasBackfill && !isBackfill
	s.mu.Unlock()
	s.changed.Raise()
	return nil
}

func (s *snapshots) copyInTurn(ctx context.Context, left *checkpoint.Snapshot) error {
	if s.urgent {
		return snapshot.Copy(ctx, ctx, s.parts, left)
	}
	inTurn, endTurn, err := s.parts.Source.Instance().Memory.AwaitTurn(ctx, s.parts.Monitor)
	if err != nil {
		return err
	}
	defer endTurn()
	return snapshot.Copy(inTurn, ctx, s.parts, left)
}

// count returns how many are running, and how many wait to be started.
func (s *snapshots) count() (running, waiting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running, len(s.waiting)
}
