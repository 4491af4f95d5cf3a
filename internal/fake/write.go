package fake

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	operationInsert = "insert"
	operationUpdate = "update"
	operationDelete = "delete"
)

func (in *Instance) write(t *table, req *Request, fault Fault) *answer {
	c := in.newChange(nil)
	c.delay = fault.CommitDelay
	updating := req.Method == http.MethodPut || req.Method == http.MethodPatch
	switch {
	case !in.settings.LenientHeaders && !declaresJSON(req):
		return failure(http.StatusBadRequest, "Invalid request headers", "Send both Accept and Content-Type as application/json")
	case t.view != nil:
		return refusal("ACL Exception Insert Failed due to security constraints")
	case req.Method == http.MethodPost && req.ID == "":
		return in.create(t, req, c)
	case req.ID == "" || !updating && req.Method != http.MethodDelete:
		return failure(http.StatusMethodNotAllowed, "Method not Supported", req.Method+" method not supported for API")
	}
	before := in.lockRow(t, req.ID)
	if before == nil || before.hidden() || (!in.inDomain(before) && !in.spansDomains(req)) {
		return notFound()
	}
	if updating {
		return in.modify(t, before, req, c)
	}
	if refused := t.applyRules(operationDelete, before, nil); refused != nil {
		return refused
	}
	in.delete(before, c)
	in.logWrite(Write{Seq: req.Seq, Operation: operationDelete, Table: t.Name, ID: before.id})
	return emptyAnswer(http.StatusNoContent)
}

// declaresJSON asks for no Content-Type on a DELETE and no Accept inside a batch: ServiceNow's own Python client sends none.
func declaresJSON(req *Request) bool {
	typed := req.Method == http.MethodDelete || strings.HasPrefix(req.Header.Get("Content-Type"), "application/json")
	return typed && (req.InBatch || req.Header.Get("Accept") != "")
}

func (in *Instance) create(t *table, req *Request, c change) *answer {
	values, refused := in.acceptedValues(t, req)
	if refused != nil {
		return refused
	}
	r := in.newRecord(t, values, c)
	in.sign(r, "sys_created_by", "sys_updated_by")
	if refused := t.applyRules(operationInsert, r, values); refused != nil {
		return refused
	}
	if in.lockRow(t.root(), r.id) != nil || in.breaksUniqueIndex(t, r) {
		return in.collision(operationInsert, t, r)
	}
	if t.isStaging() {
		in.transform(r, req)
	}
	in.commit(transaction{after: r, extra: in.journalEntries(r, values, c)}, c.delay)
	in.logWrite(Write{Seq: req.Seq, Operation: operationInsert, Table: t.Name, ID: r.id, Values: values})
	a := in.written(http.StatusCreated, t, r, req)
	if a.status < http.StatusMultipleChoices {
		a.header.Set("Location", req.origin+"/api/now/table/"+t.Name+"/"+url.PathEscape(r.id))
	}
	return a
}

func (in *Instance) modify(t *table, before *Record, req *Request, c change) *answer {
	values, refused := in.acceptedValues(t, req)
	if refused != nil {
		return refused
	}
	delete(values, "sys_id")
	after := nextVersion(before, values, c)
	in.sign(after, "sys_updated_by")
	if refused := t.applyRules(operationUpdate, after, values); refused != nil {
		return refused
	}
	if in.breaksUniqueIndex(t, after) {
		return in.collision(operationUpdate, t, after)
	}
	entries := in.journalEntries(after, values, c)
	unchanged := len(entries) == 0 && !in.settings.StampUnchangedWrites
	for name := range values {
		unchanged = unchanged && before.Get(name) == after.Get(name)
	}
	if unchanged {
		after = before
	} else {
		in.commit(transaction{before, after, entries}, c.delay)
	}
	in.logWrite(Write{Seq: req.Seq, Operation: operationUpdate, Table: t.Name, ID: before.id, Values: values, Unchanged: unchanged})
	return in.written(http.StatusOK, t, after, req)
}

func (in *Instance) sign(r *Record, fields ...string) {
	for _, name := range fields {
		if c := r.class.byName[name]; c != nil {
			r.set(c.slot, in.settings.Username)
		}
	}
}

// applyRules runs the ACLs, business rules and data policy on a write, and returns their refusal or nil.
func (t *table) applyRules(operation string, r *Record, values Row) *answer {
	access := &t.access
	attempt := func() Attempt {
		row := r.Row()
		maps.Copy(row, values) // journal fields are not in the record
		return Attempt{operation, row}
	}
	if access.WriteDenied || access.WriteACL != nil && !access.WriteACL(attempt()) {
		return refusal("ACL Exception " + label(operation) + " Failed due to security constraints")
	}
	if access.BusinessRule != nil {
		if rule := access.BusinessRule(attempt()); rule != "" {
			return refusal(fmt.Sprintf("Operation against file '%s' was aborted by Business Rule '%s^%s'. Business Rule Stack:%s",
				t.Name, rule, stableID("sys_script", rule), rule))
		}
	}
	if operation == operationDelete {
		return nil
	}
	if access.BeforeWrite != nil {
		access.BeforeWrite(attempt(), values)
		r.setAll(values)
	}
	var missing []string
	for _, name := range access.MandatoryFields {
		if r.Get(name) == "" && values[name] == "" {
			missing = append(missing, label(name))
		}
	}
	if missing != nil {
		return refusal("Data Policy Exception:  The following fields are mandatory: " + strings.Join(missing, ", "))
	}
	return nil
}

func (in *Instance) breaksUniqueIndex(t *table, r *Record) (breaks bool) {
	for _, name := range t.access.Unique {
		c := t.mustColumn(name)
		clashes := func(other *Record) bool {
			return other != nil && other.class.isA(t) && other.id != r.id && c.comparer(in.collation)(c.read(other), c.read(r)) == 0
		}
		if c.read(r) != "" {
			t.eachEqual(c, c.read(r), func(other *Record) { breaks = breaks || clashes(other) })
			breaks = breaks || slices.ContainsFunc(in.pending, func(p pendingCommit) bool { return clashes(p.after) })
		}
	}
	return breaks
}

func refusal(detail string) *answer { return failure(http.StatusForbidden, "Operation Failed", detail) }

func (in *Instance) collision(operation string, t *table, r *Record) *answer {
	a := refusal(fmt.Sprintf("Error during %s of %s (%s)", operation, t.Name, r.displayValue()))
	if in.settings.CollisionAs409 {
		a.status = http.StatusConflict
	}
	return a
}

// written is the answer to a create or update that took effect.
func (in *Instance) written(status int, t *table, r *Record, req *Request) *answer {
	suppressed := strings.EqualFold(req.Header.Get("X-no-response-body"), "true")
	switch unreadable := t.access.WriteOnly; {
	case suppressed && in.settings.NoBodyAs204:
		return emptyAnswer(http.StatusNoContent)
	case suppressed || unreadable == AnswerEmptyBody:
		return emptyAnswer(status)
	case unreadable == AnswerNotFound:
		return notFound()
	case unreadable == AnswerEmptyResult || r.hidden():
		return jsonAnswer(status, []byte(`{"result":{}}`))
	}
	return in.renderOne(status, t, r, req)
}

func (in *Instance) logWrite(w Write) {
	in.journal.stats.Writes++
	if !in.options.CountersOnly {
		in.journal.writes = append(in.journal.writes, w)
	}
}
