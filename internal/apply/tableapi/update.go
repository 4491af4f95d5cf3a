package tableapi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// lookUp is the step of lookingUp.
func (w *write) lookUp(ctx context.Context) error {
	found, err := w.correlator.find(ctx, w.sender, &w.plan, time.Time{})
	switch {
	case err != nil:
		return err
	case found.hidden:
		return cmp.Or(w.plan.table.checkRowsVisible(ctx), apply.Reject(apply.ClassNotFound,
			"a record with this %s exists, but the user may not read it; grant it access", strings.Join(w.conf.CorrelationFields, " and ")))
	case found.id == "":
		return w.missing(ctx, errors.New("no record matches"))
	}
	w.result.SysID, w.result.Number = found.id, found.number
	w.becomeChanging(found.id)
	return nil
}

// update is the step of updating, merging and clearing.
func (w *write) update(ctx context.Context) error {
	t, unconfirmed := w.plan.table, w.sender.Unconfirmed(apply.VerbUpdate)
	if w.state == merging { // The record that was in the way may be the unconfirmed create's, notes and all.
		unconfirmed = cmp.Or(unconfirmed, w.sender.Unconfirmed(apply.VerbCreate))
	}
	if unconfirmed != nil {
		if written, err := w.settleUpdate(ctx, unconfirmed); err != nil || written {
			return err
		}
	}
	fields := t.spellEmptyChoices(w.fields)
	req := servicenow.Request{Method: http.MethodPatch, Query: writeQuery(w.conf, t, fields), Body: encode("", fields)}
	if op := w.plan.op; op == Put || (op != Patch && w.conf.UpdateMethod == Put) {
		req.Method = http.MethodPut
	}
	if err := w.sender.AwaitEnd(ctx, unconfirmed); err != nil {
		return err
	}
	began := time.Now()
	return w.change(ctx, apply.Request{Request: req, Verb: apply.VerbUpdate}, func(resp *servicenow.Response) error {
		record, err := parseRecord(resp, http.StatusOK)
		switch id := record.Text("sys_id"); {
		case err != nil:
		case id == "":
			err = t.explainBlank(ctx, w.recordID)
		case !strings.EqualFold(id, w.recordID):
			err = servicenow.Malformed("it holds another record")
		}
		if err == nil {
			w.journal.remember(w.notes(began))
			w.compareStored(apply.Updated, fields, record)
		}
		return err
	})
}

// settleUpdate ends the write if the unconfirmed request left its note. A write is one transaction, so that proves it
// all. One without a note does no harm when it is repeated.
func (w *write) settleUpdate(ctx context.Context, u *apply.Unconfirmed) (written bool, err error) {
	notes := w.notes(u.FirstSent)
	if notes.fields == nil {
		return false, nil
	}
	err = w.sender.Search(ctx, u.LastEnded, func() (_ bool, err error) {
		written, err = w.journal.shows(ctx, w.plan.table, w.recordID, notes)
		return written || !u.MayHaveRun, err
	})
	if written {
		w.sender.Found()
		w.journal.remember(notes)
		w.becomeDone(apply.Updated)
	}
	return written, err
}

// delete is the step of deleting.
func (w *write) delete(ctx context.Context) error {
	if err := w.sender.AwaitEnd(ctx, w.sender.Unconfirmed(apply.VerbDelete)); err != nil {
		return err
	}
	req := apply.Request{Request: servicenow.Request{Method: http.MethodDelete, Query: w.plan.table.query()}, Verb: apply.VerbDelete}
	return w.change(ctx, req, func(resp *servicenow.Response) error {
		err := checkStatus(resp, http.StatusNoContent)
		if err == nil {
			w.becomeDone(apply.Deleted)
		}
		return err
	})
}

// change sends a request to the record's own URL.
func (w *write) change(ctx context.Context, req apply.Request, check func(*servicenow.Response) error) (err error) {
	if req.Path, err = servicenow.RecordPath(w.plan.table.name, w.recordID); err != nil {
		return invalid(err)
	}
	err = w.send(ctx, req, check)
	if servicenow.KindOf(err) == servicenow.KindNotFound {
		return w.missing(ctx, err)
	}
	return apply.Refusal(err)
}

// missing moves on when there is no record to change.
func (w *write) missing(ctx context.Context, cause error) error {
	if w.plan.mayCreate && (w.state == lookingUp || w.state == updating) {
		w.becomeCreating()
		return nil
	}
	if err := w.plan.table.checkRowsVisible(ctx); err != nil {
		return err
	}
	switch {
	case w.state == merging:
		return apply.Reject(apply.ClassNotFound,
			"the record exists, but the user may not update it; grant it read and write access: %w", cause)
	case w.plan.op == Delete, w.state == clearing, w.conf.OnNotFound == NotFoundIgnore:
		w.becomeDone(apply.NotFound)
		return nil
	default:
		return apply.Reject(apply.ClassNotFound, "%w; use upsert or on_not_found if it should be created or passed over", cause)
	}
}
