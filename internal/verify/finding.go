package verify

import (
	"strings"
)

// row is one that the pipeline should have written.
type row struct {
	id rowID
	version
}

// finding is how a record compares with its row. A later one in the list is worse.
type finding uint8

const (
	equal finding = iota
	// changing is a row that changed during the run, and whose new state is not there yet.
	changing
	// ahead is a record newer than the row as it was read. It does not outlast the recheck.
	ahead
	unknown
	stale
	missing
	ghost
)

func (f finding) isLoss() bool { return f >= stale }

// isOfRow reports whether the finding can be checked by reading the row again.
func (f finding) isOfRow() bool { return f != ghost && f != changing }

// expectation is what a topic should hold for a row.
type expectation struct {
	row
	// topic is nil for a row that reaches none that can be read.
	topic *topic
	// key finds the entry. It is the row's id unless the topic's layout is by key.
	key rowID
	// content is the hash of the value, or 0 where the version will do.
	content uint64
	// learntHolds means that the places in which the layout guessed the version to be are right for this row.
	learntHolds bool
	finding     finding
}

// difference is an expectation that was not met. For a ghost it has the version of the record.
type difference = expectation

func idsOf(differences []difference) []rowID {
	ids := make([]rowID, len(differences))
	for i, d := range differences {
		ids[i] = d.id
	}
	return ids
}

// check judges the record that the topic held when it was last read.
func (want expectation) check(t *comparedTable) finding {
	e, found := want.topic.entries.find(want.key)
	if !found || e.is(deleted) {
		return missing
	}
	held := e.version()
	if e.is(learnt) && !want.learntHolds {
		held = noVersion
	}
	if held.stamp != noStamp && !strings.HasSuffix(t.Table.CursorField, "sys_updated_on") && t.Table.FullRefresh == 0 {
		held.mod = noMod // An update that leaves the cursor alone is not the reader's to find.
	}
	order, known := held.compare(want.version)
	switch {
	case order < 0:
		return stale
	case order > 0 && t.isView():
		return equal // Another row with this id is the newest.
	case order > 0:
		return ahead
	case known && !want.topic.comparesContent, want.content != 0 && e.content == want.content:
		return equal
	case want.topic.isDump() && want.stamp == noStamp:
		return equal // A dump can say no more of a row with no stamp.
	case want.content == 0 || e.content == 0 || !t.rehearsal.Repeatable || t.isView():
		return unknown
	}
	return stale
}
