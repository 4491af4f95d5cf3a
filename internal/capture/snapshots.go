package capture

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/snapshot"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// snapshots runs the snapshots of one run, each in a goroutine beside the tail.
type snapshots struct {
	parts snapshot.Config
	// changed is raised when one is added or has ended.
	changed wait.Wakeup

	mu      sync.Mutex
	waiting []checkpoint.Snapshot
	running int
	// hasBackfill says that one is waiting or running.
	hasBackfill bool
}

func newSnapshots(parts snapshot.Config, from checkpoint.Checkpoint) *snapshots {
	s := &snapshots{parts: parts, changed: wait.NewWakeup(), waiting: slices.Clone(from.Resends), hasBackfill: from.Backfill != nil}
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
	s.mu.Lock()
	s.waiting, s.hasBackfill = append(s.waiting, next), s.hasBackfill || next.ID == ""
	s.mu.Unlock()
	s.changed.Raise()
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
	err := snapshot.Copy(ctx, s.parts, left)
	if left.Query != "" && servicenow.KindOf(err) == servicenow.KindQueryDenied {
		// Otherwise it would park the table for good.
		s.parts.Monitor.Reportf(health.Error, "resend %s is dropped: %v", left.ID, err)
		err = snapshot.Forget(ctx, s.parts.Emitter, left.ID)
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

// count returns how many are running, and how many wait to be started.
func (s *snapshots) count() (running, waiting int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running, len(s.waiting)
}
