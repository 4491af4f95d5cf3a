package apply

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Rehearsal takes messages through any Target as far as their first write request, which it keeps instead of sending.
// The Target's reads are real. It is not safe for concurrent use.
type Rehearsal[M any] struct {
	writer   *Writer[M]
	recorder *recorder
	// written holds the keys of the messages that would have changed something.
	written map[string]bool
	// keys are those of the message in hand.
	keys []string
}

// DryRunner is a Target whose API can say what a write would do. A Rehearsal then asks it.
type DryRunner interface {
	// DryRun returns a Carrier that answers as the real one would, and writes nothing.
	DryRun() Carrier
}

// Rehearsed is what would become of a message.
type Rehearsed struct {
	// Request is nil if the message needs none, or is rejected.
	Request *servicenow.Request
	// Result has an Outcome only without a Request, or from a DryRunner.
	Result Result
	// Follows says that an earlier message would have changed the same record, which look-ups did not see.
	Follows bool
}

// NewRehearsal makes no request. The caller keeps the client, and closes it.
func NewRehearsal[M any](client *servicenow.Client, target Target[M], policy Policy, log Logger) *Rehearsal[M] {
	r := &Rehearsal[M]{recorder: &recorder{client: client}, written: map[string]bool{}}
	if runner, ok := target.(DryRunner); ok {
		r.recorder.dryRun = runner.DryRun()
	}
	r.writer = New(client, Target[M](rehearsedTarget[M]{target, r}), policy, log, unobserved{})
	return r
}

// Start is the Target's.
func (r *Rehearsal[M]) Start(ctx context.Context) error { return r.writer.Start(ctx) }

// Close ends the rehearsal.
func (r *Rehearsal[M]) Close() { r.writer.Close() }

// Try holds through an outage as a Writer does, so the only error is that of ctx.
func (r *Rehearsal[M]) Try(ctx context.Context, message M) (Rehearsed, error) {
	// A failure that no dead letter takes would be expected to come again.
	results, err := r.writer.Write(ctx, []M{message}, func(context.Context, int, Result) error { return nil })
	if err != nil {
		return Rehearsed{}, err
	}
	rehearsed := Rehearsed{Request: r.recorder.request, Result: results[0], Follows: r.recorder.follows}
	if rehearsed.Request != nil && r.recorder.dryRun == nil {
		rehearsed.Result.Outcome, rehearsed.Result.Class, rehearsed.Result.Err, rehearsed.Result.Details = "", "", nil, nil
	}
	if rehearsed.Request != nil {
		for _, key := range r.keys {
			r.written[key] = true
		}
	}
	return rehearsed, nil
}

// rehearsedTarget is a Target whose writes go to the recorder.
type rehearsedTarget[M any] struct {
	Target[M]
	of *Rehearsal[M]
}

func (t rehearsedTarget[M]) Carrier() Carrier { return t.of.recorder }

func (t rehearsedTarget[M]) Plan(message M) Plan {
	plan := t.Target.Plan(message)
	t.of.keys, t.of.recorder.request = slices.AppendSeq(slices.Clone(plan.Keys), maps.Keys(plan.Parts)), nil
	t.of.recorder.follows = slices.ContainsFunc(t.of.keys, func(key string) bool { return t.of.written[key] })
	return plan
}

// recorder is the Carrier that sends no write. Without a dry run it cannot know what an API answers, so it ends the
// message with a Rejection, which every Write passes on.
type recorder struct {
	client  *servicenow.Client
	dryRun  Carrier
	follows bool
	request *servicenow.Request
}

func (*recorder) Capacity() Capacity { return Capacity{Items: 1, MaxItems: 1} }

func (r *recorder) Carry(ctx context.Context, requests []servicenow.Request) ([]Answer, error) {
	req := requests[0]
	if req.Method != http.MethodPost && !r.follows {
		if err := r.findRecord(ctx, req); err != nil {
			return nil, err
		}
	}
	r.request = &req
	if r.dryRun != nil {
		return r.dryRun.Carry(ctx, requests)
	}
	return nil, &Rejection{ClassRefused, errors.New("a rehearsal sends nothing")}
}

// findRecord reads what a request would change. If that is missing the request would get the same 404, and what the
// Write does then is what is worth showing. A user who may not read the record may still write it.
func (r *recorder) findRecord(ctx context.Context, req servicenow.Request) error {
	query := url.Values{"sysparm_fields": {"sys_id"}}
	if req.Query.Has("sysparm_query_no_domain") {
		query.Set("sysparm_query_no_domain", req.Query.Get("sysparm_query_no_domain"))
	}
	_, err := r.client.Send(ctx, servicenow.Request{Method: http.MethodGet, Path: req.Path, Query: query})
	switch {
	case servicenow.KindOf(err) == servicenow.KindNotFound:
		return err
	case err == nil, servicenow.IsRefusal(err):
		return nil
	}
	return Outage(err)
}

type unobserved struct{}

func (unobserved) Finished(Result, time.Duration) {}
func (unobserved) Settled(string, Settlement)     {}
func (unobserved) Load(int, int)                  {}
