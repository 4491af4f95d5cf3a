package fake

import (
	"cmp"
	"math"
	"slices"
)

// latest is the moment to read at for the primary's view.
const latest = math.MaxInt64

// smallTable is the size up to which a scan is cheaper than planning.
const smallTable = 64

// search finds the first rows of a query's answer, before ACLs.
type search struct {
	in         *Instance
	table      *table
	query      *query
	want       int    // how many rows are needed
	count      bool   // total must count the rest too
	asOf       int64  // a replica's moment, or latest
	anyDomain  bool   // sysparm_query_no_domain
	tieBreaker uint64 // 0 puts ties in id order

	rows  []*Record
	total int
}

func (s *search) run() {
	s.rows, s.total = nil, 0
	if s.query.noRows || s.table.access.DeniedAsEmpty {
		return
	}
	s.in.refreshView(s.table, s.asOf)
	sorted := false
	switch order := s.query.order; {
	case s.table.store.byID.Len() <= smallTable:
		s.table.each(s.consider)
	case s.lookUp():
	case len(order) == 0:
		// Shuffling a large table for each request would cost too much, so only its direction varies.
		sorted = s.scan(s.boundedColumn(), s.tieBreaker%2 == 1, true)
	case len(order[0].path.hops) == 0 && order[0].path.column.indexable():
		exact := order[0].path.is(idColumn) || len(order) > 1 && order[1].path.is(idColumn) && order[1].descending == order[0].descending
		sorted = s.scan(order[0].path.column, order[0].descending, exact)
	default:
		s.table.each(s.consider)
	}
	found := len(s.rows)
	s.table.eachReplaced(s.asOf, s.consider)
	if !sorted || len(s.rows) > found {
		slices.SortFunc(s.rows, s.comparer())
	}
	s.rows = s.rows[:min(len(s.rows), s.want)]
}

func (s *search) matches(r *Record) bool {
	return r.since <= s.asOf && s.query.matches(r) && (s.anyDomain || s.in.inDomain(r))
}

func (s *search) consider(r *Record) {
	if s.matches(r) {
		s.rows = append(s.rows, r)
		s.total++
	}
}

// eachReplaced visits the versions that have been replaced or deleted since asOf.
func (t *table) eachReplaced(asOf int64, visit func(*Record)) {
	for _, old := range slices.Backward(t.store.history) {
		if old.until <= asOf {
			return
		}
		if old.class.isA(t) {
			visit(old.Record)
		}
	}
}

// lookUp answers the query by key, if every block names its rows by one.
func (s *search) lookUp() bool {
	var keys []*term
	for _, b := range s.query.blocks {
		i := slices.IndexFunc(b, func(g group) bool {
			return !slices.ContainsFunc(g, func(t *term) bool { return !s.isKey(t) })
		})
		if i < 0 {
			return false
		}
		keys = append(keys, b[i]...)
	}
	seen := map[*Record]bool{}
	for _, t := range keys {
		for _, value := range t.values {
			s.table.eachEqual(t.path.column, value, func(r *Record) {
				if !seen[r] {
					seen[r] = true
					s.consider(r)
				}
			})
		}
	}
	return true
}

var keyColumns = []string{"sys_id", "correlation_id", "number", "element_id", "documentkey", "name"}

func (s *search) isKey(t *term) bool {
	c := t.path.column
	return (t.op == opEqual || t.op == opIn) && len(t.path.hops) == 0 && c.indexable() &&
		(slices.Contains(keyColumns, c.Name) || slices.Contains(s.table.access.Unique, c.Name))
}

// boundedColumn picks the index for a query that has no order.
func (s *search) boundedColumn() *column {
	for _, name := range []string{"sys_id", "sys_updated_on", "sys_created_on"} {
		c := s.table.byName[name]
		if c != nil && !slices.ContainsFunc(s.query.blocks, func(b block) bool { return b.span(c, s.in.collation, nil, "") == span{} }) {
			return c
		}
	}
	return idColumn
}

// scan walks the index on c until it has enough rows. Unless the index's order is exactly the one asked for, it also
// takes the rest of the last tie, for sorting. It returns exact.
func (s *search) scan(c *column, descending, exact bool) bool {
	x, compare := s.table.index(c), c.comparer(s.in.collation)
	full := false
	visit := func(r *Record) bool {
		if !s.matches(r) {
			return true
		}
		if !full && len(s.rows) >= s.want {
			full = exact || len(s.rows) == 0 || compare(c.read(r), c.read(s.rows[len(s.rows)-1])) != 0
		}
		if !full {
			s.rows = append(s.rows, r)
		}
		s.total++
		return !full || s.count
	}
	ranges := s.query.ranges(x, s.in.collation)
	if descending {
		slices.Reverse(ranges)
	}
	for _, stretch := range ranges {
		down := func(r *Record) bool { return x.compare(r, stretch.from) >= 0 && visit(r) }
		switch {
		case !descending:
			x.AscendGreaterOrEqual(stretch.from, func(r *Record) bool {
				return (stretch.to == nil || x.compare(r, stretch.to) <= 0) && visit(r)
			})
		case stretch.to == nil:
			x.Descend(down)
		default:
			x.DescendLessOrEqual(stretch.to, down)
		}
	}
	return exact
}

func (s *search) comparer() func(a, b *Record) int {
	comparers := make([]func(a, b string) int, len(s.query.order))
	for i, key := range s.query.order {
		comparers[i] = key.path.column.comparer(s.in.collation)
	}
	return func(a, b *Record) int {
		for i := range s.query.order {
			key := &s.query.order[i]
			if order := comparers[i](key.path.read(a), key.path.read(b)); order != 0 {
				if key.descending {
					return -order
				}
				return order
			}
		}
		if s.tieBreaker == 0 {
			return s.in.collation.compare(a.id, b.id)
		}
		return cmp.Compare(scramble(s.tieBreaker, a.id), scramble(s.tieBreaker, b.id))
	}
}

// scramble is a seeded hash that, unlike hash/maphash, is the same in every process.
func scramble(seed uint64, text string) uint64 {
	for i := range len(text) {
		seed = (seed ^ uint64(text[i])) * 0x9e3779b97f4a7c15
		seed ^= seed >> 29
	}
	return seed
}
