package tail

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/emit"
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
	audit  *Audit
	reader *AuditReader

	// The audit has been read up to reached, and nothing before settled is looked at again.
	reached, settled servicenow.Stamp
	// next is where the next view of the audit starts.
	next     int64
	rechecks []recheck
	// auditHadRows makes an empty audit a pruned one. emptyAsOf is when it was last seen to be empty.
	auditHadRows bool
	emptyAsOf    servicenow.Stamp
}

type recheck struct {
	emit.Deletion
	due servicenow.Stamp
}

// NewDeletes makes no request. The checkpoint must have a track for deletes.
func NewDeletes(conf Config, audit *Audit, reader *AuditReader, from checkpoint.Checkpoint) *Deletes {
	return &Deletes{
		conf: conf, audit: audit, reader: reader,
		reached: from.Deletes.Position.Stamp, settled: from.Deletes.Settled, auditHadRows: from.AuditSeen,
	}
}

// Recognise works out which unsettled deletions were acted on before the restart that stored a track. It sends nothing.
func (d *Deletes) Recognise(ctx context.Context, stored checkpoint.Track) error {
	d.reader.warnIfPruned(ctx, d.reached, d.auditHadRows)
	if len(stored.Digests) == 0 {
		return nil
	}
	// A stop in the middle of a poll leaves deletions handled beyond the position.
	until := max(d.reached+1, slices.Max(slices.Collect(maps.Keys(stored.Digests)))+servicenow.Stamp(stored.Slice))
	var listed []emit.LookedUp
	err := d.scanAudit(ctx, until, func(found []emit.Deletion, _ servicenow.Stamp) error {
		return d.lookUp(ctx, found, false, func(page []emit.LookedUp) error {
			listed = append(listed, page[:min(len(page), d.conf.MaxRemembered-len(listed))]...)
			return nil
		})
	})
	if err != nil {
		return err
	}
	for _, deletion := range d.conf.Emitter.RecogniseDeletions(listed, d.conf.Exits) {
		d.recheckLater(deletion, d.conf.Source.Now())
	}
	return nil
}

// HasReached reports whether every deletion stamped before target has been sent.
func (d *Deletes) HasReached(target servicenow.Stamp) bool {
	return max(d.reached, d.emptyAsOf) >= target
}

// Poll sends what the audit has gained since the last one.
func (d *Deletes) Poll(ctx context.Context) error {
	view, err := d.audit.view(ctx, d.reader, d.conf.Table.Name, d.settled, d.next)
	if err != nil || view.emptyAsOf != 0 {
		d.emptyAsOf = view.emptyAsOf
		return err
	}
	d.next = view.next
	if d.settled < view.base {
		if err := d.catchUp(ctx, min(view.base, d.conf.Source.Now()-d.window())); err != nil {
			return err
		}
	}
	d.auditHadRows = true

	unhandled := slices.DeleteFunc(view.fresh, func(deletion emit.Deletion) bool {
		handled, _ := d.conf.Emitter.Handled(deletion)
		return handled
	})
	if err := d.decide(ctx, slices.Concat(unhandled, d.takeDueRechecks(), view.settling)); err != nil {
		return err
	}
	noGap := d.settled >= view.base
	if noGap {
		d.settled = max(d.settled, view.settled)
	}
	// A gap is read once it is past the window, which an export has to wait for.
	if noGap || !d.conf.Export {
		d.reached = max(d.reached, view.head, d.settled)
	}
	return d.emit(ctx, nil)
}

func (d *Deletes) window() servicenow.Stamp { return d.conf.Source.Instance().Window }

func (d *Deletes) emit(ctx context.Context, deletions []emit.LookedUp) error {
	return d.conf.Emitter.Deletions(ctx, deletions, emit.Mark{Position: checkpoint.Position{Stamp: d.reached}, Settled: d.settled})
}

// scanAudit reads this table's unsettled deletions from the instance rather than from the shared tail.
func (d *Deletes) scanAudit(ctx context.Context, until servicenow.Stamp, each func([]emit.Deletion, servicenow.Stamp) error) error {
	return d.reader.scan(ctx, scan.Between(d.settled, until), []string{d.conf.Table.Name}, func(found []deletion, at checkpoint.Position) error {
		deletions := make([]emit.Deletion, len(found))
		for i := range found {
			deletions[i] = found[i].Deletion
		}
		return each(deletions, at.Stamp)
	})
}

// catchUp settles a stretch that is past the window.
func (d *Deletes) catchUp(ctx context.Context, until servicenow.Stamp) error {
	// A long backfill or outage can outlast the audit's retention, which is counted in days.
	if d.auditHadRows && until-d.reached > servicenow.Day {
		d.reader.warnIfPruned(ctx, d.reached, true)
	}
	settle := func(found []emit.Deletion, before servicenow.Stamp) error {
		if err := d.decide(ctx, found); err != nil {
			return err
		}
		d.settled = max(d.settled, before)
		d.reached = max(d.reached, d.settled)
		return d.emit(ctx, nil)
	}
	if err := d.scanAudit(ctx, until, settle); err != nil {
		return err
	}
	return settle(nil, until)
}

// decide looks the deletions up and sends what that calls for.
func (d *Deletes) decide(ctx context.Context, deletions []emit.Deletion) error {
	seen := make(map[string]bool, len(deletions))
	deletions = slices.DeleteFunc(deletions, func(deletion emit.Deletion) bool {
		repeated := seen[deletion.AuditID]
		seen[deletion.AuditID] = true
		_, forGood := d.conf.Emitter.Handled(deletion)
		return repeated || forGood || deletion.Stamp < d.settled
	})
	now := d.conf.Source.Now()
	return d.lookUp(ctx, deletions, true, func(page []emit.LookedUp) error {
		for i := range page {
			page[i].Certain = page[i].Stamp < now-d.window()
			if page[i].IsUnexplained() && !page[i].Certain {
				d.recheckLater(page[i].Deletion, now)
			}
		}
		return d.emit(ctx, page)
	})
}

// lookUp calls each with every deletion and its row as it is now, a page at a time.
func (d *Deletes) lookUp(ctx context.Context, deletions []emit.Deletion, whole bool, each func([]emit.LookedUp) error) error {
	for part := range slices.Chunk(deletions, d.conf.Source.Table().PageSize) {
		ids := make([]string, len(part))
		for i := range part {
			ids[i] = part[i].ID
		}
		found, err := d.conf.Source.Lookup(ctx, scan.Read{Filtered: true, Whole: whole}, ids)
		if err != nil {
			return err
		}
		byID := make(map[string]*servicenow.Record, len(found))
		for i := range found {
			byID[strings.ToLower(found[i].ID)] = &found[i]
		}
		page := make([]emit.LookedUp, len(part))
		for i := range part {
			page[i] = emit.LookedUp{Deletion: part[i], Row: byID[strings.ToLower(part[i].ID)]}
		}
		if err := each(page); err != nil {
			return err
		}
	}
	return nil
}

// recheckLater waits as long again as the deletion is old, and no longer than the window.
func (d *Deletes) recheckLater(deletion emit.Deletion, now servicenow.Stamp) {
	if len(d.rechecks) < d.conf.MaxRemembered {
		due := min(now+max(1, now-deletion.Stamp), deletion.Stamp+d.window()+1)
		d.rechecks = append(d.rechecks, recheck{deletion, due})
	}
}

func (d *Deletes) takeDueRechecks() (due []emit.Deletion) {
	now := d.conf.Source.Now()
	d.rechecks = slices.DeleteFunc(d.rechecks, func(r recheck) bool {
		if r.due <= now {
			due = append(due, r.Deletion)
		}
		return r.due <= now
	})
	return due
}
