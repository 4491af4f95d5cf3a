package fake

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// estateTables join the business tables up: relationships between CIs, and the history of fields.
var estateTables = []Table{
	{Name: "cmdb_rel_type", Columns: columns("name parent_descriptor child_descriptor")},
	{Name: "cmdb_rel_ci", Columns: columns("parent::cmdb_ci child::cmdb_ci type::cmdb_rel_type port")},
	{Name: "sys_audit", NoUpdate: true, Columns: columns(
		"tablename documentkey fieldname oldvalue newvalue user reason record_checkpoint:integer internal_checkpoint")},
}

// Relate adds a relationship of a kind such as "Runs on::Runs", and returns its id.
func (in *Instance) Relate(parent, kind, child string) string {
	defer in.lock()()
	return in.relate(parent, kind, child, "")
}

// relate makes up an id if it is given none.
func (in *Instance) relate(parent, kind, child, id string) string {
	forward, backward, _ := strings.Cut(kind, "::")
	in.addFixture(in.mustTable("cmdb_rel_type"), kind, Row{"name": kind, "parent_descriptor": forward, "child_descriptor": backward})
	values := Row{"sys_id": id, "parent": parent, "child": child, "type": stableID("cmdb_rel_type", kind)}
	return in.insert(in.mustTable("cmdb_rel_ci"), values, in.newChange(nil))
}

// fieldHistory returns the rows of sys_audit for a transaction. An insert leaves none, and a class does not inherit its flag.
func (in *Instance) fieldHistory(tx transaction) (rows []*Record) {
	if tx.before == nil || !slices.Contains(in.settings.AuditedClasses, tx.before.class.Name) {
		return nil
	}
	class, stamp := tx.before.class, Stamp(in.now())
	add := func(field, old, now string) {
		rows = append(rows, in.newRecord(in.mustTable("sys_audit"), Row{
			"tablename": class.Name, "documentkey": tx.before.id, "fieldname": field, "oldvalue": old, "newvalue": now,
			"user": in.settings.Username, "record_checkpoint": strconv.Itoa(int(tx.before.modCount) + 1),
			"internal_checkpoint": fmt.Sprintf("%x%07d", in.now().UnixMilli(), in.version%10_000_000),
		}, change{stamp: stamp}))
	}
	if tx.after == nil {
		add("DELETED", "DELETED", "DELETED")
		return rows
	}
	for _, col := range class.columns {
		old, now := col.read(tx.before), col.read(tx.after)
		if old != now && col.kind != kindJournal && !strings.HasPrefix(col.Name, "sys_") {
			add(col.Name, old, now)
		}
	}
	for _, note := range tx.extra {
		add(note.Get("element"), "JOURNAL FIELD ADDITION", note.Get("value"))
	}
	return rows
}
