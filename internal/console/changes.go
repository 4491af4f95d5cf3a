package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	// maxBodyBytes has room for the most ids that one resend takes.
	maxBodyBytes = 1 << 20
	// changeTimeout ends a change on a cache that does not answer before the commands give up.
	changeTimeout = 45 * time.Second
	// rejectTimeout is how long the answer waits for tries that are under way.
	rejectTimeout = 5 * time.Second
)

// refusal is an answer other than 200.
type refusal struct {
	code    int
	Message string `json:"error"`
	// NeedsToken makes the page ask for it.
	NeedsToken bool `json:"needs_token,omitempty"`
}

func refuse(code int, format string, args ...any) *refusal {
	return &refusal{code: code, Message: fmt.Sprintf(format, args...)}
}

func (r *refusal) send(w http.ResponseWriter) { answer(w, r.code, r) }

// change makes a guarded route of a function from its body to its answer.
func change[Body, Answer any](g *guard, do func(context.Context, Body) (Answer, *refusal)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if refused := g.check(r); refused != nil {
			refused.send(w)
			return
		}
		var body Body
		if refused := readBody(w, r, &body); refused != nil {
			refused.send(w)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), changeTimeout)
		defer cancel()
		result, refused := do(ctx, body)
		if refused != nil {
			refused.send(w)
			return
		}
		answer(w, http.StatusOK, result)
	}
}

// readBody refuses a member that it does not know, since a resend with a misspelt "ids" would send the whole table.
func readBody(w http.ResponseWriter, r *http.Request, body any) *refusal {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(body)
	if err == nil {
		if _, err = decoder.Token(); err == nil {
			err = errors.New("it goes on after its object")
		}
	}
	switch _, tooLarge := errors.AsType[*http.MaxBytesError](err); {
	case errors.Is(err, io.EOF):
		return nil
	case tooLarge:
		return refuse(http.StatusRequestEntityTooLarge, "the body is larger than the limit of 1 MiB; send the ids in several requests")
	}
	return refuse(http.StatusBadRequest, "the body cannot be read: %.200s; send one JSON object with the members of this route", err.Error())
}

// outputName picks outputs. What is empty matches all.
type outputName struct {
	Stream string `json:"stream"`
	Label  string `json:"label"`
}

type rejection struct {
	Rejected int `json:"rejected"`
}

func (c *Console) rejectHeld(ctx context.Context, name outputName) (result rejection, _ *refusal) {
	ctx, cancel := context.WithTimeout(ctx, rejectTimeout)
	defer cancel()
	found := false
	for _, out := range c.registry.Outputs() {
		if matches(name.Stream, out.Stream) && matches(name.Label, out.Label) {
			found, result.Rejected = true, result.Rejected+out.Writer.RejectHeld(ctx)
		}
	}
	if !found {
		return result, refuse(http.StatusNotFound, "this process has no such output to ServiceNow; `snconnect status` lists those it has")
	}
	return result, nil
}

func matches(wanted, name string) bool { return wanted == "" || wanted == name }
