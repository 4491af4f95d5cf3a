package verify

import (
	"fmt"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// reading is how far a table's reader has come. Its methods say why the reader may still come to a change, or "" if it
// is past it.
type reading struct {
	table *comparedTable
	// checkpoint is nil if there is none, or if it cannot be seen from here.
	checkpoint *checkpoint.Checkpoint
	notStarted bool
}

func (r reading) awaitsRow(stamp servicenow.Stamp) string {
	switch {
	case r.notStarted:
		return "the reader has not started on the table"
	case r.table.Table.FullRefresh > 0:
		return "the next full refresh sends it"
	case r.checkpoint == nil:
		return r.guess(stamp)
	}
	if b := r.checkpoint.Backfill; b != nil && stamp < b.Cut && (stamp >= b.From || b.From == servicenow.Beginning) {
		return fmt.Sprintf("the backfill has not finished; it is %.0f%% done", 100*b.Share())
	}
	return awaitedBy(r.checkpoint.Rows, stamp)
}

// awaitsRemoval is for a row that was deleted, or else left the query.
func (r reading) awaitsRemoval(stamp servicenow.Stamp, deleted bool) string {
	switch {
	case r.checkpoint == nil:
		return r.guess(stamp)
	case !deleted:
		return awaitedBy(r.checkpoint.Rows, stamp)
	case r.checkpoint.Deletes == nil:
		return ""
	}
	return awaitedBy(*r.checkpoint.Deletes, stamp)
}

func (r reading) positionOr(fallback servicenow.Stamp) servicenow.Stamp {
	if r.checkpoint == nil {
		return fallback
	}
	return r.checkpoint.Rows.Position.Stamp
}

func (r reading) guess(stamp servicenow.Stamp) string {
	if r.table.isRecent(stamp) {
		return "the change is recent, and the checkpoint cannot be seen from here"
	}
	return ""
}

func awaitedBy(track checkpoint.Track, stamp servicenow.Stamp) string {
	switch {
	case stamp >= track.Position.Stamp:
		return fmt.Sprintf("the reader has come as far as %v", track.Position.Stamp)
	case stamp >= track.Settled:
		return fmt.Sprintf("the reader is past its stamp, but still looks for late commits from %v on", track.Settled)
	}
	return ""
}
