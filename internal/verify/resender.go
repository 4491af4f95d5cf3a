package verify

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/control"
)

// errNotTaken is a resend that no reader took, and that has been withdrawn.
var errNotTaken = errors.New("no reader took the resend; start it, or see `snconnect status`")

// requestTaker is what a resender needs of a control.Table.
type requestTaker interface {
	Resend(ctx context.Context, ask capture.Ask) (requests []string, err error)
	Wait(ctx context.Context, requests []string, report func(control.Progress)) (control.Progress, error)
	Cancel(ctx context.Context, id string) error
}

// resender hands one table's differences to its reader as resends by id. The reader puts them in order with its changes.
type resender struct {
	alias    string
	table    requestTaker
	progress Progress
	sent     *RepairReport
}

// asksFor keeps the ghosts apart, since only their deletes have been judged to be owed whatever the table's settings say. Under
// subclass_fields, those are asked for in the name of a class that leads to their topic.
func asksFor(t *comparedTable, names idTexts) []capture.Ask {
	var rows []string
	ghosts := map[string][]string{}
	for _, d := range t.differences {
		switch id, class := names.text(d.id), t.routes.examples[d.topic].name; {
		case !isMendable(d) || !canQuery(id):
		case d.finding == ghost:
			ghosts[class] = append(ghosts[class], id)
		default:
			rows = append(rows, id)
		}
	}
	asks := inParts(capture.Ask{IDs: rows})
	for _, class := range slices.Sorted(maps.Keys(ghosts)) {
		asks = append(asks, inParts(capture.Ask{IDs: ghosts[class], DeleteMissing: true, Class: class})...)
	}
	return asks
}

func inParts(ask capture.Ask) (asks []capture.Ask) {
	slices.Sort(ask.IDs)
	for part := range slices.Chunk(slices.Compact(ask.IDs), control.MaxIDs/2) {
		ask.IDs = part
		asks = append(asks, ask)
	}
	return asks
}

// resend returns once the output has acknowledged everything. It stores as much at once as leaves room for other people's
// resends, so that the usual repair outlasts this command.
func (r *resender) resend(ctx context.Context, asks []capture.Ask) error {
	var requests []string
	total := 0
	for i, ask := range asks {
		stored, err := r.table.Resend(ctx, ask)
		requests, r.sent.Resends, total = append(requests, stored...), append(r.sent.Resends, stored...), total+len(ask.IDs)
		if err != nil {
			return err
		}
		if len(requests) > checkpoint.MaxResends/4 || i == len(asks)-1 {
			if err := r.await(ctx, requests, total); err != nil {
				return err
			}
			requests, total = nil, 0
		}
	}
	return nil
}

func (r *resender) await(ctx context.Context, requests []string, total int) error {
	bar := r.progress.Start("Resending "+r.alias, func() int { return total })
	defer bar.Finish()
	var said time.Time
	shown := 0
	progress, err := r.table.Wait(ctx, requests, func(p control.Progress) {
		bar.Add(p.Rows - p.Missing - shown)
		shown = p.Rows - p.Missing
		if p.HeldUntil.After(said) {
			said = p.HeldUntil
			r.progress.AwaitingDeletes(p)
		}
	})
	r.sent.RowsSent += progress.Sent()
	r.sent.DeletesSent += progress.Deleted
	if !errors.Is(err, control.ErrNotMoving) || progress.Taken {
		return err
	}
	// Left stored, those of a scheduled repair would pile up.
	for _, id := range requests {
		if failure := r.table.Cancel(ctx, id); failure != nil {
			return errors.Join(err, failure)
		}
	}
	r.sent.Resends = r.sent.Resends[:len(r.sent.Resends)-len(requests)]
	return errNotTaken
}
