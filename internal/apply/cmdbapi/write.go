package cmdbapi

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// maxQuoted is how many of a message's problems its error spells out.
const maxQuoted = 3

// write is one message on its way.
type write struct {
	api     api
	payload payload
	locks   []string
	dropped []string

	// answer is the latest, and cause the problem that rejects the message.
	answer share
	cause  Problem
	// inserted holds the CIs that any try has created, since one that fails may still write some.
	inserted []string
}

func (w *write) Try(ctx context.Context, sender *apply.Sender) error {
	// A request that is still running, ours or that of a process which crashed, would race with this one to create a CI.
	if err := sender.AwaitVisible(ctx, sender.TakenOver()); err != nil {
		return err
	}
	if err := sender.AwaitEnd(ctx, sender.Unconfirmed(apply.VerbUpdate)); err != nil {
		return err
	}
	req := apply.Request{
		Request: w.api.request(writePath, encode(w.payload)), Verb: apply.VerbUpdate, Weight: len(w.payload.Items), Locks: w.locks,
	}
	return sender.Send(ctx, req, w.check)
}

func (w *write) check(answer apply.Answer) error {
	w.answer = share{}
	if answer.Err != nil {
		// The API refuses an item under a 200, and a user may be let into the dry run and yet kept from writing.
		return apply.RefusalOrDenial(answer.Err)
	}
	_ = json.Unmarshal(answer.Response.Body, &w.answer) // The carrier has encoded it.
	w.noteInserts()
	own, others := w.answer.problems()
	switch {
	case hasCode(own, lockTimeout): // Its other problems may follow from that.
		return apply.Outage(fmt.Errorf("another process holds a lock on one of the message's CIs (%s)", lockTimeout))
	case len(others) == 0 && slices.ContainsFunc(own, Problem.isCause):
		return w.reject(causesFirst(own))
	case len(own)+len(others) == 0 && w.proven():
		return nil
	case !w.answer.Alone:
		return &apply.Unserviced{Alone: true, Ended: true}
	case len(own) > 0:
		return w.reject(own)
	default:
		return servicenow.Malformed("it lacks the result of one of the message's items or relations")
	}
}

// noteInserts makes the answer say INSERT for a CI that an earlier try created.
func (w *write) noteInserts() {
	for i, r := range w.answer.Items {
		switch {
		case !r.written() || !r.hasID():
		case r.Operation == "INSERT":
			w.inserted = append(w.inserted, r.SysID)
		case slices.Contains(w.inserted, r.SysID):
			w.answer.Items[i].Operation = "INSERT"
		}
	}
}

// problems tells those that are the message's own from those that another in its call may have caused.
func (s share) problems() (own, others []Problem) {
	for i, r := range slices.Concat(s.Items, s.Relations) {
		for _, p := range r.problems() {
			switch {
			case !p.isCause():
			case i >= len(s.Items):
				p.of = fmt.Sprintf("relation %d: ", r.Inputs[0])
			case len(s.Items) > 1:
				p.of = fmt.Sprintf("item %d: ", r.Inputs[0])
			}
			if !s.Alone && p.Code != lockTimeout && (r.Merged || p.Code == repeatedItem) {
				others = append(others, p)
			} else {
				own = append(own, p)
			}
		}
	}
	if s.Alone {
		return append(own, s.Unplaced...), others
	}
	return own, append(others, s.Unplaced...)
}

// proven reports whether the answer shows every item and relation as written. A dry run has no id for a new CI.
func (w *write) proven() bool {
	a := w.answer
	return covers(a.Items, len(w.payload.Items)) && covers(a.Relations, len(w.payload.Relations)) &&
		!slices.ContainsFunc(a.Items, func(r result) bool { return !r.written() || !r.hasID() && !a.DryRun }) &&
		!slices.ContainsFunc(a.Relations, func(r result) bool { return !r.written() })
}

// causesFirst also leaves out what was abandoned because of them.
func causesFirst(problems []Problem) []Problem {
	var causes, filings []Problem
	for _, p := range problems {
		if p.isCause() {
			causes = append(causes, p)
		} else if isFiling(p.Code) {
			filings = append(filings, p)
		}
	}
	return append(causes, slices.Compact(filings)...)
}

func (w *write) reject(problems []Problem) error {
	var words []string
	for _, p := range problems[:min(len(problems), maxQuoted)] {
		words = append(words, w.quote(p).String())
	}
	if more := len(problems) - maxQuoted; more > 0 {
		words = append(words, fmt.Sprintf("and %d more", more))
	}
	w.cause = w.quote(problems[0])
	class := apply.ClassRefused
	if w.cause.Code == "MULTI_MATCH" || w.cause.Code == "MULTIPLE_DUPLICATE_RECORDS" {
		class = apply.ClassSeveralMatches
	}
	return apply.Reject(class, "%s", strings.Join(words, "; "))
}

func (w *write) quote(p Problem) Problem {
	return Problem{w.api.client.Quote(p.Code), w.api.client.Quote(p.Message), p.of}
}

func (w *write) Finish(sent apply.Sent, rejection *apply.Rejection) apply.Result {
	result := apply.Result{Operation: "identify", Outcome: apply.Updated, Table: Table, Dropped: w.dropped, Sent: sent}
	if items := w.items(); len(items) > 0 {
		result.Details, result.SysID = items, items[0].SysID
	}
	for _, r := range w.answer.Items {
		result.Dropped = append(result.Dropped, r.Masked...)
		if r.Operation == "INSERT" {
			result.Outcome = apply.Created
		}
	}
	result.Dropped = slices.Compact(slices.Sorted(slices.Values(result.Dropped)))
	if rejection == nil {
		return result
	}
	result = result.Failed("identification", rejection)
	if w.cause != (Problem{}) {
		result.Message, result.Detail = w.cause.Message, w.cause.Code
	}
	return result
}
