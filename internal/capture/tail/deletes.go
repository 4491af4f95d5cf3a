package tail

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Deletes follows one table's deletions in the audit.
//
// The audit says only that a row was deleted once. Whether it is gone now takes a look-up, and one that finds the row
// cannot tell a restore from a lagging replica. So a row that is found is looked up again at growing ages, and every
// deletion once more when it is past the window, where the answer can be trusted.
type Deletes struct {
	conf   Config
	board  *board
	reader *AuditReader

	// The audit has been read up to reached, and nothing before settled is looked at again.
	reached servicenow.Stamp
	settled checkpoint.Position
	// next is where the next view of the board starts.
	next        int64
	secondLooks []secondLook
	// auditHadRows makes an empty audit a pruned one. emptyAsOf is when it was last seen to be empty.
	auditHadRows bool
	emptyAsOf    servicenow.Stamp
	// mayBePruned is set until the audit has been checked for reaching back to where the table was.
	mayBePruned bool
}

type secondLook struct {
	emit.Deletion
	due servicenow.Stamp
}

// NewDeletes makes no request. The checkpoint must have a track for deletes, and resumed says that it was stored.
func NewDeletes(conf Config, audit *Audit, from checkpoint.Checkpoint, resumed bool) *Deletes {
	// The audit has its own monitor to wait out outages. What is read here is not worth waiting for.
	return &Deletes{
		conf: conf, board: audit.board, reader: audit.NewReader(conf.Monitor.Impatient(health.Following)),
		reached: from.Deletes.Position.Stamp, settled: checkpoint.Position{Stamp: from.Deletes.Settled},
		auditHadRows: from.AuditSeen, mayBePruned: resumed,
	}
}

// Recognise works out which unsettled deletions were acted on before the restart that stored a track. It sends nothing.
// If the audit cannot be read now, they are sent again once it can.
func (d *Deletes) Recognise(ctx context.Context, stored checkpoint.Track) error {
	state, query := d.board.current(), auditQuery{tables: []string{d.filedUnder()}}
	if !state.readable {
		return nil
	}
	if state.byClass {
		family, _ := d.conf.Source.Instance().Catalog.Classes().Family(query.tables)
		query.term = classTerm(family)
	}
	var found []emit.Deletion
	for _, span := range digestSpans(stored, d.window()) {
		err := d.reader.scan(ctx, span, query, func(page []deletion, _ checkpoint.Position) error {
			for _, deletion := range page[:min(len(page), d.conf.MaxRemembered-len(found))] {
				found = append(found, deletion.Deletion)
			}
			return nil
		})
		if err != nil {
			return ctx.Err()
		}
	}
	var listed []emit.LookedUp
	err := d.lookUp(ctx, found, false, func(page []emit.LookedUp) error {
		listed = append(listed, page...)
		return nil
	})
	if err != nil {
		return err
	}
	for _, deletion := range d.conf.Emitter.RecogniseDeletions(listed, d.conf.Exits || d.conf.Hierarchy != nil) {
		d.lookAgainLater(deletion, d.conf.Source.Now())
	}
	return nil
}

// digestSpans covers the slices that a track has digests for, and no gap between them that is longer than window.
func digestSpans(stored checkpoint.Track, window servicenow.Stamp) (spans []scan.Span) {
	for _, slice := range slices.Sorted(maps.Keys(stored.Digests)) {
		end := slice + servicenow.Stamp(stored.Slice)
		if last := len(spans) - 1; last >= 0 && slice <= spans[last].Until.Stamp+window {
			spans[last].Until.Stamp = end
		} else {
			spans = append(spans, scan.Between(max(slice, stored.Settled), end))
		}
	}
	return spans
}

// Reached is the stamp before which every deletion that the audit showed has been sent.
func (d *Deletes) Reached() servicenow.Stamp { return max(d.reached, d.emptyAsOf) }

// EmptyAsOf is when the audit was last seen to have no rows at all.
func (d *Deletes) EmptyAsOf() servicenow.Stamp { return d.emptyAsOf }

// Failure returns what keeps the audit from being read until a person mends it, or nil.
func (d *Deletes) Failure() error { return d.board.current().failure }

// Poll sends what the audit has gained since the last one. It never waits for the audit. It calls keepUp between pages,
// so that other changes do not wait for a mass delete.
func (d *Deletes) Poll(ctx context.Context, keepUp func() error) error {
	ctx = servicenow.WithPriority(ctx, servicenow.PriorityDelete)
	before := d.mark()
	state := d.board.current()
	d.emptyAsOf = max(d.emptyAsOf, state.emptyAsOf)
	if d.mayBePruned && (state.readable || state.emptyAsOf != 0) {
		d.mayBePruned = false
		d.reader.warnIfPruned(ctx, d.reached, d.auditHadRows)
	}
	if !state.readable {
		// An outage can outlast the audit's retention, which is counted in days.
		d.mayBePruned = d.mayBePruned || (d.auditHadRows && state.emptyAsOf == 0 && d.conf.Source.Now()-d.reached > servicenow.Day)
		return nil
	}
	d.auditHadRows = true
	if err := d.catchUp(ctx, keepUp); err != nil {
		return err
	}

	view := d.board.view(d.filedUnder(), d.settled.Stamp, d.next)
	if !view.readable {
		return nil
	}
	d.next = view.next
	unhandled := slices.DeleteFunc(view.fresh, func(deletion emit.Deletion) bool {
		handled, _ := d.conf.Emitter.Handled(deletion)
		return handled
	})
	if err := d.decide(ctx, slices.Concat(unhandled, d.takeDueLooks(), view.settling), keepUp); err != nil {
		return err
	}
	if noBacklog := d.settled.Stamp >= view.base; noBacklog {
		d.settleAt(checkpoint.Position{Stamp: max(d.settled.Stamp, view.settled)})
		d.reached = max(d.reached, view.head)
	}
	if d.mark() == before {
		return nil
	}
	return d.conf.Emitter.Deletions(ctx, nil, d.mark())
}

// filedUnder is the table whose deletions count. A row can be reclassified and deleted before its exit has been seen.
func (d *Deletes) filedUnder() string {
	if d.conf.Hierarchy != nil {
		return d.conf.Hierarchy.root
	}
	return d.conf.Table.Name
}

// lookedUp gives a deletion the class that it goes out with: none, unless the table is read by class and that is one of its own.
func (d *Deletes) lookedUp(deletion emit.Deletion, row *servicenow.Record) emit.LookedUp {
	chain, _ := d.conf.Source.Instance().Catalog.Classes().Ancestry(deletion.Class)
	found := emit.LookedUp{Deletion: deletion, Row: row}
	if own := slices.Contains(chain, d.conf.Table.Name); !own {
		found.Elsewhere = d.conf.Hierarchy != nil
	} else if d.conf.Table.ByClass {
		found.SentClass = deletion.Class
	}
	return found
}

func (d *Deletes) window() servicenow.Stamp { return d.conf.Source.Instance().Window }

func (d *Deletes) mark() emit.Mark {
	return emit.Mark{Position: checkpoint.Position{Stamp: d.reached}, Settled: d.settled.Stamp}
}

func (d *Deletes) settleAt(at checkpoint.Position) {
	d.settled, d.reached = at, max(d.reached, at.Stamp)
}

// catchUp settles as much of the table's backlog as the audit has read, and asks for the next piece.
func (d *Deletes) catchUp(ctx context.Context, keepUp func() error) error {
	for {
		page, found := d.board.pageAt(d.settled)
		if !found {
			return nil
		}
		var deletions []emit.Deletion
		for _, deletion := range page.deletions {
			if slices.Contains(deletion.classes, d.filedUnder()) {
				deletions = append(deletions, deletion.Deletion)
			}
		}
		if err := d.decide(ctx, deletions, keepUp); err != nil {
			return err
		}
		d.settleAt(page.until)
		if err := d.conf.Emitter.Deletions(ctx, nil, d.mark()); err != nil {
			return err
		}
	}
}

// decide looks the deletions up and sends what that calls for.
func (d *Deletes) decide(ctx context.Context, deletions []emit.Deletion, keepUp func() error) error {
	seen := make(map[string]bool, len(deletions))
	deletions = slices.DeleteFunc(deletions, func(deletion emit.Deletion) bool {
		repeated := seen[deletion.AuditID]
		seen[deletion.AuditID] = true
		_, forGood := d.conf.Emitter.Handled(deletion)
		return repeated || forGood || deletion.Stamp < d.settled.Stamp
	})
	now := d.conf.Source.Now()
	for part := range slices.Chunk(deletions, d.conf.Source.Table().PageSize) {
		err := d.lookUp(ctx, part, true, func(page []emit.LookedUp) error {
			for i := range page {
				page[i].Certain = page[i].Stamp < now-d.window()
				if page[i].IsUnexplained() && !page[i].Certain {
					d.lookAgainLater(page[i].Deletion, now)
				}
			}
			return d.conf.Emitter.Deletions(ctx, page, d.mark())
		})
		if err == nil {
			err = keepUp()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// lookUp calls each with every deletion and its row as it is now, a page at a time.
func (d *Deletes) lookUp(ctx context.Context, deletions []emit.Deletion, whole bool, each func([]emit.LookedUp) error) error {
	ids := make([]string, len(deletions))
	for i := range deletions {
		ids[i] = deletions[i].ID
	}
	return d.conf.Source.Lookup(ctx, scan.Read{Filtered: true, Whole: whole}, ids, func(n int, found []servicenow.Record) error {
		byID := make(map[string]*servicenow.Record, len(found))
		for i := range found {
			byID[strings.ToLower(found[i].ID)] = &found[i]
		}
		page := make([]emit.LookedUp, n)
		for i := range page {
			page[i] = d.lookedUp(deletions[i], byID[strings.ToLower(deletions[i].ID)])
		}
		deletions = deletions[n:]
		return each(page)
	})
}

// lookAgainLater waits as long again as the deletion is old, and no longer than the window.
func (d *Deletes) lookAgainLater(deletion emit.Deletion, now servicenow.Stamp) {
	if len(d.secondLooks) < d.conf.MaxRemembered {
		due := min(now+max(1, now-deletion.Stamp), deletion.Stamp+d.window()+1)
		d.secondLooks = append(d.secondLooks, secondLook{deletion, due})
	}
}

func (d *Deletes) takeDueLooks() (due []emit.Deletion) {
	now := d.conf.Source.Now()
	d.secondLooks = slices.DeleteFunc(d.secondLooks, func(r secondLook) bool {
		if r.due <= now {
			due = append(due, r.Deletion)
		}
		return r.due <= now
	})
	return due
}
