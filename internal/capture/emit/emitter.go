// Package emit is the only way by which a table's rows leave the reader.
//
// An Emitter drops repeats, keeps each key in order, and notes the progress that its rows stand for in the same step as
// it sends them, so no checkpoint can cover an unsent row. Its Outbox follows acknowledgements, and all tables share
// one Queue.
package emit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/shape"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/wait"
)

// Config describes an Emitter.
type Config struct {
	Table   *Table
	Shaper  *shape.Shaper
	Outbox  *Outbox
	Monitor *health.Monitor
	// Now is the instance's clock.
	Now func() servicenow.Stamp
	// Window is how long after its stamp a change may become visible.
	Window servicenow.Stamp
	// MaxRemembered bounds the versions kept to tell late rows from ones already sent.
	MaxRemembered int
	// Deletes says that the table's deletes are followed. The checkpoint must then have a track for them.
	Deletes bool
	// NoTail says that the table is only ever copied whole.
	NoTail bool
	// Members is set if rows that are reclassified out of the table are followed.
	Members *Members
}

// Emitter sends one run of one table. It is safe for concurrent use.
type Emitter struct {
	conf Config

	// stepping is held through a step, and so while a batch waits for the output.
	stepping wait.Lock
	// failure ended a step halfway. The logs then name rows that were not sent, so no later step may record them.
	failure error

	mu       sync.Mutex
	progress checkpoint.Checkpoint // without the tracks that the logs stand for
	rows     rowLog
	deletes  *deleteLog // nil without Config.Deletes
}

// New returns an emitter that carries on from a checkpoint.
func New(conf Config, from checkpoint.Checkpoint) *Emitter {
	versionsFrom := func(track checkpoint.Track) *sentVersions {
		return newSentVersions(conf.MaxRemembered, sliceWidth(conf.Window), track.Settled)
	}
	e := &Emitter{conf: conf, progress: from}
	// Stored members would be out of date as soon as a row is sent.
	e.progress.Departures = nil
	if conf.Members != nil {
		e.progress.Departures = &checkpoint.Departures{}
		if from.Departures != nil {
			e.progress.Departures.Unread = from.Departures.Unread
		}
	}
	e.rows = rowLog{
		table: conf.Table, monitor: conf.Monitor, window: conf.Window, sent: versionsFrom(from.Rows), position: from.Rows.Position,
		rechecks: maps.Collect(maps.All(from.Rows.Rechecks)), members: conf.Members,
	}
	if conf.Deletes {
		e.deletes = &deleteLog{
			table: conf.Table, members: conf.Members, handled: versionsFrom(*from.Deletes), position: from.Deletes.Position,
			restored: restoredRows{window: conf.Window, rows: map[key]restore{}},
		}
	}
	return e
}

// OpenPage must precede the request whose rows go to Snapshot. The tail sends no row that is stamped after future.
func (e *Emitter) OpenPage(future servicenow.Stamp) (page *Page, closePage func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	page = &Page{
		future: future, settled: e.rows.sent.settled, capacity: min(e.conf.MaxRemembered, maxOvertaken), overtaken: map[key]overtaking{},
	}
	e.rows.sent.pages = append(e.rows.sent.pages, page)
	return page, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.rows.sent.pages = slices.DeleteFunc(e.rows.sent.pages, func(other *Page) bool { return other == page })
	}
}

// ErrReadAgain means that so much changed while a page was read that its stale rows cannot be told. Nothing was sent.
var ErrReadAgain = errors.New("the page has to be read again")

// Snapshot sends those of a page's rows that the tail has not overtaken. Once they are out, left returns what remains of
// the snapshot with the given id, or nil. Without rows it needs no page.
func (e *Emitter) Snapshot(ctx context.Context, id string, page *Page, rows []servicenow.Record, left func() *checkpoint.Snapshot) error {
	// The room is taken first, so that no change waits behind a page that is waiting for it.
	over := e.conf.Monitor.Waiting(health.OnOutput)
	release, err := e.conf.Outbox.forSnapshots.reserve(ctx, len(rows), func(i int) []byte { return rows[i].JSON })
	over()
	if err != nil {
		return err
	}
	handedOver := false
	err = e.step(ctx, func() ([]Event, error) { return e.freshReads(page, rows) }, func(events []Event) error {
		handedOver = true
		batch := e.batchOf(events)
		batch.Resend = id
		return e.conf.Outbox.send(ctx, batch, release)
	}, func() { e.progress = e.progress.WithSnapshot(id, left()) })
	if !handedOver {
		release()
	}
	return err
}

// freshReads leaves out the rows that the tail has overtaken.
func (e *Emitter) freshReads(page *Page, rows []servicenow.Record) ([]Event, error) {
	if len(rows) > 0 && page.overflowed {
		return nil, ErrReadAgain
	}
	if !e.conf.NoTail {
		rows = e.rows.takeCopies(rows, page)
	}
	return Reads(rows), nil
}

// Refreshed ends a snapshot that stands in for following the table, and that began at the given time.
func (e *Emitter) Refreshed(ctx context.Context, began servicenow.Stamp) error {
	return e.stepLive(ctx, func() []Event { return nil }, func() {
		e.progress.Backfill = nil
		e.rows.moveTo(Mark{Position: checkpoint.Position{Stamp: began}, Settled: began})
	})
}

// Changes sends what is news among the changes, then moves to a mark.
func (e *Emitter) Changes(ctx context.Context, found Changes, reached Mark) error {
	return e.stepLive(ctx, func() []Event { return e.rows.events(found) }, func() { e.rows.moveTo(reached) })
}

// Deletions sends what the look-ups call for, then moves the audit's track to a mark.
func (e *Emitter) Deletions(ctx context.Context, deletions []LookedUp, reached Mark) error {
	return e.stepLive(ctx, func() []Event { return e.deletes.events(deletions, e.rows.sent) }, func() {
		e.progress.AuditSeen, e.deletes.position = true, reached.Position
		e.deletes.handled.forgetBefore(reached.Settled)
	})
}

// SetUnread changes checkpoint.Departures.Unread from the next step on.
func (e *Emitter) SetUnread(from servicenow.Stamp) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.progress.Departures = &checkpoint.Departures{Unread: from}
}

func (e *Emitter) stepLive(ctx context.Context, choose func() []Event, advance func()) error {
	return e.step(ctx, func() ([]Event, error) { return choose(), nil }, e.sendInOrder(ctx, ""), advance)
}

// sendInOrder starts a new batch wherever a key would come twice. The id is that of the events' resend, if they have one.
func (e *Emitter) sendInOrder(ctx context.Context, id string) func([]Event) error {
	return func(events []Event) error {
		for len(events) > 0 {
			n := e.conf.Table.distinctKeys(events)
			release, err := e.conf.Outbox.forChanges.reserve(ctx, n, func(i int) []byte { return events[i].Body })
			if err != nil {
				return err
			}
			batch := e.batchOf(events[:n:n])
			batch.Resend = id
			if err := e.conf.Outbox.send(ctx, batch, release); err != nil {
				return err
			}
			events = events[n:]
		}
		return nil
	}
}

// step sends the events that choose returns, if any, then records the progress as advance leaves it. Both run under mu.
func (e *Emitter) step(ctx context.Context, choose func() ([]Event, error), send func([]Event) error, advance func()) error {
	if err := e.stepping.Lock(ctx); err != nil {
		return err
	}
	defer e.stepping.Unlock()
	if e.failure != nil {
		return e.failure
	}
	e.mu.Lock()
	events, err := choose()
	e.rows.recheckPartial(events)
	e.mu.Unlock()
	if err != nil {
		return err
	}
	if e.failure = e.shapeAndSend(ctx, events, send); e.failure != nil {
		return e.failure
	}

	e.mu.Lock()
	defer e.mu.Unlock()
	advance()
	e.record()
	return nil
}

func (e *Emitter) shapeAndSend(ctx context.Context, events []Event, send func([]Event) error) error {
	readable := Readable(events)
	e.conf.Monitor.Skipped.Add(int64(len(events) - len(readable)))
	for i := range readable {
		if readable[i].Operation != OpDelete {
			e.conf.Members.Add(readable[i].ID)
		}
	}
	if len(readable) == 0 {
		return nil
	}
	// Changes wait behind this, whoever's rows they are.
	if err := ShapeBodies(servicenow.WithPriority(ctx, servicenow.PriorityLive), e.conf.Shaper, e.conf.Monitor, readable); err != nil {
		return err
	}
	defer e.conf.Monitor.Waiting(health.OnOutput)()
	return send(readable)
}

func (e *Emitter) batchOf(events []Event) *Batch {
	return &Batch{Table: e.conf.Table, Events: events, Schema: e.conf.Shaper.Schema()}
}

func (e *Emitter) record() {
	progress := e.progress
	progress.Rows = e.rows.track()
	if e.deletes != nil {
		progress.Deletes = new(e.deletes.handled.track(e.deletes.position))
	}
	e.conf.Outbox.record(progress)

	acked := e.conf.Outbox.Acknowledged()
	e.rows.sent.confirm(acked.Rows)
	if e.deletes != nil {
		e.deletes.handled.confirm(*acked.Deletes)
	}
}

// Unsent keeps the listed rows that Changes might send as rows, or else as exits. It reuses the slice.
func (e *Emitter) Unsent(rows []servicenow.Record, asExits bool, closed servicenow.Stamp) []servicenow.Record {
	as := present
	if asExits {
		as = absent
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.DeleteFunc(rows, func(row servicenow.Record) bool { return !e.rows.isWanted(&row, as, closed) })
}

// Newest returns the latest stamp of a row that was sent, and of one that there was no room to remember.
func (e *Emitter) Newest() (sent, forgotten servicenow.Stamp) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.rows.sent.newest, e.rows.sent.forgotten
}

// Handled reports whether a deletion has been acted on, and whether for good, because its row has changed since.
func (e *Emitter) Handled(d Deletion) (handled, forGood bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	outcome, handled := e.deletes.outcomeOf(d)
	return handled, outcome.state == superseded
}
