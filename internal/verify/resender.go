package verify

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/control"
)

// offerPatience is how long a reader that may not be there gets to take a resend. One that runs looks every two seconds.
const offerPatience = 6 * time.Second

// errNotTaken is a resend that no reader took, and that has been withdrawn.
var errNotTaken = errors.New("no reader took the resend; start it, or see `snconnect status`")

// resender hands one table's differences to its reader as resends by id. The reader puts them in order with its changes.
type resender struct {
	table    *control.Table
	progress Progress
	sent     *RepairReport
	// isOffer says that there may be no reader.
	isOffer bool
}

// asksFor keeps the ghosts apart, since only their deletes have been judged to be owed whatever the table's settings say.
func asksFor(differences []difference, names idTexts) (asks []capture.Ask) {
	for _, ghosts := range []bool{false, true} {
		var ids []string
		for _, d := range differences {
			if id := names.text(d.id); isMendable(d) && (d.finding == ghost) == ghosts && canQuery(id) {
				ids = append(ids, id)
			}
		}
		slices.Sort(ids)
		for part := range slices.Chunk(slices.Compact(ids), control.MaxIDs/2) {
			asks = append(asks, capture.Ask{IDs: part, DeleteMissing: ghosts})
		}
	}
	return asks
}

// resend returns once the output has acknowledged everything.
func (r *resender) resend(ctx context.Context, asks []capture.Ask) error {
	// Two at a time, so that the usual rows and ghosts are both stored at once, and outlast this command.
	for pair := range slices.Chunk(asks, 2) {
		var requests []string
		total := 0
		for _, ask := range pair {
			stored, err := r.table.Resend(ctx, ask)
			requests, r.sent.Resends, total = append(requests, stored...), append(r.sent.Resends, stored...), total+len(ask.IDs)
			if err != nil {
				return err
			}
		}
		if err := r.await(ctx, requests, total); err != nil {
			return err
		}
	}
	return nil
}

func (r *resender) await(ctx context.Context, requests []string, total int) error {
	bar := r.progress.Start("Resending "+r.table.Config.Alias, func() int { return total })
	defer bar.Finish()
	waiting, giveUp := context.WithCancel(ctx)
	defer giveUp()
	began, shown, hasSaidWhy := time.Now(), 0, false
	progress, err := r.table.Wait(waiting, requests, func(p control.Progress) {
		bar.Add(p.Rows - p.Missing - shown)
		shown = p.Rows - p.Missing
		if time.Since(began) < offerPatience {
			return
		}
		if r.isOffer && !p.Taken {
			giveUp()
		}
		if p.Rows == total && p.Missing > 0 && !hasSaidWhy && time.Since(began) > 3*offerPatience {
			hasSaidWhy = true
			r.progress.AwaitingDeletes(p.Missing)
		}
	})
	r.sent.RowsSent += progress.Rows - progress.Missing - progress.Deleted - progress.Hidden - progress.Skipped
	r.sent.DeletesSent += progress.Deleted
	r.isOffer = r.isOffer && !progress.Taken
	hasGivenUp := errors.Is(err, control.ErrNotMoving) || (errors.Is(err, context.Canceled) && ctx.Err() == nil)
	if !hasGivenUp || progress.Taken {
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
