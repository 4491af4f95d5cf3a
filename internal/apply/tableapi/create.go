package tableapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// create is the step of creating.
func (w *write) create(ctx context.Context) error {
	t, newID := w.plan.table, w.plan.newID
	if len(w.fields) == 0 {
		return apply.Reject(apply.ClassInvalid, "the message has no field to write, and would create a blank record")
	}
	switch existing, err := w.findEarlierCreate(ctx); {
	case err != nil:
		return err
	case existing.exists():
		w.alreadyThere(existing)
		return nil
	case w.plan.op != Create && !w.plan.byCorrelation && t.ignoresIDs.Load():
		return apply.Reject(apply.ClassInvalid, "there is no such record, and the instance ignores the sys_id of a new one, so each "+
			"message would create another; let the user write sys_id, or upsert by correlation_field")
	}

	req := servicenow.Request{
		Method: http.MethodPost, Path: servicenow.TablePath(t.name), Query: writeQuery(w.conf, t, w.fields),
		Body: encode(newID, w.fields),
	}
	var record flat.Object
	var id string
	began := time.Now()
	err := w.send(ctx, apply.Request{Request: req, Verb: apply.VerbCreate, NewID: newID}, func(resp *servicenow.Response) (err error) {
		if record, err = parseRecord(resp, http.StatusCreated); err != nil {
			return err
		}
		if id = cmp.Or(record.Text("sys_id"), idFromLocation(resp, t.name)); id != "" {
			return nil
		}
		id = newID
		return t.explainBlank(ctx, id)
	})
	if failure, ok := errors.AsType[*servicenow.Error](err); ok && failure.Kind == servicenow.KindRefused && newID != "" {
		return w.explainRefusal(ctx, failure)
	}
	if err != nil {
		return apply.Refusal(err)
	}
	if record.Text(catalog.ImportStateField) != "" {
		t.warnOfStaging()
	}
	w.result.SysID = id
	if newID != "" && !t.learnID(newID, id) {
		w.result.Dropped = append(w.result.Dropped, "sys_id")
	}
	w.rememberCreate(began)
	w.correlator.noteStoredKey(&w.plan, id, w.fields, record)
	w.compareStored(apply.Created, w.fields, record)
	return nil
}

func idFromLocation(resp *servicenow.Response, table string) string {
	if dir, id := path.Split(resp.Header.Get("Location")); strings.HasSuffix(dir, "/table/"+table+"/") {
		return id
	}
	return ""
}

// rememberCreate lets the key's next message allow for a record, and notes, that may be slow to show.
func (w *write) rememberCreate(sent time.Time) {
	w.journal.remember(w.notes(sent))
	w.correlator.noteCreated(&w.plan)
}

// findEarlierCreate returns the record if this message has made it already, and no match if it is safe to send.
func (w *write) findEarlierCreate(ctx context.Context) (match, error) {
	if unconfirmed := w.sender.Unconfirmed(apply.VerbCreate); unconfirmed != nil {
		found, err := w.settleCreate(ctx, unconfirmed)
		if err == nil && !found.exists() {
			err = w.sender.AwaitEnd(ctx, unconfirmed)
		}
		return found, err
	}
	if w.plan.op == Create && w.plan.byCorrelation {
		// Even the first try may be a replay after a crash.
		return w.correlator.find(ctx, w.sender, &w.plan, time.Time{})
	}
	return match{}, nil
}

// findNew looks for the record under the id that the create gives it.
func (w *write) findNew(ctx context.Context, orHidden bool) (match, error) {
	found, err := w.plan.table.find(ctx, w.plan.newID, orHidden)
	if found.exists() && w.plan.id == "" {
		w.plan.table.learnID(w.plan.newID, found.id) // Only we can have chosen that id.
	}
	return found, err
}

// alreadyThere moves on from a create whose record exists.
func (w *write) alreadyThere(found match) {
	p, unconfirmed := &w.plan, w.sender.Unconfirmed(apply.VerbCreate)
	w.result.SysID, w.result.Number = found.id, found.number
	// A record under the message's own id is not the message's work, unless an update had just shown that there was none.
	ours := p.id == "" || found.id != p.id || (mayHaveRun(unconfirmed) && !p.byCorrelation)
	if p.op != Create && !ours {
		w.becomeMerging()
		return
	}
	if unconfirmed != nil {
		w.sender.Found()
		w.rememberCreate(unconfirmed.FirstSent)
	}
	w.becomeDone(apply.Duplicate)
}

// explainRefusal tells a collision from a refusal. The words for a collision are vague, and a business rule may turn a
// repeat down before it gets to collide, so the record is looked for whatever they are.
func (w *write) explainRefusal(ctx context.Context, failure *servicenow.Error) error {
	collision := apply.Classify(failure) == apply.ClassConflict
	var found match
	err := w.sender.Search(ctx, time.Now(), func() (_ bool, err error) {
		found, err = w.findNew(ctx, collision)
		return !collision || found.exists() || found.unreadable, err
	})
	switch {
	case err != nil:
		return err
	case found.exists():
		w.alreadyThere(found)
		return nil
	case collision && (found.unreadable || mayHaveRun(w.sender.Unconfirmed(apply.VerbCreate))):
		return apply.Reject(apply.ClassUnknown, "the record collides with one that the user cannot see, which may be its own "+
			"earlier attempt; grant read access to tell: %w", failure)
	default:
		return apply.Refusal(failure)
	}
}

// settleCreate applies on_ambiguous_create. It returns the record if the unconfirmed create made it, no match if that
// may be sent again, or a rejection.
func (w *write) settleCreate(ctx context.Context, u *apply.Unconfirmed) (match, error) {
	t, policy := w.plan.table, w.conf.OnAmbiguousCreate
	if policy == AmbiguousRetry {
		return match{}, nil
	}
	if policy == AmbiguousFail && u.MayHaveRun {
		return match{}, w.rejectAsUnknown(ctx, u, "on_ambiguous_create is fail")
	}
	if w.plan.newID != "" && !t.ignoresIDs.Load() {
		found, err := w.findNew(ctx, false)
		// Where ids are kept, a repeat collides with a record that is hidden or slow to show.
		if err != nil || found.exists() || t.keepsIDs.Load() || u.Collides {
			return found, err
		}
	}
	if w.plan.byCorrelation {
		return w.correlator.find(ctx, w.sender, &w.plan, u.LastEnded)
	}
	if !u.MayHaveRun {
		return match{}, nil
	}
	if !t.ignoresIDs.Load() {
		if found, safe, err := w.settleFirstCreate(ctx, u); err != nil || safe {
			return found, err
		}
	}
	return match{}, w.rejectAsUnknown(ctx, u, "the instance does not seem to keep the sys_id that would identify it")
}

// settleFirstCreate is for when no create has yet shown whether the instance keeps our ids. If it does not, a repeat
// would not collide, so the newest records are searched for one that looks like ours.
func (w *write) settleFirstCreate(ctx context.Context, u *apply.Unconfirmed) (found match, safe bool, err error) {
	t := w.plan.table
	if err = w.sender.AwaitVisible(ctx, u.LastEnded); err != nil {
		return found, false, err
	}
	if found, err = w.findNew(ctx, false); err != nil || found.exists() || found.unreadable {
		return found, true, err
	}
	lookalike, err := t.hasLookalike(ctx, w.fields, u.FirstSent)
	if err == nil && lookalike {
		// It may be our own, which has only just come to show.
		if found, err = w.findNew(ctx, false); err != nil || found.exists() {
			return found, true, err
		}
	}
	return found, !t.ignoresIDs.Load() && (t.keepsIDs.Load() || !lookalike), err
}

// rejectAsUnknown waits out any outage first, so that the stream holds instead of draining.
func (w *write) rejectAsUnknown(ctx context.Context, u *apply.Unconfirmed, why string) error {
	if err := w.plan.table.probe(ctx); err != nil {
		return err
	}
	w.rememberCreate(u.FirstSent)
	return apply.Reject(apply.ClassUnknown, "the record may or may not have been created, and %s; look for it before replaying "+
		"the message: %w", why, u.Cause)
}

func mayHaveRun(u *apply.Unconfirmed) bool { return u != nil && u.MayHaveRun }
