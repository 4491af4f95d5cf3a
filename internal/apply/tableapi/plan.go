package tableapi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// maxKeyBytes bounds ids and look-up values, which go into URLs.
const maxKeyBytes = 1000

// Message is one write, with its interpolations done.
type Message struct {
	Table, Operation, SysID, IdempotencyKey string
	Body                                    []byte
	Tombstone                               bool
	// TombstoneID names the record of a message without a body, when SysID does not.
	TombstoneID string
	// RowID and RowOperation are what the table input said of the row that the message came from.
	RowID, RowOperation string
	Kafka               apply.KafkaRecord
	// Err rejects the message unsent.
	Err error
}

// plan is what can be told of a message without asking the instance.
type plan struct {
	table *destination
	op    Operation
	body  flat.Object
	// id is the record that the message names, and newID the one to give a record that it creates.
	id, newID string
	// correlation is the business key as the message spells it, or nil if it has not all of it.
	correlation lookupKey
	// byCorrelation is set when the record is found by its business key rather than its id.
	byCorrelation bool
	mayCreate     bool
}

// newPlan returns as much as it learnt even with an error, so that a bad message keeps its place among those of its key.
// t is nil for a table that may not be written.
func newPlan(m Message, t *destination, conf *Config) (plan, error) {
	p := plan{table: t, id: strings.TrimSpace(m.SysID)}
	var opErr, bodyErr, tableErr error
	p.op, opErr = ParseOperation(m.Operation)
	if len(m.Body) == 0 && (m.Tombstone || p.op == Delete) {
		p.id = cmp.Or(p.id, strings.TrimSpace(m.TombstoneID))
	} else {
		p.body, bodyErr = flat.Parse(m.Body)
	}
	for _, name := range conf.CorrelationFields {
		p.correlation = append(p.correlation, p.body.Text(name))
	}
	if slices.Contains(p.correlation, "") {
		p.correlation = nil
	}
	idErr := p.takeBodyID()
	if p.table == nil {
		tableErr = fmt.Errorf("the table %.80q is not in allowed_tables (%s)", m.Table, strings.Join(conf.Tables, ", "))
	}
	if err := cmp.Or(m.Err, tableErr, opErr, bodyErr, idErr); err != nil {
		return p, err
	}
	if err := p.resolveOperation(m, conf); err != nil {
		return p, err
	}
	if err := p.checkAddress(conf); err != nil {
		return p, err
	}
	p.newID = p.id
	p.mayCreate = p.op == Create || p.op == Upsert || (p.op != Delete && conf.OnNotFound == NotFoundCreate)
	if p.id == "" && p.mayCreate && (conf.Keyed || conf.OnAmbiguousCreate == AmbiguousDerivedID) {
		if conf.Keyed && m.IdempotencyKey == "" {
			return p, errors.New("idempotency_key came out empty, and all such messages would share one record; give the message its key")
		}
		if p.newID = deriveID(p.table.name, m); p.newID == "" {
			p.newID = randomID()
		}
	}
	return p, nil
}

func (p *plan) takeBodyID() error {
	inBody := strings.TrimSpace(p.body.Text("sys_id"))
	switch {
	case flat.IsNested(flat.Unwrap(p.body.Values["sys_id"], false)):
		return errors.New("the message's sys_id is an object or a list; it must be text")
	case p.id == "":
		p.id = inBody
	case inBody != "" && !strings.EqualFold(inBody, p.id):
		return fmt.Errorf("the sys_id setting gives %.80q but the body has %.80q; make them agree, or remove one", p.id, inBody)
	}
	return nil
}

func (p *plan) resolveOperation(m Message, conf *Config) error {
	switch {
	case m.Tombstone && (p.op == Auto || p.op == Upsert || p.op == Delete):
		p.op = Delete
	case m.Tombstone:
		return fmt.Errorf("the message is a tombstone, but its operation is %s; filter tombstones out, or use auto or upsert to have them delete", p.op)
	case p.op != Auto:
	case p.id == "":
		p.op = Create
	default:
		p.op = conf.UpdateMethod
		if said, _ := ParseOperation(m.RowOperation); m.RowID == p.id && (said == Upsert || said == Delete) {
			p.op = said
		}
	}
	if p.op != Delete && len(p.body.Names) == 1 && p.body.Has("sys_id") {
		return errors.New("the message has a sys_id and no field to write; if it stands for a delete, pass on its operation header")
	}
	return nil
}

func (p *plan) checkAddress(conf *Config) error {
	if p.id != "" {
		if len(p.id) > maxKeyBytes || strings.ContainsAny(p.id, `{}"`) {
			return fmt.Errorf("%.80q cannot be a sys_id; if the key is JSON, pick the id out of it in the sys_id setting", p.id)
		}
		if _, err := servicenow.RecordPath(p.table.name, p.id); err != nil {
			return err
		}
		if err := servicenow.CheckValue(p.id); err != nil {
			return fmt.Errorf("the sys_id %w", err)
		}
	}
	switch p.op {
	case Create:
		p.byCorrelation = conf.OnAmbiguousCreate == AmbiguousLookup
	case Upsert:
		p.byCorrelation = len(conf.CorrelationFields) > 0
	default:
		p.byCorrelation = len(conf.CorrelationFields) > 0 && p.id == "" && p.body.Names != nil
	}
	switch {
	case p.byCorrelation:
		return p.checkBusinessKey(conf)
	case p.id == "" && p.op != Create:
		return errors.New("nothing names the record; put sys_id in the body or set the output's sys_id, for example to '${! @kafka_key }'")
	default:
		return nil
	}
}

func (p *plan) checkBusinessKey(conf *Config) error {
	for _, name := range conf.CorrelationFields {
		value := p.body.Text(name)
		if folded := fold(value); folded == "" || folded == "null" {
			return fmt.Errorf("the message has no value for %s %s, and all such messages would share one record", conf.correlationSetting(), name)
		}
		if err := checkLookupValue(value); err != nil {
			return fmt.Errorf("%s cannot be looked up: %w", name, err)
		}
	}
	return nil
}

func invalid(err error) error { return apply.Reject(apply.ClassInvalid, "%w", err) }

// keys returns what orders the write. The instance ignores letter case, and a table shares its ids with its parents.
func (p *plan) keys() (keys []string) {
	if id := cmp.Or(p.id, p.newID); id != "" {
		keys = append(keys, "/"+strings.ToLower(id))
	}
	if p.correlation != nil && p.table != nil {
		keys = append(keys, p.correlationKey())
	}
	return keys
}

func (p *plan) correlationKey() string {
	return p.table.name + "=" + p.correlation.String()
}
