package fake

import (
	"cmp"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/google/btree"
)

// store holds the rows of a root class and all its subclasses, among which an id is unique.
type store struct {
	collation *collator
	slots     map[string]int
	byID      *index
	hidden    map[string]bool    // by folded id
	deleted   map[string]*Record // by folded id, for Restore
	open      map[string]bool    // by folded id: rows that a pending commit has locked
	history   []oldVersion       // oldest first
}

type oldVersion struct {
	*Record
	until int64
}

func newStore(root *table, collation *collator) *store {
	s := &store{
		collation: collation,
		slots: map[string]int{
			"sys_id": slotID, "sys_updated_on": slotUpdated, "sys_created_on": slotCreated,
			"sys_mod_count": slotModCount, "sys_class_name": slotClass,
		},
		hidden:  map[string]bool{},
		deleted: map[string]*Record{},
		open:    map[string]bool{},
	}
	s.byID = newIndex(idColumn, collation)
	root.indexes = []*index{s.byID}
	return s
}

func (s *store) slot(name string) int {
	slot, ok := s.slots[name]
	if !ok {
		slot = len(s.slots)
		s.slots[name] = slot
	}
	return slot
}

// index orders a table's rows by one column, then by id.
type index struct {
	*btree.BTreeG[*Record]
	column  *column
	compare func(a, b *Record) int
}

func newIndex(c *column, collation *collator) *index {
	compareValues := collation.compare
	if c.kind == kindDateTime {
		compareValues = strings.Compare
	}
	compare := func(a, b *Record) int {
		if c.slot != slotID {
			if order := compareValues(a.value(c.slot), b.value(c.slot)); order != 0 {
				return order
			}
		}
		if a.edge != b.edge {
			return int(a.edge - b.edge)
		}
		return collation.compare(a.id, b.id)
	}
	return &index{btree.NewG(32, func(a, b *Record) bool { return compare(a, b) < 0 }), c, compare}
}

func (c *column) indexable() bool { return c.kind <= kindDateTime && c.slot != slotClass }

// index returns the table's index on c, which is built when first needed and maintained from then on.
func (t *table) index(c *column) *index {
	for _, x := range t.indexes {
		if x.column.slot == c.slot {
			return x
		}
	}
	x := newIndex(c, t.store.collation)
	t.each(func(r *Record) { x.ReplaceOrInsert(r) })
	t.indexes = append(t.indexes, x)
	return x
}

// rows yields the rows of the table and its subclasses in id order.
func (t *table) rows(yield func(*Record) bool) {
	t.store.byID.Ascend(func(r *Record) bool { return !r.class.isA(t) || yield(r) })
}

func (t *table) each(visit func(*Record)) {
	for r := range t.rows {
		visit(r)
	}
}

// eachEqual visits the rows that hold value in c, in id order.
func (t *table) eachEqual(c *column, value string, visit func(*Record)) {
	if c.slot == slotID {
		if r := t.find(value); r != nil {
			visit(r)
		}
		return
	}
	from, to := &Record{edge: -1}, &Record{edge: 1}
	from.set(c.slot, value)
	to.set(c.slot, value)
	t.index(c).AscendRange(from, to, func(r *Record) bool {
		visit(r)
		return true
	})
}

func (t *table) find(id string) *Record {
	if r, ok := t.store.byID.Get(&Record{id: id}); ok && r.class.isA(t) {
		return r
	}
	return nil
}

// replace swaps one version for the next in every index. before is nil for an insert, and after for a delete.
func replace(before, after *Record) {
	if before != nil {
		for t := before.class; t != nil; t = t.parent {
			for _, x := range t.indexes {
				if after == nil || !after.class.isA(t) || x.compare(before, after) != 0 {
					x.Delete(before)
				}
			}
		}
	}
	if after != nil {
		for t := after.class; t != nil; t = t.parent {
			for _, x := range t.indexes {
				x.ReplaceOrInsert(after)
			}
		}
	}
}

// transaction changes one row, and adds the audit or journal rows that go with the change.
type transaction struct {
	before, after *Record
	extra         []*Record
}

func (tx transaction) row() *Record { return cmp.Or(tx.after, tx.before) }

type pendingCommit struct {
	transaction
	due time.Time
}

func (in *Instance) commit(tx transaction, delay time.Duration) {
	tx.extra = append(tx.extra, in.fieldHistory(tx)...)
	if delay <= 0 {
		in.apply(tx, time.Now())
		return
	}
	tx.row().class.store.open[in.collation.fold(tx.row().id)] = true
	due := time.Now().Add(delay)
	i := sort.Search(len(in.pending), func(i int) bool { return in.pending[i].due.After(due) })
	in.pending = slices.Insert(in.pending, i, pendingCommit{tx, due})
}

func (in *Instance) commitDue() {
	for len(in.pending) > 0 && !in.pending[0].due.After(time.Now()) {
		next := in.pending[0]
		in.pending = in.pending[1:]
		in.apply(next.transaction, next.due)
	}
}

// lockRow returns a row that is about to be written. An open transaction holds the row's lock, so it commits first.
func (in *Instance) lockRow(t *table, id string) *Record {
	if t.store.open[in.collation.fold(id)] {
		i := slices.IndexFunc(in.pending, func(p pendingCommit) bool {
			return p.row().class.store == t.store && in.collation.compare(p.row().id, id) == 0
		})
		in.apply(in.pending[i].transaction, time.Now())
		in.pending = slices.Delete(in.pending, i, i+1)
	}
	return t.find(id)
}

func (in *Instance) apply(tx transaction, at time.Time) {
	in.version++
	s := tx.row().class.store
	delete(s.open, in.collation.fold(tx.row().id))
	if tx.after != nil {
		tx.after.since = at.UnixNano()
	} else {
		s.deleted[in.collation.fold(tx.before.id)] = tx.before
	}
	replace(tx.before, tx.after)
	for _, r := range tx.extra {
		r.since = at.UnixNano()
		replace(nil, r)
	}
	if in.options.History > 0 && tx.before != nil {
		horizon := at.Add(-in.options.History).UnixNano()
		for len(s.history) > 0 && s.history[0].until < horizon {
			s.history = s.history[1:]
		}
		s.history = append(s.history, oldVersion{tx.before, at.UnixNano()})
	}
}
