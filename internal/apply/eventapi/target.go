// Package eventapi is the apply.Target for Event Management. One message is one event, and many share a call.
//
// The API answers with nothing but a count, and its user may read no table. So a call whose count is short is repeated in
// smaller ones until the event at fault goes alone, and a lost answer is settled by sending again. Both rest on one fact: a
// repeat adds an event but no alert, as long as no later event of its key has been sent.
package eventapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Table is where events land, and Path the API that takes them.
const (
	Table = "em_event"
	Path  = "/api/global/em/jsonv2"
)

// Target implements apply.Target.
type Target struct {
	client   *servicenow.Client
	warnings *apply.Warnings
	// refusesGet is set once a GET has been turned down in good order, after which a 500 for one shows an outage.
	refusesGet atomic.Bool
}

// New makes no request.
func New(client *servicenow.Client, log apply.Logger) *Target {
	return &Target{client: client, warnings: apply.NewWarnings(log)}
}

// Carrier joins events into calls.
func (t *Target) Carrier() apply.Carrier { return newBulk(t.client) }

// Start logs in. A missing role or plugin shows with the first event, and holds it.
func (t *Target) Start(ctx context.Context) error {
	err := t.Probe(ctx, Table)
	if kind := servicenow.KindOf(err); (kind == servicenow.KindCredentials || kind == servicenow.KindTLS) && !t.client.LoggedIn() {
		return fmt.Errorf("%w: %w", apply.ErrPermanent, err)
	}
	return err
}

// Probe sends a GET, which the API does not offer. That takes no right, and being turned down shows that the instance is up.
func (t *Target) Probe(ctx context.Context, _ string) error {
	_, err := t.client.Send(ctx, servicenow.Request{Method: http.MethodGet, Path: Path})
	failure, _ := errors.AsType[*servicenow.Error](err)
	switch {
	case apply.NotOffered(err):
		t.refusesGet.Store(true)
		return nil
	case failure != nil && failure.Status == http.StatusInternalServerError && failure.FromInstance && !t.refusesGet.Load():
		return nil
	}
	return err
}

// Plan orders an event by the message's key and by its alert's, so that no choice of key lets a firing overtake its clear.
func (t *Target) Plan(m apply.Message) apply.Plan {
	w := &write{warnings: t.warnings}
	var err error
	if w.event, err = parseEvent(m); m.Err == nil {
		m.Err = err
	}
	plan := m.Plan(Table, w)
	if alert := w.event.alertKey(); alert != "" {
		plan.Keys, plan.Record = append(plan.Keys, "alert\x00"+alert), alert
	}
	return plan
}
