package verify

import (
	"context"
	"errors"
	"fmt"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/pipeline"
)

// readerGuard keeps a repair and a reader from writing at the same time.
type readerGuard struct {
	opened  []*pipeline.Checkpoints
	watches []*pipeline.Watch
}

func refuseIfRunning(err error) error {
	if errors.Is(err, pipeline.ErrReaderRunning) {
		return UsageError{fmt.Errorf("%w. Stop it before --repair, or a repaired row could overwrite a newer one", err)}
	}
	return err
}

// start opens the checkpoint caches, which stay open so that no reader can start on a bolt file meanwhile.
func (g *readerGuard) start(ctx context.Context, tables []*comparedTable, remarks *remarks) error {
	bySource := map[*pipeline.Source][]*capture.TableConfig{}
	for _, t := range tables {
		bySource[t.source] = append(bySource[t.source], t.Table)
	}
	for source, tables := range bySource {
		// A file made here would show nothing, and the reader's user might not be able to write it.
		if path := source.UnmadeCacheFile(); path != "" {
			remarks.note("The checkpoint file %s does not exist, so a reader that runs from another directory or host cannot be noticed; "+
				"none must be running during a repair.", path)
			continue
		}
		checkpoints, err := source.OpenCheckpoints(ctx)
		if err != nil {
			return refuseIfRunning(err)
		}
		g.opened = append(g.opened, checkpoints)
		if checkpoints.Forgets {
			remarks.note("A %s cache cannot show whether a reader is running; none must be during a repair.", checkpoints.Kind)
		}
		watch, err := checkpoints.Watch(ctx, tables)
		if err != nil {
			return err
		}
		g.watches = append(g.watches, watch)
	}
	return g.confirmNoReader(ctx)
}

func (g *readerGuard) confirmNoReader(ctx context.Context) error {
	for _, watch := range g.watches {
		if err := watch.Wait(ctx); err != nil {
			return refuseIfRunning(err)
		}
	}
	return nil
}

// takeOver stops a reader that was too quiet to be noticed.
func (g *readerGuard) takeOver(ctx context.Context) error {
	if err := g.confirmNoReader(ctx); err != nil {
		return err
	}
	for _, watch := range g.watches {
		if err := watch.TakeOver(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (g *readerGuard) close() {
	for _, checkpoints := range g.opened {
		checkpoints.Close()
	}
}
