package fake

import "fmt"

// Reclassify moves a row of a table to another class of the same hierarchy, as an update that can also set values. The
// row keeps its id and the columns that both classes have. It reports whether the row exists.
func (in *Instance) Reclassify(table, id, class string, values Row, options ...ChangeOption) bool {
	defer in.lock()()
	from, to, c := in.mustTable(table), in.mustTable(class), in.newChange(options)
	if to.root() != from.root() {
		panic(fmt.Sprintf("fake: %q and %q are not of one hierarchy", table, class))
	}
	before := in.lockRow(from, id)
	if before == nil {
		return false
	}
	in.reclassify(before, to, values, c)
	return true
}

func (in *Instance) reclassify(before *Record, to *table, values Row, c change) {
	moved := before.clone()
	moved.class = to
	for _, col := range to.columns {
		if before.class.byName[col.Name] == nil {
			moved.set(col.slot, col.Default)
		}
	}
	tx := transaction{before: before, after: nextVersion(moved, values, c)}
	if in.settings.ReclassifyAudited && to != before.class {
		tx.extra = in.deleteAudit(before, c)
	}
	in.commit(tx, c.delay)
}

// SeedClasses defines so many subclasses of cmdb_ci_computer, from u_class_1 on, and spreads rows evenly over them. Each
// has columns of its own, named after it.
func (in *Instance) SeedClasses(classes, columns, rows int) {
	for n := range classes {
		def := Table{Name: fmt.Sprintf("u_class_%d", n+1), Parent: "cmdb_ci_computer"}
		for i := range columns {
			def.Columns = append(def.Columns, Column{Name: fmt.Sprintf("%s_field_%d", def.Name, i+1)})
		}
		in.Define(def)
		in.Seed(def.Name, Seeding{Rows: (rows + n) / classes})
	}
}
