// Package cmdbapi is the apply.Target for the CMDB's Identification and Reconciliation API. One message is one item, or a
// payload of items and their relations.
//
// A message is read into a payload, whose identity says which CIs it may share with other messages. The carrier joins the
// payloads of many messages into one call, and hands each its own part of the answer, which the message's write then judges.
//
// The instance matches a repeat with the CI that it made before. So a lost answer is settled by sending again, once the first
// request has had time to end.
package cmdbapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Table stands for the whole CMDB in metrics and status.
const Table = "cmdb_ci"

const (
	writePath  = "/api/now/identifyreconcile/enhanced"
	dryRunPath = "/api/now/identifyreconcile/queryEnhanced"
	// With partial payloads an item that lacks something would be filed for 90 days, and no error reported.
	options = "partial_payloads:false,partial_commits:true,deduplicate_payloads:true,generate_summary:false"
)

var errTombstone = errors.New("the message is a tombstone, and the CMDB's identification API deletes nothing; " +
	"retire the CI instead, by mapping the tombstone to an item with operational_status 6")

// Target implements apply.Target.
type Target struct {
	api  api
	size *callSize
	// byHost is set once the instance has shown that it tells namesakes apart by their hosts.
	byHost atomic.Bool
}

// api is the instance's API, as one data source.
type api struct {
	client *servicenow.Client
	source string
}

func (a api) request(path string, body []byte) servicenow.Request {
	query := url.Values{"sysparm_data_source": {a.source}, "options": {options}}
	return servicenow.Request{Method: http.MethodPost, Path: path, Query: query, Body: body}
}

// New makes no request. dataSource is a choice of cmdb_ci.discovery_source.
func New(client *servicenow.Client, dataSource string, policy apply.Policy) *Target {
	return &Target{api: api{client, dataSource}, size: newCallSize(client, policy)}
}

// Carrier puts many messages into one payload.
func (t *Target) Carrier() apply.Carrier { return carrier{t.api, writePath, t.size} }

// DryRun implements apply.DryRunner.
func (t *Target) DryRun() apply.Carrier { return carrier{t.api, dryRunPath, t.size} }

// Probe is a dry run of one made-up CI, which takes the same role and data source as a write.
func (t *Target) Probe(ctx context.Context, _ string) error { return t.api.probe(ctx) }

// Start fails for good if the data source is wrong. A missing role is waited for.
func (t *Target) Start(ctx context.Context) error {
	began := time.Now()
	err := t.api.probe(ctx)
	if err == nil {
		t.size.tookWithoutItems(time.Since(began))
		t.byHost.Store(t.byHost.Load() || t.api.tellsNamesakesApart(ctx))
	}
	kind := servicenow.KindOf(err)
	if errors.Is(err, ErrDataSource) || (kind == servicenow.KindCredentials || kind == servicenow.KindTLS) && !t.api.client.LoggedIn() {
		return fmt.Errorf("%w: %w", apply.ErrPermanent, err)
	}
	return err
}

// Plan orders a message by its key, and by each CI that it carries.
func (t *Target) Plan(m apply.Message) apply.Plan {
	w := &write{api: t.api}
	switch {
	case m.Err != nil:
	case m.Tombstone:
		m.Err = errTombstone
	default:
		w.payload, w.dropped, m.Err = readMessage(m.Body, t.api.source)
	}
	if m.Err != nil {
		return m.Plan(Table, w)
	}
	// A payload's first item may be one that many messages share, so only a lone item gives the default.
	if items := w.payload.Items; len(items) == 1 {
		m.Key = cmp.Or(m.Key, string(items[0].Source.NativeKey))
	}
	plan, identity := m.Plan(Table, w), identify(w.payload, t.byHost.Load())
	plan.Parts, plan.Verb, w.locks = identity.parts, apply.VerbUpdate, identity.locks
	return plan
}
