package copies

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/snconnect/snconnect/internal/inspect"
)

// source is a log that a replication reads, and how far its group has come.
type source struct {
	log
	side  uint8
	group string

	// from is where reading began, and awaited the commits that would cover every record of the window.
	from    inspect.Offsets
	awaited inspect.Commits

	// commits are as of before the destination was measured, so that whatever they cover had been written there.
	commits  inspect.Commits
	running  bool
	groupErr error
}

// askGroup returns how many offsets the group is short of the window's end.
func (s *source) askGroup(ctx context.Context) (behind int64) {
	if !s.isOpen() {
		return 0
	}
	if s.commits, s.groupErr = s.cluster.Commits(ctx, s.group, s.name); s.groupErr != nil {
		return 0
	}
	for partition, offset := range s.awaited {
		behind += max(0, offset-s.commits[partition])
	}
	if behind > 0 {
		members, err := s.cluster.HasMembers(ctx, s.group)
		s.running = members || err != nil // It must not be called stopped on no evidence.
	}
	return behind
}

func (s *source) hasPassed(e entry) bool { return e.offset < s.commits[e.partition] }

// gaps describes the records that left the source before the group came to them, where the window may have had some of them.
func (s *source) gaps() (gaps []string) {
	for _, partition := range slices.Sorted(maps.Keys(s.commits)) {
		if commit, start := s.commits[partition], s.starts[partition]; commit < start && s.from[partition] <= start {
			gaps = append(gaps, fmt.Sprintf("offsets %d to %d of partition %d", commit, start-1, partition))
		}
	}
	return gaps
}
