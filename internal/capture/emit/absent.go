package emit

import (
	"context"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Absence is a row that a resend names by id, and that the instance neither shows nor hides within the filter.
type Absence struct {
	ID string
	// Exit is the row if it has only left the filter, and nil if it has gone.
	Exit *servicenow.Record
	// FirstMissed is when it was first looked for in vain, and Asked is when it last was, by the instance's clock.
	FirstMissed, Asked servicenow.Stamp
}

// Absences sends a delete for each that is beyond doubt. Once they are out, left returns what remains of the resend with the
// given id, given which were sent. The page must have been opened before the rows were last looked for.
//
// An answer may come from a replica that is up to a window behind. What it shows was true once, so the delete is wrong only if
// a later state has been sent. Such a row is in doubt until every replica must have that state. If a restart has lost the
// memory of sending it, the tail sends it again.
func (e *Emitter) Absences(ctx context.Context, id string, page *Page, absences []Absence, left func(sent []bool) *checkpoint.Snapshot) error {
	sent := make([]bool, len(absences))
	return e.step(ctx, func() (events []Event, _ error) {
		if page.overflowed {
			return nil, ErrReadAgain
		}
		for i, a := range absences {
			if sent[i] = !e.isInDoubt(a, page); sent[i] {
				events = append(events, e.deleteOf(a))
			}
		}
		return events, nil
	}, func(events []Event) error {
		release, err := e.conf.Outbox.forChanges.reserve(ctx, len(events), func(i int) []byte { return events[i].Body })
		if err != nil {
			return err
		}
		batch := e.batchOf(events)
		batch.Resend = id
		return e.conf.Outbox.send(ctx, batch, release)
	}, func() { e.progress = e.progress.WithSnapshot(id, left(sent)) })
}

func (e *Emitter) isInDoubt(a Absence, page *Page) bool {
	k, log, certainBefore := keyOf(a.ID), e.rows.sent, a.Asked-e.conf.Window
	if since, overtaken := page.overtaken[k]; (overtaken && since.state == present) || (e.deletes != nil && e.deletes.restored.has(k)) {
		return true
	}
	if held, remembered := log.get(k); remembered {
		return held.state == present && held.stamp >= certainBefore
	}
	// Where the log cannot say what was sent of this row, it may have been anything up to the first miss.
	unknownUpTo := log.forgotten
	if e.conf.Table.StampInKey {
		unknownUpTo = log.newest
	}
	// A row that has only just left may have an earlier version on its way through the tail.
	if a.Exit != nil && a.Exit.Stamped && !e.conf.NoTail {
		unknownUpTo = max(unknownUpTo, a.Exit.Stamp)
	}
	return min(unknownUpTo, a.FirstMissed) >= certainBefore
}

// deleteOf also keeps the row out of the pages, a snapshot's or the tail's, that were asked for before it went. The tail must
// still send a version so recent that a replica may have lacked it.
func (e *Emitter) deleteOf(a Absence) Event {
	k, v := keyOf(a.ID), deletedAt(a.Asked)
	if a.Exit != nil && a.Exit.Stamped {
		v = versionOf(a.Exit, absent)
	}
	if held, remembered := e.rows.sent.get(k); remembered && held.state == absent {
		v = held // The tail goes on from there.
	}
	for _, other := range e.rows.sent.pages {
		other.note(k, v, true)
	}
	if certain := deletedAt(a.Asked - e.conf.Window - 1); a.Exit == nil && !e.conf.NoTail && e.rows.sent.isNews(k, certain) {
		e.rows.sent.put(k, certain)
	}
	table := *e.conf.Table
	table.Tombstones = table.Tombstones || table.SendsNoDeletes
	event := table.Delete(a.ID, v.stamp)
	if !v.isDelete() {
		event.ModCount = int(v.mod)
	}
	if a.Exit != nil {
		event.Class = a.Exit.Class
	}
	return event
}
