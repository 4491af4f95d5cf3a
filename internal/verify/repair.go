package verify

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/snconnect/snconnect/internal/control"
)

// PlannedRepair is what a repair would send for one table.
type PlannedRepair struct {
	Alias         string
	Rows, Deletes int
	// ByReader says that the table's running reader will do the sending.
	ByReader bool
}

// A row that could not be compared is sent too, since that usually makes it comparable.
func isMendable(d difference) bool { return d.topic != nil && d.finding >= unknown }

// repairer has what differs sent again: by a resender where the table has a reader, and by a rewriter where it has none.
type repairer struct {
	options   *Options
	topics    *topicSet
	remarks   *remarks
	scanner   *scanner
	rechecker *rechecker
	readers   *readers
	// sent is nil until a repair has been agreed to.
	sent *RepairReport
	// unfinished are the aliases of the tables that could not be repaired.
	unfinished []string
	// ignored says that a resend was not taken, so that no more time goes on tables whose reader has not been seen.
	ignored bool
}

func (r *repairer) repair(ctx context.Context, tables []*comparedTable, report func() *Report) error {
	tables, err := r.choose(ctx, tables)
	if err != nil || len(tables) == 0 {
		return err
	}
	found := report()
	if !r.options.Repair(found, r.plan(tables)) {
		r.remarks.note("Nothing was repaired.")
		return nil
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

// choose returns the tables that need a repair and can have one.
func (r *repairer) choose(ctx context.Context, tables []*comparedTable) (chosen []*comparedTable, err error) {
	tables = slices.DeleteFunc(slices.Clone(tables), func(t *comparedTable) bool { return !slices.ContainsFunc(t.differences, isMendable) })
	if len(tables) == 0 {
		return nil, nil
	}
	if err := r.readers.lookClosely(ctx, tables); err != nil {
		return nil, err
	}
	for _, t := range tables {
		obstacle, err := r.readers.obstacle(ctx, t)
		if err != nil {
			return nil, err
		}
		if obstacle != "" {
			r.leave(t, obstacle)
			continue
		}
		if blindSpot := r.readers.guards[t.source].blindSpot(); blindSpot != "" && !r.readers.isRunning(t) {
			r.remarks.note("%s", blindSpot)
		}
		chosen = append(chosen, t)
	}
	return chosen, nil
}

func (r *repairer) leave(t *comparedTable, why string) {
	r.unfinished = appendNew(r.unfinished, t.Table.Alias)
	r.remarks.note("%s was not repaired: %s.", t.Table.Alias, why)
}

func (r *repairer) plan(tables []*comparedTable) (plan []PlannedRepair) {
	for _, t := range tables {
		planned := PlannedRepair{Alias: t.Table.Alias, ByReader: r.readers.isRunning(t)}
		for _, d := range t.differences {
			if d.finding == ghost {
				planned.Deletes++
			} else if isMendable(d) {
				planned.Rows++
			}
		}
		plan = append(plan, planned)
	}
	return plan
}

func (r *repairer) repairTable(ctx context.Context, t *comparedTable) error {
	deletesBefore := r.sent.DeletesSent
	defer func() { t.deletesSent = r.sent.DeletesSent - deletesBefore }()
	if !r.readers.isRunning(t) {
		writer := rewriter{options: r.options, names: r.topics.names, scanner: r.scanner, guard: r.readers.guards[t.source], sent: r.sent}
		if err := writer.rewrite(ctx, t); err != nil {
			return err
		}
		return r.confirm(ctx, t, false)
	}
	switch err := r.handOver(ctx, t); {
	case errors.Is(err, errNotTaken), errors.Is(err, control.ErrNotMoving), errors.Is(err, control.ErrDropped),
		errors.Is(err, control.ErrCancelled):
		r.ignored = r.ignored || errors.Is(err, errNotTaken)
		r.leave(t, err.Error())
		if r.topics.dump != nil {
			return nil
		}
	case err != nil:
		return err
	}
	return r.confirm(ctx, t, true) // Even of one that was left, some may have arrived.
}

func (r *repairer) handOver(ctx context.Context, t *comparedTable) error {
	if r.ignored && !r.readers.isSeen(t) {
		return errNotTaken
	}
	table, err := control.Of(r.readers.file, t.source, t.Table.Alias, r.options.Log)
	if err != nil {
		return err
	}
	defer table.Close()
	resender := resender{alias: t.Table.Alias, table: table, progress: r.options.Progress, sent: r.sent}
	return resender.resend(ctx, asksFor(t, r.topics.names))
}

// confirm reads the topics again, since an output also acknowledges what it passed to a fallback.
func (r *repairer) confirm(ctx context.Context, t *comparedTable, byReader bool) error {
	if r.topics.dump != nil {
		t.differences = slices.DeleteFunc(t.differences, isMendable)
		return nil
	}
	if err := r.topics.catchUp(ctx); err != nil {
		return err
	}
	dropResolved(t)
	if byReader {
		// A reader sends no delete for a row that has come back.
		for part := range slices.Chunk(t.differences, lookupRows) {
			if _, err := freshRemovals(ctx, t, r.topics.names, part); err != nil {
				return err
			}
		}
	}
	return r.rechecker.lookAgain(ctx, t)
}
