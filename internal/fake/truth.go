package fake

// Get returns the committed version of a row, hidden or not, or nil.
func (in *Instance) Get(table, id string) Row {
	defer in.lock()()
	t := in.current(table)
	if r := t.find(id); r != nil {
		return r.rowAs(t)
	}
	return nil
}

// Count returns the number of committed rows, hidden ones included.
func (in *Instance) Count(table string) (n int) {
	defer in.lock()()
	in.current(table).each(func(*Record) { n++ })
	return n
}

// Rows returns the committed rows in id order, hidden ones included.
func (in *Instance) Rows(table string) (rows []Row) {
	defer in.lock()()
	t := in.current(table)
	t.each(func(r *Record) { rows = append(rows, r.rowAs(t)) })
	return rows
}

// VisibleRows returns the committed rows that the user may read, in id order.
func (in *Instance) VisibleRows(table string) (rows []Row) {
	defer in.lock()()
	t := in.current(table)
	for _, r := range in.visible(t, "") {
		rows = append(rows, r.rowAs(t))
	}
	return rows
}

// Visible returns the records that the user may read and that match an encoded query, in id order.
// It copies no values, so it suits large tables.
func (in *Instance) Visible(table, query string) []*Record {
	defer in.lock()()
	return in.visible(in.current(table), query)
}

// Uncommitted returns the number of late changes that are not visible yet.
func (in *Instance) Uncommitted() int {
	defer in.lock()()
	return len(in.pending)
}

func (in *Instance) visible(t *table, encoded string) (records []*Record) {
	q := in.parseQuery(t, encoded)
	for r := range t.rows {
		if q.matches(r) && in.inDomain(r) && !r.hidden() {
			records = append(records, r)
		}
	}
	return records
}

func (in *Instance) current(name string) *table {
	t := in.mustTable(name)
	in.refreshView(t, latest)
	return t
}

func (in *Instance) inDomain(r *Record) bool {
	if in.settings.Domain == "" {
		return true
	}
	domain := r.Get("sys_domain")
	return domain == "" || domain == "global" || domain == in.settings.Domain
}
