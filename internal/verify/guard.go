package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
	"github.com/snconnect/snconnect/internal/status"
)

// readerGuard finds out which tables of one input have a running reader, and keeps a repair from writing beside one.
type readerGuard struct {
	source *pipeline.Source
	traits cachetraits.Traits
	// checkpoints is open for a cache that processes share, and for a file while a repair needs to keep readers out.
	checkpoints *pipeline.Checkpoints
	// held says that another process has the cache's file.
	held bool
	// These are by alias, for a cache that processes share. A table is alive once its checkpoint has moved or its owner has reported.
	watches map[string]*pipeline.Watch
	alive   map[string]bool
	// shown is what the process at http.address says, unless unreachable says why not.
	shown       status.Report
	unreachable error
}

// startGuard begins to watch the tables' checkpoints, if their cache is one that processes share.
func startGuard(ctx context.Context, source *pipeline.Source, tables []*comparedTable) (*readerGuard, error) {
	g := &readerGuard{source: source, watches: map[string]*pipeline.Watch{}, alive: map[string]bool{}}
	cache, err := source.CacheComponent()
	if g.traits = cachetraits.OfKind(cache.Name); err != nil || g.isPrivate() {
		return g, err
	}
	if g.checkpoints, err = source.OpenCheckpoints(ctx); err != nil {
		return g, err
	}
	for i := range source.Reader.Tables {
		table := &source.Reader.Tables[i]
		isCompared := slices.ContainsFunc(tables, func(t *comparedTable) bool { return t.source == source && t.Table.Alias == table.Alias })
		// Under coordination, any table that moves shows a replica that may be given the others.
		if isCompared || source.Coordination != nil {
			if g.watches[table.Alias], err = g.checkpoints.Watch(ctx, []*capture.TableConfig{table}); err != nil {
				return g, err
			}
		}
	}
	return g, nil
}

func (g *readerGuard) isPrivate() bool { return g.traits.Reach == cachetraits.OneProcess }

// look brings what is known up to date. If no reader holds the cache's file, the guard then does, until release.
func (g *readerGuard) look(ctx context.Context, ask func(context.Context) (status.Report, error)) (err error) {
	g.shown, g.unreachable = ask(ctx)
	if g.isPrivate() && !g.traits.Forgets && g.source.UnmadeCacheFile() == "" {
		g.checkpoints, err = g.source.OpenCheckpoints(ctx)
		if g.held = errors.Is(err, pipeline.ErrReaderRunning); g.held {
			return nil
		}
		return err
	}
	for alias, watch := range g.watches {
		if g.isRunning(alias) {
			continue
		}
		if err := watch.Wait(ctx); errors.Is(err, pipeline.ErrReaderRunning) {
			g.alive[alias] = true
		} else if err != nil {
			return err
		}
	}
	return nil
}

// release lets a reader start on the cache's file.
func (g *readerGuard) release() {
	if g.isPrivate() {
		g.close()
	}
}

// shownAs returns a table that the process at http.address is reading itself.
func (g *readerGuard) shownAs(alias string) (status.Table, bool) {
	for i := range g.source.Reader.Tables {
		if table := &g.source.Reader.Tables[i]; table.Alias == alias {
			key := g.source.Reader.CheckpointKeyOf(table)
			at := slices.IndexFunc(g.shown.Tables, func(shown status.Table) bool {
				return shown.Checkpoint == key && shown.Owner == g.shown.Process && shown.Phase != string(health.Standby)
			})
			if at >= 0 {
				return g.shown.Tables[at], true
			}
		}
	}
	return status.Table{}, false
}

func (g *readerGuard) isRunning(alias string) bool {
	_, isShown := g.shownAs(alias)
	hasReplicas := g.source.Coordination != nil && len(g.alive) > 0
	return isShown || g.held || g.alive[alias] || hasReplicas
}

// checkReachable refuses a reader that holds the cache's file, but that nothing can be handed to.
func (g *readerGuard) checkReachable() error {
	if !g.held || g.unreachable == nil {
		return nil
	}
	return UsageError{fmt.Errorf("%w: it holds the file of the cache %s, and the repair cannot be handed to it: %w. "+
		"Give this command the same file and variables as that process, or stop it", pipeline.ErrReaderRunning, g.source.CacheLabel, g.unreachable)}
}

// blindSpot says why a reader could be running unnoticed, or is "".
func (g *readerGuard) blindSpot() string {
	if path := g.source.UnmadeCacheFile(); path != "" {
		return fmt.Sprintf("The checkpoint file %s does not exist, so a reader that runs from another directory or host cannot be noticed; "+
			"none must be running during a repair.", path)
	}
	if g.traits.Forgets {
		return fmt.Sprintf("A %s cache cannot show whether a reader is running; none must be during a repair.", g.traits.Kind)
	}
	return ""
}

// findOwners is the last question before tables are taken to have no reader. Its answer can take a while, so they all wait at once.
func (g *readerGuard) findOwners(ctx context.Context, tables []*comparedTable) error {
	owners := make([]*status.Table, len(tables))
	group, ctx := errgroup.WithContext(ctx)
	for i, t := range tables {
		if t.source == g.source && !g.isPrivate() && !g.isRunning(t.Table.Alias) {
			group.Go(func() (err error) {
				owners[i], err = livingOwner(ctx, g.checkpoints, g.source.Reader.CheckpointKeyOf(t.Table))
				return err
			})
		}
	}
	err := group.Wait()
	for i, owner := range owners {
		if owner != nil {
			g.alive[tables[i].Table.Alias] = true
		}
	}
	return err
}

// isParked goes by the last report of a table that is known to have a reader.
func (g *readerGuard) isParked(ctx context.Context, t *comparedTable) (bool, error) {
	shown, isShown := g.shownAs(t.Table.Alias)
	if isShown || g.isPrivate() || !g.isRunning(t.Table.Alias) {
		return shown.Phase == string(health.Parked), nil
	}
	entry, err := readEntry(ctx, g.checkpoints, g.source.Reader.CheckpointKeyOf(t.Table))
	return entry != nil && entry.Table.Phase == string(health.Parked), err
}

func (g *readerGuard) confirmNoReader(ctx context.Context, t *comparedTable) error {
	watch := g.watches[t.Table.Alias]
	if watch == nil {
		return nil
	}
	err := watch.Wait(ctx)
	if errors.Is(err, pipeline.ErrReaderRunning) {
		return UsageError{fmt.Errorf("%w. It has only just started; run this again, and it is handed the rest", err)}
	}
	return err
}

// takeOver stops a reader that was too quiet to be noticed. One that stopped in order needs no stopping: it moves the
// checkpoint before it sends anything.
func (g *readerGuard) takeOver(ctx context.Context, t *comparedTable) error {
	watch := g.watches[t.Table.Alias]
	if err := g.confirmNoReader(ctx, t); err != nil || watch == nil || !watch.IsNeeded() {
		return err
	}
	return watch.TakeOver(ctx)
}

func (g *readerGuard) close() {
	if g.checkpoints != nil {
		g.checkpoints.Close()
		g.checkpoints = nil
	}
}
