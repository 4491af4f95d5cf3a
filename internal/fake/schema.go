package fake

import (
	"fmt"
	"slices"
)

// Table defines a table. The sys_ columns are added to it.
type Table struct {
	Name          string
	Parent        string // the class that it extends
	Columns       []Column
	NoUpdate      bool   // no sys_updated_on or sys_mod_count, as on log tables
	Shards        int    // above 0, the table is rotated, with one shard a day
	NoAuditDelete bool   // deletes leave no row in sys_audit_delete
	NumberPrefix  string // new rows get a "number" with this prefix
	Display       string // the column that references show; empty is number, then name
}

// Column defines a column. One that repeats an inherited name overrides it.
type Column struct {
	Name         string
	Type         string // the dictionary's internal_type; empty is string
	Reference    string // the table that a reference points to
	ReferenceKey string // the column that it points to; empty is sys_id
	MaxLength    int    // 0 is no limit
	Default      string
	Choices      []Choice
	ReadOnly     bool // silently dropped from writes
}

// Choice is a value that a column may hold, and its label.
type Choice struct{ Value, Label string }

type kind int

const (
	kindText kind = iota
	kindReference
	kindDateTime
	kindNumber
	kindCurrency
	kindBoolean
	kindJournal
)

// kinds is by internal type. Any other type is text.
var kinds = map[string]kind{
	"reference": kindReference, "domain_id": kindReference,
	"glide_date_time": kindDateTime, "due_date": kindDateTime,
	"integer": kindNumber, "longint": kindNumber, "decimal": kindNumber, "float": kindNumber, "percent_complete": kindNumber,
	"currency": kindCurrency, "price": kindCurrency,
	"boolean": kindBoolean,
	"journal": kindJournal, "journal_input": kindJournal, "journal_list": kindJournal,
}

type column struct {
	Column
	kind kind
	slot int
}

// read returns the column's raw value as the API shows it.
func (c *column) read(r *Record) string { return c.shown(r.value(c.slot)) }

func (c *column) shown(stored string) string {
	switch {
	case stored != "":
		return stored
	case c.kind == kindBoolean:
		return "false"
	case c.kind == kindCurrency:
		return "0"
	}
	return ""
}

type table struct {
	Table
	parent  *table
	store   *store
	own     []*column
	columns []*column // own and inherited
	byName  map[string]*column
	indexes []*index
	access  Access
	hideIf  func(*Record) bool
	view    *view
	numbers int // how many have been assigned

	listed    bool // in sys_db_object
	described int  // how many own columns are in sys_dictionary, plus one for the table's own row
}

// Define adds a table. It may take the name of a built-in table that has not been used yet.
func (in *Instance) Define(def Table) {
	defer in.lock()()
	in.define(def)
}

// AddColumn adds a column to a table and its subclasses.
func (in *Instance) AddColumn(table string, def Column) {
	defer in.lock()()
	in.addColumn(in.mustTable(table), def)
}

func (in *Instance) define(def Table) *table {
	if in.tables[def.Name] != nil {
		panic(fmt.Sprintf("fake: table %q is already defined", def.Name))
	}
	t := &table{Table: def}
	if def.Parent == "" {
		t.store = newStore(t, in.collation)
		t.declare(idColumn.Column, Column{Name: "sys_created_on", Type: "glide_date_time"}, Column{Name: "sys_created_by"})
		if !def.NoUpdate {
			t.declare(Column{Name: "sys_updated_on", Type: "glide_date_time"}, Column{Name: "sys_updated_by"},
				Column{Name: "sys_mod_count", Type: "integer"})
		}
	} else {
		t.parent = in.mustTable(def.Parent)
		t.store, t.NoUpdate = t.parent.store, t.parent.NoUpdate
		if t.parent.byName["sys_class_name"] == nil {
			in.addColumn(t.parent, Column{Name: "sys_class_name", Type: "sys_class_name"})
		}
	}
	t.declare(def.Columns...)
	t.inherit()
	in.tables[def.Name] = t
	in.defined = append(in.defined, t)
	if def.NumberPrefix != "" && t.byName["number"] == nil {
		in.addColumn(t, Column{Name: "number"})
	}
	return t
}

func (in *Instance) addColumn(t *table, def Column) {
	t.declare(def)
	for _, class := range in.defined {
		if class.isA(t) {
			class.inherit()
		}
	}
}

func (t *table) declare(defs ...Column) {
	for _, def := range defs {
		if def.Type == "" && def.Reference != "" {
			def.Type = "reference"
		} else if def.Type == "" {
			def.Type = "string"
		}
		t.own = append(t.own, &column{Column: def, kind: kinds[def.Type], slot: t.store.slot(def.Name)})
	}
}

func (t *table) inherit() {
	all := t.own
	if t.parent != nil {
		all = slices.Concat(t.parent.columns, t.own)
	}
	t.byName = make(map[string]*column, len(all))
	for _, c := range all {
		t.byName[c.Name] = c
	}
	t.columns = slices.DeleteFunc(slices.Clone(all), func(c *column) bool { return t.byName[c.Name] != c })
}

func (t *table) isA(base *table) bool {
	for ; t != nil; t = t.parent {
		if t == base {
			return true
		}
	}
	return false
}

func (t *table) mustColumn(name string) *column {
	c := t.byName[name]
	if c == nil {
		panic(fmt.Sprintf("fake: table %q has no column %q", t.Name, name))
	}
	return c
}

func (t *table) hidesField(name string) bool {
	for ; t != nil; t = t.parent {
		if slices.Contains(t.access.HiddenFields, name) {
			return true
		}
	}
	return false
}

// table returns the named table or nil. Built-in tables and the dictionary's rows are made on first use.
func (in *Instance) table(name string) *table {
	t := in.tables[name]
	if t == nil {
		if t = in.defineBuiltIn(name); t == nil {
			return nil
		}
	}
	in.describeSchema(t)
	return t
}

func (in *Instance) mustTable(name string) *table {
	t := in.table(name)
	if t == nil {
		panic(fmt.Sprintf("fake: no table %q", name))
	}
	return t
}
