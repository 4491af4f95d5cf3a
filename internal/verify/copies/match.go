package copies

import (
	"cmp"
	"slices"
)

// outcome is what the destination shows of a source record.
type outcome uint8

const (
	absent outcome = iota
	// held means that it has a copy of its own.
	held
	// contested means that the copy which it would take may be that of an identical record outside the window.
	contested
	// replaced means that compaction may have removed it for a later record of its key and partition, which is there.
	replaced
	// overtaken is replaced by a record of another partition or Hermes cluster, whose copy does not show that it has had its turn.
	overtaken
	// erased means that compaction may have removed it for a tombstone, and then the tombstone.
	erased
)

type stampedContent struct {
	content digest
	stamp   int64
}

// matcher gives each source record of a family a copy that no other has. It keeps its maps only to spare making them anew.
type matcher struct {
	// tombstonesSince is the stamp from which compaction has to spare a tombstone.
	tombstonesSince int64
	// stamped and unstamped count the copies that are not taken yet, and rivals the neighbours that are owed an unstamped one.
	stamped           map[stampedContent]int
	unstamped, rivals map[digest]int
}

func newMatcher(tombstonesSince int64) *matcher {
	return &matcher{tombstonesSince, map[stampedContent]int{}, map[digest]int{}, map[digest]int{}}
}

// match returns the family's source records, which it moves to the front, and the outcome of each.
func (m *matcher) match(family []entry) ([]entry, []outcome) {
	clear(m.stamped)
	clear(m.unstamped)
	clear(m.rivals)
	sources := family[:0]
	for _, e := range family {
		switch e.role {
		case copied:
			m.stamped[stampedContent{e.content, e.stamp}]++
		case restamped:
			m.unstamped[e.content]++
		default:
			sources = append(sources, e)
		}
	}
	slices.SortFunc(sources, byClaim)
	outcomes := make([]outcome, len(sources))
	for i, e := range sources {
		if exact := (stampedContent{e.content, e.stamp}); m.stamped[exact] > 0 {
			m.stamped[exact]--
			outcomes[i] = held
		} else if e.role == neighbour {
			m.rivals[e.content]++
		}
	}
	for i, e := range sources {
		if outcomes[i] == absent {
			outcomes[i] = m.takeUnstamped(e)
		}
	}
	if len(sources) > 0 && sources[0].compactable {
		m.allowForCompaction(sources, outcomes)
	}
	return sources, outcomes
}

// byClaim says which of several identical records get the copies. The oldest do, since copying goes in order; but compaction
// keeps the newest.
func byClaim(a, b entry) int {
	if a.compactable {
		a, b = b, a
	}
	return cmp.Or(cmp.Compare(a.sourceStamp, b.sourceStamp), cmp.Compare(a.offset, b.offset))
}

func (m *matcher) takeUnstamped(e entry) outcome {
	left := m.unstamped[e.content]
	switch {
	case left == 0:
		return absent
	case e.role == neighbour:
		return held
	}
	if m.unstamped[e.content]--; left > m.rivals[e.content] {
		return held
	}
	return contested
}

// allowForCompaction takes the records of one key.
func (m *matcher) allowForCompaction(sources []entry, outcomes []outcome) {
	var present, oldTombstones latest
	for i, e := range sources {
		if outcomes[i] == held {
			present.add(e)
		} else if e.tombstone && e.stamp < m.tombstonesSince {
			oldTombstones.add(e)
		}
	}
	for i, e := range sources {
		switch {
		case outcomes[i] == held:
		case slices.ContainsFunc(present, func(later entry) bool { return e.sharesPartition(later) && e.precedes(later) }):
			outcomes[i] = replaced
		case slices.ContainsFunc(present, e.precedes):
			outcomes[i] = overtaken
		case len(present) == 0 && (slices.Contains(oldTombstones, e) || slices.ContainsFunc(oldTombstones, e.precedes)):
			outcomes[i] = erased
		}
	}
}

// latest keeps the last entry of each source partition.
type latest []entry

func (l *latest) add(e entry) {
	if at := slices.IndexFunc(*l, e.sharesPartition); at < 0 {
		*l = append(*l, e)
	} else if (*l)[at].precedes(e) {
		(*l)[at] = e
	}
}

func (e entry) sharesPartition(other entry) bool {
	return e.side == other.side && e.partition == other.partition
}

// precedes goes by timestamps only where no offsets give an order.
func (e entry) precedes(other entry) bool {
	if e.sharesPartition(other) {
		return e.offset < other.offset
	}
	return e.sourceStamp < other.sourceStamp
}
