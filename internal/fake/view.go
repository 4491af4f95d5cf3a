package fake

import (
	"encoding/base64"
	"slices"
	"strings"
)

// View defines a read-only database view. Its fields are those of its tables, each behind that table's prefix.
type View struct {
	Name   string
	Tables []ViewTable
}

// ViewTable is one table of a view. All but the first are joined where their column On equals the view's field Equals,
// as in {Table: "task_sla", Prefix: "sla", On: "task", Equals: "inc_sys_id"}.
type ViewTable struct {
	Table, Prefix string
	On, Equals    string
	LeftJoin      bool
}

type view struct {
	parts   []viewPart
	version int // of the instance, when the rows were last joined
}

type viewPart struct {
	ViewTable
	source  *table
	columns []*column
}

// DefineView adds a view. A row of it is hidden if any of its parts is.
func (in *Instance) DefineView(def View) {
	defer in.lock()()
	t := &table{Table: Table{Name: def.Name}, view: &view{version: -1}}
	t.store = newStore(t, in.collation)
	t.declare(idColumn.Column)
	for _, part := range def.Tables {
		source := in.mustTable(part.Table)
		t.view.parts = append(t.view.parts, viewPart{part, source, source.columns})
		for _, c := range source.columns {
			prefixed := c.Column
			prefixed.Name = part.Prefix + "_" + c.Name
			t.declare(prefixed)
		}
	}
	t.inherit()
	in.tables[def.Name] = t
}

// refreshView joins a view's rows as they were at asOf. It leaves a real table alone.
func (in *Instance) refreshView(t *table, asOf int64) {
	if t.view == nil || asOf == latest && t.view.version == in.version {
		return
	}
	t.view.version = in.version
	if asOf != latest {
		t.view.version = -1
	}
	rows := []joinedRow{{Record: &Record{class: t}}}
	for _, part := range t.view.parts {
		rows = part.join(t, rows, asOf)
	}
	t.store.byID.Clear(false)
	t.indexes = t.indexes[:1]
	clear(t.store.hidden)
	for _, row := range rows {
		row.id = "__ENC__" + strings.Join(row.keys, "-")
		t.store.hidden[in.collation.fold(row.id)] = row.denied
		replace(nil, row.Record)
	}
}

type joinedRow struct {
	*Record
	keys   []string
	denied bool
}

func (p viewPart) join(t *table, left []joinedRow, asOf int64) (joined []joinedRow) {
	byKey := map[string][]*Record{}
	add := func(r *Record) {
		if key := r.Get(p.On); r.since <= asOf && (key != "" || p.On == "") {
			byKey[key] = append(byKey[key], r)
		}
	}
	p.source.each(add)
	p.source.eachReplaced(asOf, add)
	for _, l := range left {
		matches := byKey[l.Get(p.Equals)]
		if len(matches) == 0 && p.LeftJoin {
			joined = append(joined, l)
		}
		for _, r := range matches {
			key := base64.RawURLEncoding.EncodeToString([]byte(r.id))
			row := joinedRow{l.clone(), append(slices.Clone(l.keys), key), l.denied || r.hidden()}
			for _, c := range p.columns {
				row.set(t.byName[p.Prefix+"_"+c.Name].slot, c.read(r))
			}
			joined = append(joined, row)
		}
	}
	return joined
}
