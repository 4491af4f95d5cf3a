package tableapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// state is what a write does next. Any state can lead to done; the other ways are:
//
//	lookingUp -> updating, deleting  the record was found
//	lookingUp, updating -> creating  there is none, and the message may create it
//	creating -> merging              there is one after all
//	any that writes fields -> clearing
type state int

const (
	// lookingUp seeks the record by its business key.
	lookingUp state = iota
	creating
	updating
	// merging updates a record that an update did not find and a create then collided with. It never creates again.
	merging
	// clearing empties, by a second request, choice fields that "" did not empty. The message has succeeded by then.
	clearing
	deleting
	done
)

// write is one message on its way through the Table API. It implements apply.Write.
type write struct {
	plan       plan
	conf       *Config
	correlator *correlator
	references *references
	journal    *journal
	sender     *apply.Sender // set by Try

	state state
	// recordID is the record to change, and is set in updating, merging, clearing and deleting. Once set it is not looked
	// up again, since our own write may take the record out of the look-up's reach.
	recordID string
	// fields is nil until the body has been converted. In clearing it holds only the fields to empty.
	fields []field
	// result gathers what the report will say. Its Outcome is set in done.
	result apply.Result
	// uncleared is set on entering clearing, and is the result if that fails.
	uncleared *apply.Result
}

// Try goes from state to state until the write is done or a step fails.
func (w *write) Try(ctx context.Context, sender *apply.Sender) error {
	w.sender = sender
	defer w.correlator.noteTried(&w.plan)
	w.restart()
	err := w.convertBody(ctx)
	for err == nil && w.state != done {
		switch w.state {
		case lookingUp:
			err = w.lookUp(ctx)
		case creating:
			err = w.create(ctx)
		case deleting:
			err = w.delete(ctx)
		default:
			err = w.update(ctx)
		}
	}
	return err
}

// restart picks a try's first state. A record that was missing before a failure may be there by now, so it is sought
// afresh, unless a create of ours is unconfirmed.
func (w *write) restart() {
	switch unconfirmed := w.sender.Unconfirmed(apply.VerbCreate); {
	case w.state == merging, w.state == clearing:
	case unconfirmed != nil:
		w.plan.newID = cmp.Or(unconfirmed.NewID, w.plan.newID)
		w.becomeCreating()
	case w.plan.op == Create:
		w.becomeCreating()
	case w.recordID == "":
		w.state = lookingUp
	default:
		w.becomeChanging(w.recordID)
	}
}

func (w *write) becomeCreating() { w.state = creating }

func (w *write) becomeChanging(id string) {
	w.state, w.recordID = updating, id
	if w.plan.op == Delete {
		w.state = deleting
	}
}

func (w *write) becomeMerging() { w.state, w.recordID = merging, w.plan.id }

func (w *write) becomeClearing(outcome apply.Outcome, fields []field) {
	uncleared := w.result
	uncleared.Outcome, uncleared.Sent, uncleared.Dropped = outcome, w.sender.Sent(), slices.Clone(w.result.Dropped)
	for _, f := range fields {
		uncleared.Dropped = append(uncleared.Dropped, f.name)
	}
	w.state, w.recordID, w.fields, w.uncleared = clearing, w.result.SysID, fields, &uncleared
}

func (w *write) becomeDone(outcome apply.Outcome) { w.state, w.result.Outcome = done, outcome }

// convertBody works once, so that every try sends the same.
func (w *write) convertBody(ctx context.Context) error {
	if w.fields != nil || w.plan.op == Delete {
		return nil
	}
	p, err := convert(ctx, w.conf, w.plan.table, w.plan.body)
	if err != nil {
		return err
	}
	fields, dropped, unresolved := []field{}, slices.Concat(p.unknown, p.unwritable), p.dangling
	for _, f := range p.fields {
		if len(f.toResolve) > 0 {
			f.value, err = w.references.resolve(ctx, f.name, f.toResolve)
		}
		switch _, rejected := errors.AsType[*apply.Rejection](err); {
		case err == nil:
			fields = append(fields, f)
		case !rejected:
			return err
		case w.conf.OnUnresolvedReference == UnresolvedReject, w.references.inKey(f.name):
			w.result.Unresolved = []string{f.name}
			return err
		default:
			dropped, unresolved, err = append(dropped, f.name), append(unresolved, f.name), nil
		}
	}
	w.fields, w.result.Dropped, w.result.Unresolved = fields, dropped, unresolved
	return nil
}

// send makes one request. check sees only a 2xx answer.
func (w *write) send(ctx context.Context, req apply.Request, check func(*servicenow.Response) error) error {
	return w.sender.Send(ctx, req, func(answer apply.Answer) error {
		switch kind := servicenow.KindOf(answer.Err); {
		case answer.Err == nil:
			return check(answer.Response)
		case kind == servicenow.KindTableDenied:
			w.plan.table.noteWriteDenied()
		case kind == servicenow.KindNotFound && req.Verb == apply.VerbCreate:
			// The instance could not show the user what it may just have created.
			return servicenow.Malformed("it says that the new record was not found")
		}
		return answer.Err
	})
}

// compareStored takes in the record that a write returned, and moves on to clearing or done.
func (w *write) compareStored(outcome apply.Outcome, sent []field, record flat.Object) {
	w.result.Number = cmp.Or(record.Text("number"), w.result.Number)
	w.result.Version = versionOf(record)
	var stillSet []field
	for _, f := range notStored(sent, record) {
		// In a new record an empty field asks for its default, unless the record is a copy.
		if f.value == "" && record.Has(f.name) && (outcome == apply.Updated || w.plan.body.IsRow()) {
			w.plan.table.noteChoice(f.name)
			stillSet = append(stillSet, f)
		} else if f.value != "" || !record.Has(f.name) {
			w.result.Dropped = append(w.result.Dropped, f.name)
		}
	}
	if stillSet != nil {
		w.becomeClearing(outcome, stillSet)
	} else {
		w.becomeDone(outcome)
	}
}

// Finish reports a write that went on to clearing by its first request.
func (w *write) Finish(sent apply.Sent, rejection *apply.Rejection) apply.Result {
	result := w.result
	result.Sent = sent
	switch first := w.uncleared; {
	case first != nil && result.Outcome != apply.Updated:
		result = *first
	case first != nil:
		result.Outcome, result.Status, result.Request = first.Outcome, first.Status, first.Request
	case rejection != nil:
		if rejection.Class == apply.ClassUnknown {
			result.SysID = cmp.Or(result.SysID, w.plan.newID)
			w.correlator.noteTried(&w.plan) // The request may have run since its try ended.
		}
		return result.Failed(w.subject(result.SysID), rejection)
	}
	for _, name := range result.Dropped {
		w.plan.table.warnings.Once("dropped "+name, "The field %.80q of %s was not stored as the message had it; the report of "+
			"each such write lists it under dropped_fields", name, result.Table)
	}
	return result
}

// subject names the write in an error.
func (w *write) subject(id string) string {
	subject := string(w.plan.op)
	if w.plan.op == "" || w.plan.op == Auto {
		subject = "write"
	}
	if w.plan.table != nil {
		subject += " on " + w.plan.table.name
	}
	if id != "" {
		subject += fmt.Sprintf(", record %.80q", id)
	} else {
		for i, value := range w.plan.correlation {
			subject += fmt.Sprintf(", %s %.80q", w.conf.CorrelationFields[i], value)
		}
	}
	return subject
}

// notes returns the write's journal entries, for a request first sent at the given time.
func (w *write) notes(sent time.Time) notes {
	n := notes{sent: sent}
	for _, f := range w.fields {
		if f.journal {
			n.fields = append(n.fields, f)
		}
	}
	if w.result.SysID != "" {
		n.recordNames = append(n.recordNames, w.result.SysID)
	}
	if w.plan.correlation != nil {
		n.recordNames = append(n.recordNames, w.plan.correlationKey())
	}
	return n
}

// Mistakable reports whether the record got one of the write's notes just before. It implements apply.Witness.
func (w *write) Mistakable(u *apply.Unconfirmed) bool {
	n := w.notes(u.FirstSent)
	return slices.ContainsFunc(n.fields, func(f field) bool { return w.journal.runBefore(n, f).count > 0 })
}

// Collides reports whether the instance has been seen to keep the ids that we choose.
func (w *write) Collides() bool { return w.plan.table != nil && w.plan.table.keepsIDs.Load() }
