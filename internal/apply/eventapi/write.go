package eventapi

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/snconnect/snconnect/internal/apply"
)

// write is one event on its way. It implements apply.Write.
type write struct {
	event      event
	warnings   *apply.Warnings
	shortCalls shortCalls
}

// Try first lets a call whose answer was lost finish, or that could land after the key's next event.
func (w *write) Try(ctx context.Context, sender *apply.Sender) error {
	if err := sender.AwaitEnd(ctx, sender.Unconfirmed(apply.VerbCreate)); err != nil {
		return err
	}
	req := apply.Request{Request: post(w.event.fields.Encode()), Verb: apply.VerbCreate}
	err := sender.Send(ctx, req, w.check)
	// A role may have come back between a refusal and the call that showed the API to work, so it takes two in a row.
	if _, rejected := errors.AsType[*apply.Rejection](err); rejected {
		return sender.Send(ctx, req, w.check)
	}
	return err
}

func (w *write) check(answer apply.Answer) error {
	switch short, isShort := errors.AsType[*shortCall](answer.Err); {
	case answer.Err == nil:
		w.shortCalls.noteStored()
	case isShort:
		w.shortCalls = append(w.shortCalls, short)
	case errors.Is(answer.Err, errNotStored):
		return w.shortCalls.explainUncounted()
	}
	return answer.Err
}

// Finish has no sys_id to give, since the API tells none.
func (w *write) Finish(sent apply.Sent, rejection *apply.Rejection) apply.Result {
	result := apply.Result{Operation: "create", Outcome: apply.Created, Table: Table, Sent: sent, Dropped: w.event.tooLong}
	if rejection != nil {
		return result.Failed(w.subject(), rejection)
	}
	for _, name := range result.Dropped {
		w.warnings.Once(name, "An event's %s is longer than %d characters, so the instance may have cut it; the report of each such "+
			"event lists it under dropped_fields", name, lengths[name])
	}
	return result
}

// subject names the event in an error, with the likeliest reason for a refusal that comes without one.
func (w *write) subject() string {
	subject := "event"
	if key := w.event.fields.Get("message_key"); key != "" {
		subject += fmt.Sprintf(" %.80q", key)
	}
	if w.event.tooLong != nil {
		subject += " (too long: " + strings.Join(w.event.tooLong, ", ") + ")"
	}
	return subject
}
