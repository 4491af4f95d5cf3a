package pipeline

import (
	"context"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
)

// PeekCheckpoint reads a table's checkpoint even while a reader holds the cache's file. It is nil if there is none, and
// known is then false if that may only be because the reader keeps it elsewhere.
func (s *Source) PeekCheckpoint(ctx context.Context, table *capture.TableConfig) (stored *checkpoint.Checkpoint, known bool, err error) {
	if s.UnmadeCacheFile() != "" {
		return nil, false, nil
	}
	checkpoints, err := s.openCheckpoints(ctx, startOnCopies)
	if err != nil {
		return nil, false, err
	}
	defer checkpoints.Close()
	stored, err = checkpoints.Store(table).Load(ctx)
	return stored, err == nil && !checkpoints.Forgets, err
}
