package verify

import (
	"context"
	"slices"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/plugin/tableinput"
)

// rewriter sends the differences of a table that has no reader through the pipeline's own processors and output.
type rewriter struct {
	options *Options
	names   idTexts
	scanner *scanner
	guard   *readerGuard
	sent    *RepairReport
}

func (w *rewriter) rewrite(ctx context.Context, t *comparedTable) error {
	if err := w.guard.takeOver(ctx, t); err != nil {
		return err
	}
	route, err := t.source.Route(w.options.Log)
	if err != nil {
		return err
	}
	defer route.Close()
	bar := w.options.Progress.Start("Repairing "+t.Table.Alias, func() int { return len(t.differences) })
	defer bar.Finish()
	messages := tableinput.NewMessages(t.host())
	write := func(batch *emit.Batch, tally *int) error {
		// After the look-up, which is when a reader is likeliest to have started.
		if err := w.guard.confirmNoReader(ctx, t); err != nil {
			return err
		}
		if err := route.Write(ctx, messages.Of(batch)); err != nil {
			return err
		}
		*tally += len(batch.Events)
		return nil
	}
	for part := range slices.Chunk(t.differences, lookupRows) {
		rows, err := w.freshRows(ctx, t, part)
		if err != nil {
			return err
		}
		if err := write(rows, &w.sent.RowsSent); err != nil {
			return err
		}
		removals, err := freshRemovals(ctx, t, w.names, part)
		if err != nil {
			return err
		}
		if err := write(removals, &w.sent.DeletesSent); err != nil {
			return err
		}
		bar.Add(len(part))
	}
	return nil
}

// freshRows fetches the rows to send, and makes the differences expect them as they are now.
func (w *rewriter) freshRows(ctx context.Context, t *comparedTable, part []difference) (*emit.Batch, error) {
	var ids []string
	for _, d := range part {
		if isMendable(d) && d.finding != ghost {
			ids = append(ids, w.names.text(d.id))
		}
	}
	batch, err := t.Lookup(ctx, capture.Rows{Whole: true}, ids)
	if err != nil {
		return nil, err
	}
	// Of a view's rows that share an id, the newest has to come last.
	slices.SortStableFunc(batch.Events, func(a, b emit.Event) int { return int(a.Stamp - b.Stamp) })
	now := map[rowID][]expectation{}
	err = w.scanner.expect(ctx, t, batch, true, func(read row, expected []expectation) { now[read.id] = expected })
	for i := range part {
		d := &part[i]
		if !isMendable(*d) || d.finding == ghost {
			continue
		}
		if at := slices.IndexFunc(now[d.id], func(want expectation) bool { return want.topic == d.topic }); at >= 0 {
			now[d.id][at].finding = d.finding
			*d = now[d.id][at]
		} else if canQuery(w.names.text(d.id)) {
			d.finding = changing
		}
	}
	return batch, err
}

// freshRemovals looks each ghost up once more, in case it has been restored.
func freshRemovals(ctx context.Context, t *comparedTable, names idTexts, part []difference) (*emit.Batch, error) {
	ghosts := slices.DeleteFunc(slices.Clone(part), func(d difference) bool { return d.finding != ghost })
	where, err := locate(ctx, t, names, idsOf(ghosts))
	if err != nil {
		return nil, err
	}
	// One delete reaches all of a row's topics, unless they are those of different classes.
	batch, sent := t.BatchOf(), map[[2]string]bool{}
	for i := range part {
		d := &part[i]
		_, isBack, _ := where.in(t, *d)
		removal := t.removalFrom(d.topic, names.text(d.id), max(t.Now(), d.stamp))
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
