package fake

import (
	"slices"
	"time"
	"unicode"
)

// span bounds a column's values, inclusively. It may be too wide, since every row is still tested, but never too narrow.
type span struct {
	low, high string
	bounded   bool // high applies
	empty     bool
}

func (t *term) span() span {
	switch t.op {
	case opEmpty:
		return span{bounded: true}
	case opEqual, opIn, opBetween:
		if len(t.values) == 0 {
			return span{empty: true}
		}
		return span{low: t.values[0], high: t.values[len(t.values)-1], bounded: true}
	case opAtLeast, opGreater:
		return span{low: t.values[0]}
	case opAtMost, opLess:
		return span{high: t.values[0], bounded: true}
	case opStartsWith:
		return span{low: t.values[0], high: t.values[0] + string(unicode.MaxRune), bounded: true}
	default:
		return span{}
	}
}

func (s span) union(o span, compare func(a, b string) int) span {
	if s.empty {
		return o
	}
	if o.empty {
		return s
	}
	if compare(o.low, s.low) < 0 {
		s.low = o.low
	}
	if compare(o.high, s.high) > 0 {
		s.high = o.high
	}
	s.bounded = s.bounded && o.bounded
	return s
}

func (s span) intersect(o span, compare func(a, b string) int) span {
	if compare(o.low, s.low) > 0 {
		s.low = o.low
	}
	if o.bounded && (!s.bounded || compare(o.high, s.high) < 0) {
		s.high, s.bounded = o.high, true
	}
	s.empty = s.empty || o.empty || s.bounded && compare(s.low, s.high) > 0
	return s
}

// span bounds c over the rows that the block can match. With fixed set, it considers only rows whose fixed column
// holds the given value, which is how a keyset condition yields an id to seek to.
func (b block) span(c *column, collation *collator, fixed *column, value string) span {
	compare := c.comparer(collation)
	var all span
	for _, g := range b {
		either := span{empty: true}
		for _, t := range g {
			switch {
			case fixed != nil && t.path.is(fixed) && !t.holds(value):
			case t.path.is(c):
				either = either.union(t.span(), compare)
			default:
				either = span{}
			}
		}
		all = all.intersect(either, compare)
	}
	return all
}

// keyRange is an inclusive stretch of an index. A nil to is the index's end.
type keyRange struct{ from, to *Record }

// ranges returns disjoint stretches of x, in order, that hold every row which the query can match.
func (q *query) ranges(x *index, collation *collator) (merged []keyRange) {
	var all []keyRange
	for _, b := range q.blocks {
		if s := b.span(x.column, collation, nil, ""); !s.empty {
			r := keyRange{from: b.searchKey(x.column, collation, s.low, -1)}
			if s.bounded {
				r.to = b.searchKey(x.column, collation, s.high, +1)
			}
			all = append(all, r)
		}
	}
	slices.SortFunc(all, func(a, b keyRange) int { return x.compare(a.from, b.from) })
	for _, r := range all {
		last := len(merged) - 1
		switch {
		case last < 0 || merged[last].to != nil && x.compare(r.from, merged[last].to) > 0:
			merged = append(merged, r)
		case merged[last].to != nil && (r.to == nil || x.compare(r.to, merged[last].to) > 0):
			merged[last].to = r.to
		}
	}
	return merged
}

// searchKey returns the first (side -1) or last (side +1) position that the block can match among rows with c = value.
func (b block) searchKey(c *column, collation *collator, value string, side int8) *Record {
	key := &Record{}
	key.set(c.slot, value)
	if c.slot == slotID {
		return key
	}
	switch ids := b.span(idColumn, collation, c, value); {
	case ids.empty:
		key.edge = -side
	case side < 0:
		key.id = ids.low
	case ids.bounded:
		key.id = ids.high
	default:
		key.edge = side
	}
	return key
}

// shardsVisited counts the daily shards of a rotated table that the query's window on sys_created_on touches.
func (in *Instance) shardsVisited(t *table, q *query) (n int) {
	if t.Shards == 0 {
		return 0
	}
	created := t.byName["sys_created_on"]
	today := in.now().Truncate(24 * time.Hour)
	for age := range t.Shards {
		day := today.AddDate(0, 0, -age)
		shard := span{low: Stamp(day), high: Stamp(day.Add(24*time.Hour - time.Second)), bounded: age > 0}
		if age == t.Shards-1 {
			shard.low = ""
		}
		if slices.ContainsFunc(q.blocks, func(b block) bool {
			return !b.span(created, in.collation, nil, "").intersect(shard, created.comparer(in.collation)).empty
		}) {
			n++
		}
	}
	return n
}
