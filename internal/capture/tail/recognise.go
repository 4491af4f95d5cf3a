package tail

import (
	"context"
	"errors"
	"slices"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Recognise works out which of the unsettled rows were sent before the restart that stored a track. It sends nothing:
// the first poll finds the others as it finds any late row. nothingNew says that a poll made now would find none.
func (r *Rows) Recognise(ctx context.Context, stored checkpoint.Track) (nothingNew bool, err error) {
	now := r.conf.Source.Now()
	if r.conf.Exits || r.conf.Hierarchy != nil || stored.Position.ID != "" || stored.Position.Stamp < now-r.follower.window {
		return false, r.recogniseApart(ctx, stored)
	}
	return r.recogniseUpTo(ctx, stored, now)
}

var errPastDigests = errors.New("the rows that may have been sent have been listed")

// recogniseUpTo takes one listing, which goes on to the present while it has few rows.
func (r *Rows) recogniseUpTo(ctx context.Context, stored checkpoint.Track, now servicenow.Stamp) (nothingNew bool, err error) {
	var listed []servicenow.Record
	end := max(stored.Position.Stamp, stored.DigestsEnd())
	// A row that this misses is at worst sent twice, or by the next poll.
	keys := scan.Read{Span: scan.Between(stored.Settled, max(end, now+openAhead)), Filtered: true, Provisional: true}
	err = r.conf.Emitter.RecogniseRows(func(listing *emit.RowListing) error {
		err := r.conf.Source.Scan(ctx, keys, func(rows []servicenow.Record, at checkpoint.Position) error {
			for i := range rows {
				listing.Add(rows[i:i+1], true, rows[i].Stamp >= stored.Position.Stamp)
			}
			if len(listed) <= fewRows {
				listed = slices.Concat(listed, rows)
			}
			if len(listed) > fewRows && at.Stamp >= end {
				return errPastDigests
			}
			return nil
		})
		if errors.Is(err, errPastDigests) {
			return nil
		}
		return err
	})
	return err == nil && len(listed) <= fewRows && len(r.conf.Emitter.Unsent(listed, false, now)) == 0, err
}

// recogniseApart lists the rows before the position and those beyond it by themselves, and exits too.
func (r *Rows) recogniseApart(ctx context.Context, stored checkpoint.Track) error {
	read := r.follower.swept(stored.Settled)
	beyond := scan.Span{ByTime: true, After: stored.Position, Until: checkpoint.Position{Stamp: stored.DigestsEnd()}}
	return r.conf.Emitter.RecogniseRows(func(listing *emit.RowListing) error {
		for _, span := range []scan.Span{read, beyond} {
			err := r.departures.scan(ctx, scan.Read{Span: span}, func(rows []servicenow.Record) error {
				listing.Add(rows, false, span == beyond)
				return nil
			})
			if err != nil {
				return err
			}
		}
		for _, filtered := range []bool{false, true} {
			for _, span := range []scan.Span{read, beyond} {
				if !filtered && !r.conf.Exits {
					continue
				}
				// A row that this misses is at worst sent twice.
				keys := scan.Read{Span: span, Filtered: filtered, Provisional: true}
				err := r.conf.Source.Scan(ctx, keys, func(rows []servicenow.Record, _ checkpoint.Position) error {
					listing.Add(rows, filtered, span == beyond)
					return nil
				})
				if err != nil {
					return err
				}
			}
		}
		return nil
	})
}
