//go:build contract

package contract

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

var changeAssumptions = []assumption{
	{"stamp-moves", required, "an update raises sys_updated_on and sys_mod_count", func(t *trial) {
		before := t.create(nil)
		t.nextSecond()
		after := t.patch(before.id(), values{group: "changed"})
		modCount := func(r record) int {
			n, err := strconv.Atoi(r.get("sys_mod_count"))
			t.expect(err == nil, "sys_mod_count is %q", r.get("sys_mod_count"))
			return n
		}
		t.expect(after.get(stamp) > before.get(stamp), "the stamp went from %q to %q", before.get(stamp), after.get(stamp))
		t.expect(modCount(after) > modCount(before), "sys_mod_count stayed at %d", modCount(after))
	}},
	{"idle-update", eitherWay, "an update that changes nothing leaves the stamp alone", func(t *trial) {
		before := t.create(values{group: "same"})
		t.nextSecond()
		t.expect(t.patch(before.id(), values{group: "same"}).get(stamp) == before.get(stamp), "the stamp moved")
	}},
	{"read-after-write", "settling a lost answer", "a query finds a record as soon as its create is answered", func(t *trial) {
		id := t.create(nil).id()
		t.selects(t.mine()+"^sys_id="+id, id)
	}},
	{"class-tree", "deletes and schema_mode", "sys_db_object lists the tables, each with its parent", func(t *trial) {
		definition, err := catalog.New(t.client).Describe(t.ctx, t.table, catalog.Fresh)
		t.fail(err)
		chain := definition.Ancestry
		t.expect(slices.Contains(chain, "task"), "the ancestry is %v, without task", chain)
		keys := []string{"sys_id", "name", "super_class"}
		classes, _, err := t.client.ListAll(t.ctx, servicenow.ListRequest{Table: "sys_db_object", Query: "ORDERBYsys_id", Fields: keys, Keys: keys, Limit: 1000})
		t.fail(err)
		t.expect(slices.ContainsFunc(classes, func(r servicenow.Row) bool { return r.Keys[1] == t.table && r.Keys[2] != "" }), "the full list lacks %s or its parent", t.table)
	}},
	{"dictionary", "schema_mode and on_unknown_field", "sys_dictionary gives the types of inherited fields", func(t *trial) {
		definition, err := catalog.New(t.client).Describe(t.ctx, t.table, catalog.Fresh)
		t.fail(err)
		for field, want := range map[string]catalog.Column{
			"active": {Type: "boolean"}, "order": {Type: "integer"}, "work_start": {Type: "glide_date_time"}, "parent": {Type: "reference", Reference: "task"},
		} {
			t.expect(definition.Columns[field] == want, "%s is %+v, not %+v", field, definition.Columns[field], want)
		}
	}},
	{"delete-audit", "deletes", "a delete is filed in sys_audit_delete under its class, and found by time", func(t *trial) {
		row := t.create(nil)
		_, err := t.write(http.MethodDelete, row.id(), nil)
		t.fail(err)
		search := func(term string) []record {
			return t.list(servicenow.ListRequest{
				Table: "sys_audit_delete", Query: "documentkey=" + row.id() + "^" + term + "^sys_id>0^ORDERBYsys_created_on^ORDERBYsys_id",
				Fields: []string{"sys_id", "sys_created_on", "tablename", "documentkey"},
			}).rows
		}
		var found []record
		t.eventually(func() bool {
			found = search("sys_created_on>=" + row.get(stamp))
			return len(found) > 0
		}, "no audit row appeared: the table's deletes are not audited, or the user may not read the audit")
		for _, audit := range found {
			t.expect(audit.get("documentkey") == row.id() && audit.get("tablename") == t.table, "it is filed under %q", audit.get("tablename"))
			t.expect(len(search("sys_created_on>"+audit.get("sys_created_on"))) == 0, "the range on sys_created_on was dropped")
		}
	}},
}
