package apply_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// toy is the least that a write API takes: a Target and Carrier for a bulk API that appends lines to a log, and gives its
// verdict on each inside a 200. A message is "key:text".
type toy struct {
	carrying atomic.Int32 // calls under way

	mu  sync.Mutex
	log []string
	// calls holds the lines of each call that reached the API.
	calls [][]string
	// down fails every request before it runs, and loseAnswers that many calls after they have run.
	down        bool
	loseAnswers int
	// refuse, if set, gives a line's failure.
	refuse func(line string) *servicenow.Error
	// allOrNothing makes an empty text spoil its whole call.
	allOrNothing bool
}

var errDown = &servicenow.Error{Kind: servicenow.KindNetwork}

func (t *toy) change(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
}

func (t *toy) Start(ctx context.Context) error { return t.Probe(ctx, "log") }
func (t *toy) Carrier() apply.Carrier          { return t }
func (t *toy) Capacity() apply.Capacity        { return apply.Capacity{Items: 20, MaxItems: 20, Bytes: 1000} }

func (t *toy) Probe(context.Context, string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.down {
		return errDown
	}
	return nil
}

func (t *toy) Plan(line string) apply.Plan {
	key, _, hasKey := strings.Cut(line, ":")
	plan := apply.Plan{Write: &toyWrite{t, line}, Keys: []string{key}, Table: "log", Record: key, Fingerprint: line, Unique: true}
	if !hasKey {
		plan.Invalid = errors.New("the line has no key")
	}
	return plan
}

func (t *toy) Carry(_ context.Context, requests []servicenow.Request) (answers []apply.Answer, err error) {
	t.carrying.Add(1)
	defer t.carrying.Add(-1)
	time.Sleep(100 * time.Millisecond)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.down {
		return nil, errDown
	}
	isEmpty := func(req servicenow.Request) bool { return strings.HasSuffix(string(req.Body), ":") }
	if t.allOrNothing && len(requests) > 1 && slices.ContainsFunc(requests, isEmpty) {
		return nil, &apply.Unserviced{Alone: true}
	}
	var lines []string
	for _, req := range requests {
		line := string(req.Body)
		lines = append(lines, line)
		answer := apply.Answer{Response: &servicenow.Response{Status: http.StatusOK}}
		switch {
		case t.refuse != nil && t.refuse(line) != nil:
			answer = apply.Answer{Err: t.refuse(line)}
		case isEmpty(req):
			answer.Response.Body = []byte("the text is empty")
		default:
			t.log = append(t.log, line)
		}
		answers = append(answers, answer)
	}
	t.calls = append(t.calls, lines)
	if t.loseAnswers > 0 {
		t.loseAnswers--
		return nil, &servicenow.Error{Kind: servicenow.KindNetwork, Sent: true}
	}
	return answers, nil
}

func (t *toy) has(line string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Contains(t.log, line)
}

type toyWrite struct {
	toy  *toy
	line string
}

func (w *toyWrite) Try(ctx context.Context, sender *apply.Sender) error {
	if sender.Unconfirmed(apply.VerbCreate) != nil && w.toy.has(w.line) {
		sender.Found()
		return nil
	}
	req := apply.Request{Request: servicenow.Request{Body: []byte(w.line)}, Verb: apply.VerbCreate}
	return sender.Send(ctx, req, func(answer apply.Answer) error {
		if answer.Err == nil && len(answer.Response.Body) > 0 {
			return apply.Reject(apply.ClassRefused, "%s", answer.Response.Body)
		}
		return apply.Refusal(answer.Err)
	})
}

func (w *toyWrite) Finish(sent apply.Sent, rejection *apply.Rejection) apply.Result {
	result := apply.Result{Outcome: apply.Created, Table: "log", Sent: sent}
	if rejection != nil {
		return result.Failed(w.line, rejection)
	}
	return result
}
