// Package control pauses, resumes and re-sends the tables of a pipeline from outside the process that runs it.
//
// A request is stored in the checkpoint cache, where the table's reader finds it, now or at its next start. When a running
// reader has that cache to itself, as with bolt, the request is handed to it over HTTP, and it does the storing.
package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
	"github.com/snconnect/snconnect/internal/status"
)

// Route is the way that a request took.
type Route int

// The routes.
const (
	// SharedCache is one that processes share. Whichever reads the table finds the request within seconds, or at its start.
	SharedCache Route = iota
	// IdleCache is a file that no reader has open, so the request waits for the next start.
	IdleCache
	// Process is the running reader.
	Process
)

// Table takes requests for one table. It is not safe for concurrent use.
type Table struct {
	Config *capture.TableConfig
	// Route is that of the latest call.
	Route Route

	file   *pipeline.File
	source *pipeline.Source
	traits cachetraits.Traits
	log    pipeline.Log
	// shared stays open once it has been. A file does not, or no reader could start.
	shared *pipeline.Checkpoints
	// process is the reader that took the latest call, if one did.
	process *processDesk
}

// Find returns the table with an alias. It needs no network. Warnings go to log.
func Find(file *pipeline.File, alias string, log io.Writer) (*Table, error) {
	sources, err := file.Sources()
	if err != nil {
		return nil, err
	}
	if err := pipeline.CheckAliases(sources, []string{alias}); err != nil {
		return nil, err
	}
	sources = slices.DeleteFunc(sources, func(s *pipeline.Source) bool { return tableOf(s, alias) == nil })
	if len(sources) > 1 {
		return nil, fmt.Errorf("both %v and %v have a table %s; give one of them another alias, or use the console", sources[0], sources[1], alias)
	}
	return Of(file, sources[0], alias, log)
}

// Of is Find for a table of a known input.
func Of(file *pipeline.File, source *pipeline.Source, alias string, log io.Writer) (*Table, error) {
	if err := pipeline.CheckAliases([]*pipeline.Source{source}, []string{alias}); err != nil {
		return nil, err
	}
	cache, err := source.CacheComponent()
	if err != nil {
		return nil, err
	}
	t := &Table{Config: tableOf(source, alias), file: file, source: source, traits: cachetraits.OfKind(cache.Name), log: pipeline.Log{To: log}}
	if t.traits.Reach == cachetraits.OneProcess && !source.Shard.Reads(t.Config) {
		return nil, fmt.Errorf("shard %d does not read %s, and its %s cache is its own; run this with the shard.index of the one that does",
			source.Shard.Index, alias, cache.Name)
	}
	return t, nil
}

func tableOf(source *pipeline.Source, alias string) *capture.TableConfig {
	tables := source.Reader.Tables
	if at := slices.IndexFunc(tables, func(table capture.TableConfig) bool { return table.Alias == alias }); at >= 0 {
		return &tables[at]
	}
	return nil
}

// Close lets go of the cache.
func (t *Table) Close() {
	if t.shared != nil {
		t.shared.Close()
	}
}

// Pause stops all reading of the table until Resume.
func (t *Table) Pause(ctx context.Context) error {
	return t.at(ctx, func(d desk) error { return d.pause(ctx) })
}

// Resume carries on from the table's checkpoint.
func (t *Table) Resume(ctx context.Context) error {
	return t.at(ctx, func(d desk) error { return d.resume(ctx) })
}

// Check returns the error with which Resend would refuse an ask. It needs no network.
func (t *Table) Check(ask capture.Ask) error {
	_, err := split(ask, t.Config)
	return err
}

// Resend asks for rows to be sent again, and returns the ids of the requests: one, unless the ask names more ids than one
// holds. It takes up to MaxIDs.
func (t *Table) Resend(ctx context.Context, ask capture.Ask) (requests []string, err error) {
	asks, err := split(ask, t.Config)
	if err != nil {
		return nil, err
	}
	err = t.at(ctx, func(d desk) error {
		requests, err = d.resend(ctx, asks)
		return err
	})
	return requests, err
}

// Cancel ends the resend with an id, or all of the table's if that is empty.
func (t *Table) Cancel(ctx context.Context, id string) error {
	return t.at(ctx, func(d desk) error { return d.cancel(ctx, id) })
}

// Standing says whether the table is paused, and what has become of its latest resends.
func (t *Table) Standing(ctx context.Context) (standing checkpoint.Standing, err error) {
	err = t.at(ctx, func(d desk) error {
		standing, err = d.standing(ctx)
		return err
	})
	return standing, err
}

// at makes a call at whichever desk takes the table's requests now.
func (t *Table) at(ctx context.Context, call func(desk) error) (err error) {
	if t.traits.Reach != cachetraits.OneProcess {
		if t.shared == nil {
			if t.shared, err = t.source.OpenCheckpoints(ctx); err != nil {
				return err
			}
		}
		t.Route = SharedCache
		return call(t.deskIn(t.shared))
	}
	// A file that is not here may belong to a reader that was started in another directory.
	if t.process != nil || t.traits.Forgets || t.source.UnmadeCacheFile() != "" {
		if err := t.atProcess(ctx, call); !errors.Is(err, ErrNoProcess) {
			return err
		} else if t.traits.Forgets {
			return fmt.Errorf("a %s cache keeps nothing outside the running process, and %w", t.traits.Kind, err)
		}
	}
	if path := t.source.UnmadeCacheFile(); path != "" {
		t.log.Warnf("The checkpoint file %s did not exist, and is made now; the reader must run from the same directory, as a user who can write it.", path)
	}
	checkpoints, err := t.source.OpenCheckpoints(ctx)
	if errors.Is(err, pipeline.ErrReaderRunning) {
		if err = t.atProcess(ctx, call); errors.Is(err, ErrNoProcess) {
			return fmt.Errorf("another process holds the file of the cache %s, but %w. Give this command the same file and variables "+
				"as that process, or stop it and try again", t.source.CacheLabel, err)
		}
		return err
	}
	if err != nil {
		return err
	}
	defer checkpoints.Close()
	t.Route = IdleCache
	return call(t.deskIn(checkpoints))
}

func (t *Table) deskIn(checkpoints *pipeline.Checkpoints) desk {
	reader := &t.source.Reader
	return cacheDesk{
		inbox: &checkpoint.Inbox{Cache: checkpoints.Cache, Key: reader.InboxKey(), Warnf: t.log.Warnf}, key: reader.CheckpointKeyOf(t.Config),
	}
}

func (t *Table) atProcess(ctx context.Context, call func(desk) error) (err error) {
	if t.process == nil {
		if t.process, err = t.findProcess(ctx); err != nil {
			return err
		}
	}
	t.Route = Process
	if err = call(t.process); errors.Is(err, ErrNoProcess) {
		t.process = nil
	}
	return err
}

// findProcess makes sure that what listens at the address reads this table, since pipelines often share the default one.
func (t *Table) findProcess(ctx context.Context) (*processDesk, error) {
	client, err := NewClient(t.file)
	if err != nil {
		return nil, err
	}
	report, err := client.Status(ctx)
	if err != nil {
		return nil, err
	}
	tables := slices.DeleteFunc(report.Tables, func(table status.Table) bool {
		return table.Alias != t.Config.Alias || table.Name != t.Config.Name || table.Instance != t.source.Reader.Client.Host()
	})
	if len(tables) > 1 {
		labelled := slices.DeleteFunc(tables, func(table status.Table) bool { return table.Input != t.source.Label })
		if tables = labelled; len(tables) != 1 {
			return nil, fmt.Errorf("the process has several tables %s; give their inputs labels, or use its console at %s", t.Config.Alias, client.URL())
		}
	}
	if len(tables) == 0 {
		return nil, client.noProcess("the one that answers there does not read " + t.Config.Alias)
	}
	return &processDesk{client: client, table: tableName{Stream: tables[0].Stream, Input: tables[0].Input, Alias: t.Config.Alias}}, nil
}
