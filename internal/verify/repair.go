package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/tableinput"
)

// PlannedRepair is what a repair would send for one table.
type PlannedRepair struct {
	Alias         string
	Rows, Deletes int
}

func refuseIfRunning(err error) error {
	if errors.Is(err, pipeline.ErrReaderRunning) {
		return UsageError{fmt.Errorf("%w. Stop it before --repair, or a repaired row could overwrite a newer one", err)}
	}
	return err
}

// watchForReaders opens the checkpoint caches, which stay open so that no reader can start on a bolt file meanwhile.
func (v *verifier) watchForReaders(ctx context.Context) error {
	bySource := map[*pipeline.Source][]*capture.TableConfig{}
	for _, t := range v.selected() {
		bySource[t.source] = append(bySource[t.source], t.Table)
	}
	for source, tables := range bySource {
		// A file made here would show nothing, and the reader's user might not be able to write it.
		if path := source.UnmadeCacheFile(); path != "" {
			remark(&v.notes, "The checkpoint file %s does not exist, so a reader that runs from another directory or host cannot be noticed; "+
				"none must be running during a repair.", path)
			continue
		}
		checkpoints, err := source.OpenCheckpoints(ctx)
		if err != nil {
			return refuseIfRunning(err)
		}
		v.closers = append(v.closers, checkpoints.Close)
		if checkpoints.Forgets {
			remark(&v.notes, "A %s cache cannot show whether a reader is running; none must be during a repair.", checkpoints.Kind)
		}
		watch, err := checkpoints.Watch(ctx, tables)
		if err != nil {
			return err
		}
		v.watches = append(v.watches, watch)
	}
	return v.confirmNoReader(ctx)
}

func (v *verifier) confirmNoReader(ctx context.Context) error {
	for _, watch := range v.watches {
		if err := watch.Wait(ctx); err != nil {
			return refuseIfRunning(err)
		}
	}
	return nil
}

// A row that could not be compared is sent too, since that usually makes it comparable.
func isMendable(d difference) bool { return d.topic != nil && d.finding >= unknown }

func (v *verifier) repairAll(ctx context.Context) error {
	found := v.report(nil)
	tables := slices.DeleteFunc(v.selected(), func(t *table) bool { return !slices.ContainsFunc(t.differences, isMendable) })
	if len(tables) == 0 {
		return nil
	}
	var plan []PlannedRepair
	for _, t := range tables {
		planned := PlannedRepair{Alias: t.Table.Alias}
		for _, d := range t.differences {
			if d.finding == ghost {
				planned.Deletes++
			} else if isMendable(d) {
				planned.Rows++
			}
		}
		plan = append(plan, planned)
	}
	if !v.Repair(found, plan) {
		remark(&v.notes, "Nothing was repaired.")
		return nil
	}
	if err := v.confirmNoReader(ctx); err != nil {
		return err
	}
	for _, watch := range v.watches {
		if err := watch.TakeOver(ctx); err != nil {
			return err
		}
	}
	v.repaired = &RepairReport{Found: found.Tables}
	for _, t := range tables {
		if err := v.repairTable(ctx, t); err != nil {
			return fmt.Errorf("the repair of %s stopped: %w", t.Table.Alias, err)
		}
	}
	if v.dumped != nil {
		remark(&v.notes, "The output acknowledged the repair, but a dump cannot show it; take a new one and verify again.")
	}
	return nil
}

func (v *verifier) repairTable(ctx context.Context, t *table) error {
	route, err := t.source.Route(v.Log)
	if err != nil {
		return err
	}
	defer route.Close()
	bar := v.Progress.Start("Repairing "+t.Table.Alias, func() int { return len(t.differences) })
	defer bar.Finish()
	messages := tableinput.NewMessages(t.host())
	for part := range slices.Chunk(t.differences, lookupRows) {
		if err := v.confirmNoReader(ctx); err != nil {
			return err
		}
		rows, err := v.freshRows(ctx, t, part)
		if err != nil {
			return err
		}
		if err := route.Write(ctx, messages.Of(rows)); err != nil {
			return err
		}
		v.repaired.RowsSent += len(rows.Events)
		removals, err := v.freshRemovals(ctx, t, part)
		if err != nil {
			return err
		}
		if err := route.Write(ctx, messages.Of(removals)); err != nil {
			return err
		}
		v.repaired.DeletesSent += len(removals.Events)
		t.deletesSent += len(removals.Events)
		bar.Add(len(part))
	}
	return v.confirmRepair(ctx, t)
}

// freshRows fetches the rows to send, and makes the differences expect them as they are now.
func (v *verifier) freshRows(ctx context.Context, t *table, part []difference) (*capture.Batch, error) {
	var ids []string
	for _, d := range part {
		if isMendable(d) && d.finding != ghost {
			ids = append(ids, v.names.text(d.id))
		}
	}
	batch, err := t.Lookup(ctx, capture.Rows{Whole: true}, ids)
	if err != nil {
		return nil, err
	}
	// Of a view's rows that share an id, the newest has to come last.
	slices.SortStableFunc(batch.Events, func(a, b capture.Event) int { return int(a.Stamp - b.Stamp) })
	now := map[rowID][]expectation{}
	err = v.expect(ctx, t, batch, true, func(r row, expected []expectation) { now[r.id] = expected })
	for i := range part {
		d := &part[i]
		if !isMendable(*d) || d.finding == ghost {
			continue
		}
		if at := slices.IndexFunc(now[d.id], func(want expectation) bool { return want.topic == d.topic }); at >= 0 {
			now[d.id][at].finding = d.finding
			*d = now[d.id][at]
		} else if canQuery(v.names.text(d.id)) {
			d.finding = changing
		}
	}
	return batch, err
}

// freshRemovals looks each ghost up once more, in case it has been restored.
func (v *verifier) freshRemovals(ctx context.Context, t *table, part []difference) (*capture.Batch, error) {
	where, err := v.locate(ctx, t, slices.DeleteFunc(slices.Clone(part), func(d difference) bool { return d.finding != ghost }))
	if err != nil {
		return nil, err
	}
	batch, sent := &capture.Batch{Table: t.Table}, map[rowID]bool{}
	for i := range part {
		d := &part[i]
		_, isBack := where.matching[d.id]
		switch {
		case d.finding != ghost || sent[d.id]:
		case isBack || where.unseen[d.id]:
			d.finding = changing
		default:
			sent[d.id] = true
			batch.Events = append(batch.Events, t.Removal(v.names.text(d.id), max(t.Now(), d.stamp)))
		}
	}
	return batch, nil
}

// confirmRepair reads the topics again, since an output also acknowledges what it passed to a fallback.
func (v *verifier) confirmRepair(ctx context.Context, t *table) error {
	if v.dumped != nil {
		t.differences = slices.DeleteFunc(t.differences, isMendable)
		return nil
	}
	if err := v.catchUpAll(ctx); err != nil {
		return err
	}
	v.dropResolved(t)
	return v.lookAgain(ctx, t)
}
