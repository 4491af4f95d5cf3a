package fake

import (
	"cmp"
	"slices"
	"strconv"
)

// Row holds a record's raw values by column name.
type Row map[string]string

// Record is one version of a row. It never changes once committed.
type Record struct {
	id, updated, created string
	class                *table
	shared               *template
	own                  []cell // the values that differ from shared
	since                int64  // when this version was committed, in Unix nanoseconds
	modCount             int32
	edge                 int8 // in a search key, -1 sorts before every id and +1 after
}

// The slots of the values that a Record holds in fields of its own.
const (
	slotID = iota
	slotUpdated
	slotCreated
	slotModCount
	slotClass
	fixedSlots
)

var idColumn = &column{Column: Column{Name: "sys_id", Type: "GUID"}, slot: slotID}

type cell struct {
	slot  int
	value string
}

// template holds, by slot, the values that many seeded rows share.
type template struct {
	values []string
	quoted []string // as JSON
}

// ID returns the record's sys_id.
func (r *Record) ID() string { return r.id }

// Get returns a raw value, or "" if there is no such column.
func (r *Record) Get(field string) string {
	if c := r.class.byName[field]; c != nil {
		return c.read(r)
	}
	return ""
}

// Row returns all raw values.
func (r *Record) Row() Row { return r.rowAs(r.class) }

func (r *Record) rowAs(t *table) Row {
	row := make(Row, len(t.columns))
	for _, c := range t.columns {
		row[c.Name] = c.read(r)
	}
	return row
}

func (r *Record) value(slot int) string {
	switch slot {
	case slotID:
		return r.id
	case slotUpdated:
		return r.updated
	case slotCreated:
		return r.created
	case slotModCount:
		return strconv.Itoa(int(r.modCount))
	case slotClass:
		return r.class.Name
	}
	for _, c := range r.own {
		if c.slot == slot {
			return c.value
		}
	}
	if r.shared != nil && slot < len(r.shared.values) {
		return r.shared.values[slot]
	}
	return ""
}

// set is for records that are not committed yet.
func (r *Record) set(slot int, value string) {
	switch slot {
	case slotID:
		r.id = value
	case slotUpdated:
		r.updated = value
	case slotCreated:
		r.created = value
	case slotModCount:
		n, _ := strconv.ParseInt(value, 10, 32)
		r.modCount = int32(n)
	case slotClass:
	default:
		if i := slices.IndexFunc(r.own, func(c cell) bool { return c.slot == slot }); i >= 0 {
			r.own[i].value = value
		} else if r.value(slot) != value {
			r.own = append(r.own, cell{slot, value})
		}
	}
}

func (r *Record) setAll(values Row) {
	for name, value := range values {
		if c := r.class.mustColumn(name); c.kind != kindJournal {
			r.set(c.slot, value)
		}
	}
}

func (r *Record) clone() *Record {
	next := *r
	next.own = slices.Clone(r.own)
	return &next
}

func (r *Record) hidden() bool {
	if s := r.class.store; len(s.hidden) > 0 && s.hidden[s.collation.fold(r.id)] {
		return true
	}
	for t := r.class; t != nil; t = t.parent {
		if t.hideIf != nil && t.hideIf(r) {
			return true
		}
	}
	return false
}

func (r *Record) displayValue() string {
	for t := r.class; t != nil; t = t.parent {
		if t.Display != "" {
			return r.Get(t.Display)
		}
	}
	return cmp.Or(r.Get("number"), r.Get("name"))
}
