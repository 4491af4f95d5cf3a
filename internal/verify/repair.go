package verify

import (
	"context"
	"fmt"
	"slices"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/plugin/tableinput"
)

// PlannedRepair is what a repair would send for one table.
type PlannedRepair struct {
	Alias         string
	Rows, Deletes int
}

// A row that could not be compared is sent too, since that usually makes it comparable.
func isMendable(d difference) bool { return d.topic != nil && d.finding >= unknown }

// repairer sends what differs again, through the pipeline's own processors and output.
type repairer struct {
	options   *Options
	topics    *topicSet
	remarks   *remarks
	scanner   *scanner
	rechecker *rechecker
	guard     *readerGuard
	// sent is nil until a repair has been agreed to.
	sent *RepairReport
}

func (r *repairer) repair(ctx context.Context, tables []*comparedTable, found *Report) error {
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *comparedTable) bool { return !slices.ContainsFunc(t.differences, isMendable) })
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
	if !r.options.Repair(found, plan) {
		r.remarks.note("Nothing was repaired.")
		return nil
	}
	if err := r.guard.takeOver(ctx); err != nil {
		return err
	}
	r.sent = &RepairReport{Found: found.Tables}
	for _, t := range tables {
		if err := r.repairTable(ctx, t); err != nil {
			return fmt.Errorf("the repair of %s stopped: %w", t.Table.Alias, err)
		}
	}
	if r.topics.dump != nil {
		r.remarks.note("The output acknowledged the repair, but a dump cannot show it; take a new one and verify again.")
	}
	return nil
}

func (r *repairer) repairTable(ctx context.Context, t *comparedTable) error {
	route, err := t.source.Route(r.options.Log)
	if err != nil {
		return err
	}
	defer route.Close()
	bar := r.options.Progress.Start("Repairing "+t.Table.Alias, func() int { return len(t.differences) })
	defer bar.Finish()
	messages := tableinput.NewMessages(t.host())
	for part := range slices.Chunk(t.differences, lookupRows) {
		if err := r.guard.confirmNoReader(ctx); err != nil {
			return err
		}
		rows, err := r.freshRows(ctx, t, part)
		if err != nil {
			return err
		}
		if err := route.Write(ctx, messages.Of(rows)); err != nil {
			return err
		}
		r.sent.RowsSent += len(rows.Events)
		removals, err := r.freshRemovals(ctx, t, part)
		if err != nil {
			return err
		}
		if err := route.Write(ctx, messages.Of(removals)); err != nil {
			return err
		}
		r.sent.DeletesSent += len(removals.Events)
		t.deletesSent += len(removals.Events)
		bar.Add(len(part))
	}
	return r.confirmRepair(ctx, t)
}

// freshRows fetches the rows to send, and makes the differences expect them as they are now.
func (r *repairer) freshRows(ctx context.Context, t *comparedTable, part []difference) (*emit.Batch, error) {
	var ids []string
	for _, d := range part {
		if isMendable(d) && d.finding != ghost {
			ids = append(ids, r.topics.names.text(d.id))
		}
	}
	batch, err := t.Lookup(ctx, capture.Rows{Whole: true}, ids)
	if err != nil {
		return nil, err
	}
	// Of a view's rows that share an id, the newest has to come last.
	slices.SortStableFunc(batch.Events, func(a, b emit.Event) int { return int(a.Stamp - b.Stamp) })
	now := map[rowID][]expectation{}
	err = r.scanner.expect(ctx, t, batch, true, func(read row, expected []expectation) { now[read.id] = expected })
	for i := range part {
		d := &part[i]
		if !isMendable(*d) || d.finding == ghost {
			continue
		}
		if at := slices.IndexFunc(now[d.id], func(want expectation) bool { return want.topic == d.topic }); at >= 0 {
			now[d.id][at].finding = d.finding
			*d = now[d.id][at]
		} else if canQuery(r.topics.names.text(d.id)) {
			d.finding = changing
		}
	}
	return batch, err
}

// freshRemovals looks each ghost up once more, in case it has been restored.
func (r *repairer) freshRemovals(ctx context.Context, t *comparedTable, part []difference) (*emit.Batch, error) {
	ghosts := slices.DeleteFunc(slices.Clone(part), func(d difference) bool { return d.finding != ghost })
	where, err := locate(ctx, t, r.topics.names, idsOf(ghosts))
	if err != nil {
		return nil, err
	}
	// One delete reaches all of a row's topics, unless they are those of different classes.
	batch, sent := t.BatchOf(), map[[2]string]bool{}
	for i := range part {
		d := &part[i]
		_, isBack, _ := where.in(t, *d)
		removal := t.removalFrom(d.topic, r.topics.names.text(d.id), max(t.Now(), d.stamp))
		switch {
		case d.finding != ghost || sent[[2]string{removal.ID, removal.Class}]:
		case isBack || where.unseen[d.id]:
			d.finding = changing
		default:
			sent[[2]string{removal.ID, removal.Class}] = true
			batch.Events = append(batch.Events, removal)
		}
	}
	return batch, nil
}

// confirmRepair reads the topics again, since an output also acknowledges what it passed to a fallback.
func (r *repairer) confirmRepair(ctx context.Context, t *comparedTable) error {
	if r.topics.dump != nil {
		t.differences = slices.DeleteFunc(t.differences, isMendable)
		return nil
	}
	if err := r.topics.catchUp(ctx); err != nil {
		return err
	}
	dropResolved(t)
	return r.rechecker.lookAgain(ctx, t)
}
