package importapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// write is one message on its way through the Import Set API. It implements apply.Write and apply.Witness.
type write struct {
	target  *Target
	object  flat.Object
	content string

	// row is that of the latest try. It is made afresh until a request may have run, since a revoked role hides the dictionary too.
	row row
	// transforms is nil until the instance has given its verdicts.
	transforms Transforms
	// drew400 is about the latest request. A transform may fail in that way, after the row was staged.
	drew400 bool
}

func (w *write) Try(ctx context.Context, sender *apply.Sender) (err error) {
	unconfirmed := sender.Unconfirmed(apply.VerbCreate)
	if unconfirmed == nil || w.row.fields == nil {
		converted, err := w.target.convert(ctx, w.object)
		if err != nil {
			return err
		}
		w.row, w.content = converted, contentOf(w.object, converted.dropped)
		w.target.recent.noteColumns(w.row)
	}
	if unconfirmed != nil {
		if found, err := w.settle(ctx, sender, unconfirmed); err != nil || found {
			return err
		}
	}
	if err = w.send(ctx, sender); apply.IsLateRefusal(err) {
		// Look now, since the refusal may be final, and a row that was imported must not count towards an outage.
		if found, err := w.settle(ctx, sender, sender.Unconfirmed(apply.VerbCreate)); err != nil || found {
			return err
		}
	}
	return err
}

func (w *write) send(ctx context.Context, sender *apply.Sender) error {
	t, began := w.target, time.Now()
	req := servicenow.Request{Method: http.MethodPost, Path: importPath(t.conf.Table), Body: w.row.fields.Encode()}
	return sender.Send(ctx, apply.Request{Request: req, Verb: apply.VerbCreate}, func(answer apply.Answer) (err error) {
		failure, _ := errors.AsType[*servicenow.Error](answer.Err)
		if servicenow.IsRefusal(answer.Err) && t.refusesEveryRow(ctx, failure) {
			t.role.noteRefused()
			t.zone.recheck()
			return apply.Outage(fmt.Errorf("%w; %s", failure, Remedy))
		}
		t.role.noteNotRefused()
		if apply.ForbiddenByNoRule(answer.Err) {
			return apply.Denial(fmt.Errorf("%w; %s", failure, Remedy)) // A map's failure would have come as a verdict.
		}
		if w.drew400 = failure != nil && failure.Status == http.StatusBadRequest; w.drew400 {
			return apply.LateRefusal(answer.Err)
		}
		if answer.Err != nil {
			return apply.Refusal(answer.Err)
		}
		if w.transforms, err = parseTransforms(t.staging.client, answer.Response); err != nil {
			return err
		}
		t.role.noteStaged()
		t.recent.noteStaged(w.content, w.row, began)
		return w.transforms.rejection()
	})
}

// settle finds out what became of a request whose answer was lost. With neither a find nor an error, the row may be sent again.
func (w *write) settle(ctx context.Context, sender *apply.Sender, u *apply.Unconfirmed) (found bool, err error) {
	t := w.target
	if t.conf.OnLostAnswer == Retry {
		return false, sender.AwaitEnd(ctx, u)
	}
	var seen sighting
	s := search{staging: t.staging, recent: t.recent, row: w.row, content: w.content, since: u.FirstSent}
	err = sender.Search(ctx, u.LastEnded, func() (conclusive bool, err error) {
		seen, err = s.look(ctx, sender)
		return seen.transforms != nil, err
	})
	switch {
	case err != nil:
		return false, apply.Outage(fmt.Errorf("looking in the staging table for a row whose answer was lost: %w", err))
	case seen.transforms != nil:
		sender.Found()
		w.transforms = seen.transforms
		t.recent.noteStaged(w.content, w.row, u.FirstSent)
		return true, w.transforms.rejection()
	case seen.doubt == nil, !u.MayHaveRun && !errors.Is(seen.doubt, errPending):
		return false, nil
	}
	if err := t.ruleOutOutage(ctx, seen.doubt, u.LastEnded); err != nil {
		return false, apply.Outage(err)
	}
	return false, apply.Reject(apply.ClassUnknown, "the row may or may not have been imported, and %v; look for it before replaying "+
		"the message, or set on_ambiguous_create: retry if every transform map coalesces: %w", seen.doubt, u.Cause)
}

// Finish names the record of the verdict that stands for the row.
func (w *write) Finish(sent apply.Sent, rejection *apply.Rejection) apply.Result {
	table := w.target.conf.Table
	result := apply.Result{Operation: "import", Table: table, Sent: sent, Dropped: w.row.dropped}
	deciding := cmp.Or(w.transforms.deciding(), &Transform{})
	if w.transforms != nil {
		result.Details, result.SysID = w.transforms, deciding.SysID
	}
	if deciding.DisplayName == "number" {
		result.Number = deciding.DisplayValue
	}
	if rejection != nil {
		if (rejection.Class == apply.ClassUnknown || w.drew400) && w.transforms == nil {
			w.target.recent.noteUnsure(w.content, time.Now())
		}
		result.Message = deciding.words()
		return result.Failed("import into "+table, rejection)
	}
	result.Outcome = map[Status]apply.Outcome{Inserted: apply.Created, Updated: apply.Updated, Ignored: apply.Ignored}[deciding.Status]
	for _, name := range result.Dropped {
		w.target.warnings.Once("dropped "+name, "The field %.80q is not imported, since %s has no such column for a feed to fill; "+
			"the report of each such row lists it under dropped_fields", name, table)
	}
	return result
}

// Mistakable reports whether an equal row was sent just before.
func (w *write) Mistakable(u *apply.Unconfirmed) bool {
	return w.target.recent.twinsBefore(w.content, u.FirstSent).any()
}

// Collides is false: a repeat always adds a staging row.
func (w *write) Collides() bool { return false }
