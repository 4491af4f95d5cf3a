package gather

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/checkpoints"
	"github.com/snconnect/snconnect/internal/components/boltcache"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/cachetraits"
	"github.com/snconnect/snconnect/internal/plugin/tableinput"
	"github.com/snconnect/snconnect/internal/status"
	"github.com/snconnect/snconnect/internal/status/live"
)

const (
	cacheTimeout = 15 * time.Second
	readsAtOnce  = 64
)

// input describes the tables of one source from its cache.
type input struct {
	source *pipeline.Source
	// open is kept between reports, unless it is a file that a reader would then find locked.
	open *pipeline.Checkpoints
}

func (in *input) close() {
	if in.open != nil {
		in.open.Close()
		in.open = nil
	}
}

// cache is the zero Component if the file lacks it, which opening it then reports.
func (in *input) cache() (pipeline.Component, cachetraits.Traits) {
	c, _ := in.source.CacheComponent()
	return c, cachetraits.OfKind(c.Name)
}

// fileIsIdle reports whether the cache is a file here that no reader has open.
func (in *input) fileIsIdle() bool {
	c, _ := in.cache()
	return c.Name == "bolt" && in.source.UnmadeCacheFile() == "" && boltcache.IsIdle(c.Text("path"))
}

func (in *input) notes() []string {
	switch _, traits := in.cache(); {
	case traits.Forgets:
		return []string{"a " + traits.Kind + " cache keeps no checkpoint outside the running process"}
	case in.source.UnmadeCacheFile() != "":
		return []string{"the checkpoint file " + in.source.UnmadeCacheFile() + " does not exist yet"}
	}
	return nil
}

func (in *input) outlines() []status.Table {
	reader := &in.source.Reader
	tables := make([]status.Table, len(reader.Tables))
	for i := range tables {
		tables[i] = live.Outline(reader, &reader.Tables[i])
		tables[i].Input = tableinput.ShownLabel(cmp.Or(in.source.Label, in.source.Path))
		tables[i].Owner = in.source.Shard.NameOf(&reader.Tables[i])
	}
	return tables
}

// stored describes the tables by their checkpoints or, better, by what their owners have posted.
func (in *input) stored(ctx context.Context) (tables []status.Table, err error) {
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	tables = in.outlines()
	_, traits := in.cache()
	isPrivate := traits.Reach == cachetraits.OneProcess
	if in.open == nil && !traits.Forgets && in.source.UnmadeCacheFile() == "" {
		if in.open, err = in.source.OpenCheckpoints(ctx); err != nil {
			return nil, err
		}
	}
	if isPrivate {
		defer in.close()
	}
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for i := range tables {
		// Another shard's private cache is out of sight.
		if conf := &in.source.Reader.Tables[i]; !isPrivate || in.source.Shard.Reads(conf) {
			reads.Go(func() error { return in.showCheckpoint(ctx, conf, &tables[i]) })
		}
	}
	if err := reads.Wait(); err != nil || in.open == nil {
		return tables, err
	}
	if err := in.showRequests(ctx, tables); err != nil || isPrivate || !in.source.IsShared() {
		return tables, err
	}
	posted := slices.Clone(tables)
	live.Board{Cache: in.open.Cache}.Look(ctx, posted)
	// With nothing running, that each table has no owner is no news.
	if slices.ContainsFunc(posted, func(t status.Table) bool { return !t.ReportedAt.IsZero() }) {
		return posted, nil
	}
	return tables, nil
}

func (in *input) showCheckpoint(ctx context.Context, conf *capture.TableConfig, table *status.Table) (err error) {
	var data []byte
	var found bool
	if in.open != nil {
		if data, found, err = in.open.Stored(ctx, conf); err != nil {
			return err
		}
	}
	state := checkpoints.StateOf(in.source, conf, data, found)
	table.Phase = string(state.Phase)
	if state.Problem != "" {
		table.Problems = append(table.Problems, status.Problem{Part: status.PartCheckpoint, Message: state.Problem})
	}
	if stored, err := checkpoint.Decode(data); err == nil {
		live.ShowProgress(table, &stored)
	}
	if !table.Position.IsZero() {
		table.LagSeconds = float64(*state.LagSeconds)
	}
	return nil
}

// showRequests adds the pauses and the resends that no reader has taken up yet.
func (in *input) showRequests(ctx context.Context, tables []status.Table) error {
	inbox := checkpoint.Inbox{Cache: in.open.Cache, Key: in.source.Reader.InboxKey()}
	requests, err := inbox.Read(ctx)
	if checkpoint.IsCacheFailure(err) {
		return err
	}
	for i := range tables {
		table := &tables[i]
		if err != nil {
			table.Problems = append(table.Problems, status.Problem{Part: status.PartCheckpoint, Message: err.Error()})
		}
		asked := requests.Tables[table.Checkpoint]
		if asked.IsPaused() {
			table.Phase = string(health.Paused)
		}
		if len(asked.Resends) == 0 {
			continue
		}
		standing, err := inbox.Standing(ctx, table.Checkpoint)
		if checkpoint.IsCacheFailure(err) {
			return err
		}
		for _, resend := range standing.Resends {
			if resend.Stage == checkpoint.Stored {
				table.Snapshots = append(table.Snapshots, live.WaitingResend(resend))
			}
		}
	}
	return nil
}
