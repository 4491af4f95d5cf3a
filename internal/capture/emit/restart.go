package emit

import (
	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Begin ends the recognising. It returns the checkpoint without what was not recognised, and must precede every step.
func (e *Emitter) Begin() checkpoint.Checkpoint {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.record()
	return *e.conf.Outbox.Acknowledged()
}

// Final returns what has been acknowledged, with the versions named one by one so that a restart repeats none of them.
// It is nil before Begin.
func (e *Emitter) Final() *checkpoint.Checkpoint {
	acked := e.conf.Outbox.Acknowledged()
	if acked == nil {
		return nil
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	final := *acked
	final.Rows.Sent = e.rows.sent.acknowledged(final.Rows)
	if e.deletes != nil {
		final.Deletes = new(*final.Deletes)
		final.Deletes.Sent = e.deletes.handled.acknowledged(*final.Deletes)
	}
	if e.conf.Members != nil {
		final.Departures = &checkpoint.Departures{Unread: acked.Departures.Unread, Members: e.conf.Members.stored()}
	}
	return &final
}

// RecogniseRows takes as sent those of the rows that list adds which the checkpoint vouches for.
func (e *Emitter) RecogniseRows(list func(*RowListing) error) error {
	stored := e.progress.Rows
	listed := newSentVersions(e.conf.MaxRemembered, servicenow.Stamp(stored.Slice), stored.Settled)
	listing := &RowListing{table: e.conf.Table, members: e.conf.Members, stored: stored, named: namedIn(stored), listed: listed}
	if err := list(listing); err != nil {
		return err
	}
	// After a crash, a version that awaited its recheck may have been sent again, with other content or as an exit.
	e.rows.sent.adopt(listed, stored, func(k key, v version) bool {
		_, pending := stored.Rechecks[recheckID(k, v)]
		return !pending
	})
	return nil
}

// RecogniseDeletions does the same for the audit, after RecogniseRows. It returns those to look up again. With exits,
// the tail sends a delete for a row outside the filter.
func (e *Emitter) RecogniseDeletions(deletions []LookedUp, exits bool) []Deletion {
	return e.deletes.recognise(deletions, *e.progress.Deletes, e.rows.sent, exits)
}
