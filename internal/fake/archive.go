package fake

// Archive moves a row to the flat table ar_<its class>, which the first such move makes. It reports whether the row existed.
// The row keeps its values, and stays hidden if it was.
func (in *Instance) Archive(table, id string) bool {
	defer in.lock()()
	r := in.lockRow(in.mustTable(table), id)
	if r == nil {
		return false
	}
	archive, c := in.archiveOf(r.class), in.newChange(nil)
	values := Row{"sys_archived": c.stamp}
	for _, col := range r.class.columns {
		if archive.byName[col.Name] != nil {
			values[col.Name] = col.read(r)
		}
	}
	archive.store.hidden[in.collation.fold(r.id)] = r.hidden()
	in.insert(archive, values, c)
	c.unaudited = !in.settings.AuditArchiving
	in.delete(r, c)
	return true
}

func (in *Instance) archiveOf(class *table) *table {
	def := Table{Name: "ar_" + class.Name, NoUpdate: class.NoUpdate, Columns: []Column{{Name: "sys_archived", Type: "glide_date_time"}}}
	if archive := in.tables[def.Name]; archive != nil {
		return archive
	}
	archive := in.define(def)
	for _, col := range class.columns {
		if archive.byName[col.Name] == nil && col.kind != kindJournal && col.slot != slotClass {
			in.addColumn(archive, Column{Name: col.Name})
		}
	}
	return archive
}
