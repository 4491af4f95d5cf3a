package tail

import (
	"cmp"
	"slices"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// recentDeletions holds each deletion once, numbered in the order in which they were found.
type recentDeletions struct {
	// base is the stamp from which it is complete.
	base  servicenow.Stamp
	list  []numberedDeletion
	known map[string]bool // by the audit row's id
	next  int64
}

type numberedDeletion struct {
	deletion
	serial int64
}

func (r *recentDeletions) restartAt(base servicenow.Stamp) {
	r.base, r.list, r.known = base, nil, map[string]bool{}
}

// add reports false if there was no room.
func (r *recentDeletions) add(d deletion, capacity int) bool {
	switch {
	case r.known[d.AuditID] || d.Stamp < r.base:
		return true
	case len(r.list) >= capacity:
		return false
	}
	r.known[d.AuditID], r.list = true, append(r.list, numberedDeletion{d, r.next})
	r.next++
	return true
}

func (r *recentDeletions) since(serial int64) []numberedDeletion {
	at, _ := slices.BinarySearchFunc(r.list, serial, func(d numberedDeletion, serial int64) int { return cmp.Compare(d.serial, serial) })
	return r.list[at:]
}

func (r *recentDeletions) dropBefore(base servicenow.Stamp) {
	if base <= r.base {
		return
	}
	r.base = base
	r.list = slices.DeleteFunc(r.list, func(d numberedDeletion) bool {
		if d.Stamp < base {
			delete(r.known, d.AuditID)
		}
		return d.Stamp < base
	})
}
