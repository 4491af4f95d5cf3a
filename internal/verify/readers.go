package verify

import (
	"context"
	"fmt"

	"github.com/snconnect/snconnect/internal/control"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/status"
)

// readers has a guard for each of the pipeline's inputs, and chooses the way in which each table is repaired.
type readers struct {
	options *Options
	file    *pipeline.File
	guards  map[*pipeline.Source]*readerGuard
}

// start takes a first look, so that a repair that cannot be made costs no scan. A reader may start during the scan.
func (r *readers) start(ctx context.Context, tables []*comparedTable) (err error) {
	r.guards = map[*pipeline.Source]*readerGuard{}
	for _, t := range tables {
		if r.guards[t.source] == nil {
			if r.guards[t.source], err = startGuard(ctx, t.source, tables); err != nil {
				return err
			}
		}
	}
	err = r.look(ctx)
	for _, guard := range r.guards {
		guard.release()
	}
	return err
}

func (r *readers) look(ctx context.Context) error {
	for _, guard := range r.guards {
		if err := guard.look(ctx, r.askProcess); err != nil {
			return err
		}
		if err := guard.checkReachable(); err != nil {
			return err
		}
	}
	return nil
}

func (r *readers) askProcess(ctx context.Context) (status.Report, error) {
	client, err := control.NewClient(r.file)
	if err != nil {
		return status.Report{}, err
	}
	return client.Status(ctx)
}

// lookClosely comes before a repair of the tables.
func (r *readers) lookClosely(ctx context.Context, tables []*comparedTable) error {
	if err := r.look(ctx); err != nil {
		return err
	}
	for _, guard := range r.guards {
		if err := guard.findOwners(ctx, tables); err != nil {
			return err
		}
	}
	return nil
}

// isSeen reports whether there has been a sign of the table's reader.
func (r *readers) isSeen(t *comparedTable) bool { return r.guards[t.source].isRunning(t.Table.Alias) }

// isRunning reports whether the table's repair is for its reader to send.
func (r *readers) isRunning(t *comparedTable) bool { return r.options.OnlyLive || r.isSeen(t) }

// obstacle says why a table cannot be repaired now, in either way, or is "".
func (r *readers) obstacle(ctx context.Context, t *comparedTable) (string, error) {
	guard, isRunning := r.guards[t.source], r.isRunning(t)
	_, isShown := guard.shownAs(t.Table.Alias)
	isParked, err := guard.isParked(ctx, t)
	if err != nil {
		return "", fmt.Errorf("cannot tell whether %s is parked: %w", t.Table.Alias, err)
	}
	stored, _, err := t.source.PeekCheckpoint(ctx, t.Table)
	hasNone := stored == nil && err == nil // A damaged checkpoint is no obstacle.
	ownsFile, isElsewhere := guard.isPrivate() && guard.checkpoints != nil, guard.isPrivate() && !t.source.Shard.Reads(t.Table)
	switch {
	case isElsewhere && (isRunning || (ownsFile && hasNone)):
		return "another shard reads it, with a cache of its own; run this where that shard runs, with its shard.index", nil
	case isShown && ownsFile:
		return "the process at http.address reads it, but with another file for its cache; run this from that process's directory", nil
	case isRunning && guard.isPrivate() && !isShown:
		return "no process at http.address reads it; give this command the same file and variables as its reader", nil
	case isParked:
		return "it is parked; `snconnect status` says why", nil
	case isRunning && stored != nil && stored.Backfill != nil:
		return "its backfill is still under way; run this again after that", nil
	case !isRunning && (guard.checkpoints == nil || isElsewhere):
		return "", nil // There is no cache here that could hold a pause for it.
	}
	table, err := control.Of(r.file, t.source, t.Table.Alias, r.options.Log)
	if err != nil {
		return "", err
	}
	defer table.Close()
	standing, err := table.Standing(ctx)
	if err != nil {
		return "", fmt.Errorf("cannot tell whether %s is paused: %w", t.Table.Alias, err)
	}
	if standing.Paused {
		return "it is paused; run this again after `snconnect resume`", nil
	}
	return "", nil
}

func (r *readers) close() {
	for _, guard := range r.guards {
		guard.close()
	}
}
