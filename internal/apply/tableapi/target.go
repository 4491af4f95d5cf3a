// Package tableapi is the apply.Target for the Table API. One message is one create, update or delete.
//
// A plan is what the message says: the operation, and the record by id or by business key. A write takes it through the
// states in write.go. What writes learn is kept in four places: a destination knows what the user may read in its
// table and what becomes of ids, the correlator finds records by business key, references turns names into ids, and the
// journal tells whether a note has been written. The correlator and references both look up through a finder, which
// checks the answers, and a readAhead, which makes one request serve many messages.
package tableapi

import (
	"cmp"
	"context"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// Target implements apply.Target.
type Target struct {
	conf    Config
	carrier apply.Carrier
	tables  map[string]*destination
	// Each table has a correlator and references of its own.
	correlators map[string]*correlator
	references  map[string]*references
	journal     *journal
}

// New makes no request. conf must have passed Validate.
func New(client *servicenow.Client, conf Config, policy apply.Policy, log apply.Logger) *Target {
	t := &Target{
		conf: conf, carrier: apply.Direct(client), tables: map[string]*destination{}, journal: &journal{client, newCache[noteRun]()},
		correlators: map[string]*correlator{}, references: map[string]*references{},
	}
	if conf.BatchAPI {
		t.carrier = apply.BatchAPI(client, log)
	}
	definitions := catalog.New(client)
	for _, name := range conf.Tables {
		t.tables[name] = &destination{
			name: name, client: client, catalog: definitions, outageThreshold: policy.OutageThreshold, noDomain: conf.QueryNoDomain,
			warnings: apply.NewWarnings(log),
		}
		t.references[name] = newReferences(t.tables[name], conf)
		t.correlators[name] = newCorrelator(t.tables[name], conf, t.references[name])
	}
	return t
}

func newCache[V any]() *lru.Cache[string, V] {
	cache, _ := lru.New[string, V](40_000) // It fails only for a size below 1.
	return cache
}

// Carrier is the Batch API if the config asks for that.
func (t *Target) Carrier() apply.Carrier { return t.carrier }

// Probe reads one row.
func (t *Target) Probe(ctx context.Context, table string) error { return t.tables[table].probe(ctx) }

// Start probes each table, and checks the fields that look-ups name.
func (t *Target) Start(ctx context.Context) error {
	for _, name := range t.conf.Tables {
		if err := t.tables[name].start(ctx); err != nil {
			return err
		}
		if err := t.references[name].start(ctx, len(t.tables) == 1); err != nil {
			return err
		}
	}
	// Among several tables, some may never be looked up in.
	if len(t.conf.CorrelationFields) == 0 || len(t.tables) != 1 {
		return nil
	}
	return t.correlators[t.conf.Tables[0]].start(ctx)
}

// Plan orders a message by its record's id and by its business key.
func (t *Target) Plan(m Message) apply.Plan {
	table := strings.TrimSpace(m.Table)
	p, err := newPlan(m, t.tables[table], &t.conf)
	w := &write{plan: p, conf: &t.conf, correlator: t.correlators[table], references: t.references[table], journal: t.journal}
	if err == nil {
		w.correlator.expect(&p)
		w.references.expect(p.body)
	}
	w.result = apply.Result{Operation: string(p.op), SysID: p.id}
	if p.table != nil {
		w.result.Table = p.table.name
	} else {
		w.result.UnlistedTable = m.Table
	}
	planned := apply.Plan{
		Write: w, Invalid: err, Keys: p.keys(), Table: w.result.Table, Verb: apply.VerbUpdate,
		Fingerprint: fingerprint(m), Unique: m.Kafka.Known(),
	}
	if p.op == Create {
		planned.Verb = apply.VerbCreate
	}
	if p.byCorrelation {
		planned.Record = p.correlationKey()
	} else {
		planned.Record, w.recordID = cmp.Or(strings.ToLower(p.id), planned.Fingerprint), p.id
	}
	return planned
}
