package capture

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/capture/snapshot"
	"github.com/snconnect/snconnect/internal/capture/tail"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// run reads one table from its stored checkpoint until a failure or a stop.
type run struct {
	common common
	table  *TableConfig
	events *emit.Table
	access access
	saver  *saver
	outbox *emit.Outbox
	// mayRead waits until this process is known to be the table's reader.
	mayRead func(context.Context) error
	quiet   *quietTimes
	asked   tableInbox

	// emitter is nil until the checkpoint has been taken.
	emitter *emit.Emitter
}

// read returns nil once the table has caught up and everything is acknowledged, which only StopWhenCaughtUp allows.
func (r *run) read(ctx context.Context) error {
	ctx, endCadence := r.common.cadences[r.table.Alias].begin(ctx)
	defer endCadence()
	probed, err := r.prove(ctx)
	if err != nil {
		return err
	}
	if r.table.Deletes != DeletesOff {
		leave, err := r.common.audit.Join(ctx)
		defer leave()
		if err != nil {
			return err
		}
	}
	// Only a table that has been shown to be readable takes the checkpoint from another reader.
	poller, err := r.open(ctx, probed)
	if err != nil {
		return err
	}
	// An export must not end before it has heard of the resends that are waiting.
	if err := poller.snapshots.resends.catchUp(ctx); err != nil {
		return err
	}
	working, stop := context.WithCancelCause(ctx)
	var beside sync.WaitGroup
	beside.Go(func() { stop(r.saver.follow(working, r.outbox)) })
	leaveInbox := poller.snapshots.resends.followOnceAsked(working, &beside)
	if err = poller.run(working); err == nil {
		err = r.outbox.Drain(working)
	}
	leaveInbox()
	stop(nil)
	beside.Wait()
	if cause := context.Cause(working); errors.Is(cause, checkpoint.ErrReplaced) {
		return cause
	}
	if err != nil {
		return err
	}
	// An export that exits 0 promises that a second run will carry on from here.
	ctx, cancel := context.WithTimeout(ctx, checkpoint.CacheTimeout)
	defer cancel()
	return r.saver.save(ctx, *r.outbox.Acknowledged())
}

// open takes the checkpoint and puts the parts together.
func (r *run) open(ctx context.Context, probed scan.Probed) (*poller, error) {
	from, stored, err := r.takeCheckpoint(ctx)
	if err != nil {
		return nil, err
	}
	hierarchy, members, err := r.openHierarchy(ctx, probed, from, stored == nil)
	if err != nil {
		return nil, err
	}
	from.Sample = probed.Sample()
	conf, monitor := r.common.conf, r.access.monitor
	r.emitter = emit.New(emit.Config{
		Table: r.events, Shaper: r.access.shaper, Outbox: r.outbox, Monitor: monitor, Now: r.access.source.Now,
		Window: r.common.instance.Window, MaxRemembered: conf.MaxRemembered, Deletes: r.table.Deletes != DeletesOff,
		NoTail: r.table.FullRefresh > 0, Members: members,
	}, from)
	copying := snapshot.Config{
		Source: r.access.source, Emitter: r.emitter, Outbox: r.outbox, Monitor: monitor,
		DeletesGone: r.table.Deletes != DeletesOff, DeletesExits: r.table.DeleteOnFilterExit,
	}
	p := &poller{
		table: r.table, export: conf.StopWhenCaughtUp, access: r.access, audit: r.common.audit, quiet: r.quiet,
		snapshots: newSnapshots(copying, r.table.Priority == servicenow.RankHigh, from, r.asked, r.saver),
		probed:    probed, probedAt: r.access.source.Now(), refreshedAt: from.Rows.Position.Stamp,
		cadence: r.common.cadences[r.table.Alias],
	}
	if from.Backfill != nil {
		p.refreshedAt, p.refreshed = from.Backfill.Cut, true
	}
	monitor.Enter(p.snapshots.phase(), nil)
	if r.table.FullRefresh > 0 {
		r.emitter.Begin()
		return p, nil
	}

	following := tail.Config{
		Source: r.access.source, Emitter: r.emitter, Table: r.events, Monitor: monitor, PollInterval: r.table.PollInterval,
		Exits: r.table.followsExits(), Hierarchy: hierarchy, Members: members, MaxRemembered: conf.MaxRemembered,
	}
	p.rows = tail.NewRows(following, from)
	if len(from.Rows.Digests) > 0 && probed.Proof == scan.StampsProven {
		var nothingNew bool
		if nothingNew, err = p.rows.Recognise(ctx, from.Rows); nothingNew && !p.export {
			p.pollDue = time.Now().Add(r.table.PollInterval) // That has done the first poll's work.
		}
	}
	if r.table.Deletes != DeletesOff {
		p.deletes = tail.NewDeletes(following, r.common.audit, from, stored != nil && stored.Deletes != nil)
		if err == nil {
			err = p.deletes.Recognise(ctx, *from.Deletes)
		}
	}
	if err != nil {
		return nil, err
	}
	// What was not recognised must leave the stored digests before anything is sent. Otherwise a crash could leave them
	// vouching for a version that an older one, read from a lagging replica, has since overwritten.
	return p, r.saver.save(ctx, r.emitter.Begin())
}

// openHierarchy returns nils unless rows can be reclassified out of the table, and that calls for a delete.
func (r *run) openHierarchy(ctx context.Context, probed scan.Probed, from checkpoint.Checkpoint, first bool) (*tail.Hierarchy, *emit.Members, error) {
	if !r.table.followsReclassification() || r.table.FullRefresh > 0 {
		return nil, nil, nil
	}
	r.access.monitor.SetDeparturesProblem(nil)
	hierarchy, err := tail.NewHierarchy(ctx, r.access.source, r.access.monitor)
	if hierarchy == nil {
		return nil, nil, err
	}
	hierarchy.StopWaiting()
	members := emit.NewMembers(from.Departures)
	if first && from.Backfill != nil && from.Backfill.From == servicenow.Beginning {
		members.Listed(r.access.source.Now()) // Every row is about to be sent.
	}
	return hierarchy, members, hierarchy.Probe(ctx, probed.Row.ID)
}

func (r *run) prove(ctx context.Context) (scan.Probed, error) {
	probed, err := r.access.probeFrom(ctx, r.saver.sample(ctx))
	if err == nil {
		err = r.access.prepareShaper(ctx)
	}
	if err == nil && r.table.Deletes != DeletesOff {
		err = r.common.audit.CheckClass(ctx, r.access.audit, r.access.source)
	}
	return probed, err
}

// takeCheckpoint returns where to start. Saving that at once stops any other reader, and proves the cache writable.
func (r *run) takeCheckpoint(ctx context.Context) (from checkpoint.Checkpoint, stored *checkpoint.Checkpoint, err error) {
	if err := r.mayRead(ctx); err != nil {
		return from, nil, err
	}
	stored, err = r.saver.load(ctx)
	if err == nil {
		err = r.saver.retry(ctx, func() error { return r.asked.watcher.lookUnlessAnswered(ctx) })
	}
	if err == nil && r.asked.isPaused() {
		err = errPaused
	}
	if err != nil {
		return from, nil, err
	}
	from = r.common.conf.NewCheckpoint(r.table, r.table.Start, r.access.source.Now())
	if stored == nil {
		r.access.monitor.Reportf(health.Info, "no checkpoint at %s, so this is a first run", r.common.conf.CheckpointKeyOf(r.table))
	} else if from, err = resume(*stored, from, r.table, r.access.monitor); err != nil {
		return from, nil, err
	}
	return from, stored, r.saver.save(ctx, from)
}

// close saves what has been acknowledged by now.
func (r *run) close(ctx context.Context) {
	if r.emitter == nil {
		return
	}
	if final := r.emitter.Final(); final != nil {
		r.saver.saveLast(ctx, *final)
	}
}
