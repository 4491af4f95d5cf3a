package emit

import (
	"context"
	"slices"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// usualLag is how many seconds a row that the tail has sent must stay missing before its delete is risked.
const usualLag = 15

// Absence is a row that a resend names by id, and that the instance neither shows nor hides within the filter.
type Absence struct {
	ID string
	// Class, if set, is the one that its delete is to name.
	Class string
	// Exit is the row if it has only left the filter, and nil if it has gone.
	Exit *servicenow.Record
	// FirstMissed is when it was first looked for in vain, and Asked is when it last was, by the instance's clock.
	FirstMissed, Asked servicenow.Stamp
}

// Absences sends a delete for each that cannot be wrong for good. Once they are out, left returns what remains of the resend
// with the given id, given which were sent. The page must have been opened before the rows were last looked for.
//
// An answer may come from a replica that is up to a window behind. What it shows was true once, so the delete is wrong only if
// a later state has been sent. The tail sends that state again if it is forgotten before it settles, here or by a restart.
// Any other such row is in doubt until every replica must have it.
func (e *Emitter) Absences(ctx context.Context, id string, page *Page, absences []Absence, left func(sent []bool) *checkpoint.Snapshot) error {
	sent := make([]bool, len(absences))
	return e.step(ctx, func() (events []Event, _ error) {
		if page.overflowed {
			return nil, ErrReadAgain
		}
		for i, a := range absences {
			if e.isInDoubt(a, page) {
				if !e.tailCanUndo(a, page) {
					continue
				}
				e.leaveToTail(a)
			}
			sent[i], events = true, append(events, e.deleteOf(a))
		}
		return events, nil
	}, e.sendInOrder(ctx, id), func() { e.progress = e.progress.WithSnapshot(id, left(sent)) })
}

// Reclassified is Snapshot for rows that may still have a record under a former class. Each that has another now follows a
// delete in the name of the former, so it ends right even if both classes share a topic. left is told how many those were.
func (e *Emitter) Reclassified(ctx context.Context, id string, page *Page, rows []servicenow.Record, former string, left func(deletes int) *checkpoint.Snapshot) error {
	var deletes []Event
	return e.step(ctx, func() ([]Event, error) {
		reads, err := e.freshReads(page, rows)
		for _, read := range reads {
			if read.Class != former && !read.unreadable {
				event := e.removal(read.ID, read.Stamp)
				event.Class, event.ModCount = former, read.ModCount
				deletes = append(deletes, event)
			}
		}
		return slices.Concat(deletes, reads), err
	}, e.sendInOrder(ctx, id), func() { e.progress = e.progress.WithSnapshot(id, left(len(deletes))) })
}

// hasJustReturned reports whether the row was sent during the look for it, or after being restored.
func (e *Emitter) hasJustReturned(k key, page *Page) bool {
	since, overtaken := page.overtaken[k]
	return (overtaken && since.state == present) || (e.deletes != nil && e.deletes.restored.has(k))
}

func (e *Emitter) isInDoubt(a Absence, page *Page) bool {
	k, log, certainBefore := keyOf(a.ID), e.rows.sent, a.Asked-e.conf.Window
	if e.hasJustReturned(k, page) {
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

// tailCanUndo reports whether the tail would still find the version that was sent. That needs a pass over its stamp that has
// not begun, which the last one has not until the window has passed.
func (e *Emitter) tailCanUndo(a Absence, page *Page) bool {
	k := keyOf(a.ID)
	held, remembered := e.rows.sent.get(k)
	switch {
	case !remembered, e.hasJustReturned(k, page), held.stamp <= e.conf.Now()-e.conf.Window+usualLag:
		return false
	case a.Asked < max(a.FirstMissed, held.stamp)+usualLag:
		return false
	}
	// A replica that shows an earlier version is plainly behind.
	return a.Exit == nil || (a.Exit.Stamped && !held.after(versionOf(a.Exit, present)))
}

// leaveToTail ends a doubt by making the version that was sent news again, so that the tail undoes a wrong delete.
func (e *Emitter) leaveToTail(a Absence) {
	if a.Exit == nil {
		e.rows.sent.remove(keyOf(a.ID))
	} else {
		e.rows.sent.put(keyOf(a.ID), versionOf(a.Exit, absent))
	}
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
	event := e.removal(a.ID, v.stamp)
	if !v.isDelete() {
		event.ModCount = int(v.mod)
	}
	if event.Class = a.Class; a.Class == "" && a.Exit != nil {
		event.Class = a.Exit.Class
	}
	return event
}

// removal is a tombstone if the table sends no deletes of its own.
func (e *Emitter) removal(id string, stamp servicenow.Stamp) Event {
	table := *e.conf.Table
	table.Tombstones = table.Tombstones || table.SendsNoDeletes
	return table.Delete(id, stamp)
}
