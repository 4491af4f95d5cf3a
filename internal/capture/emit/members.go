package emit

import (
	"encoding/binary"
	"slices"
	"strings"
	"sync"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	// MaxMembers keeps one table's Members within about 25 MB.
	MaxMembers = 5_000_000
	// maxStoredMembers keeps a checkpoint within 1 MB.
	maxStoredMembers = 100_000
)

// Members knows which rows the output may hold, so that the other rows of a table's hierarchy draw no delete. It errs only
// towards a needless delete: it keeps 32 bits of each id, and forgets none. It is safe for concurrent use.
//
// Without a stored copy it is filled by listing the table. That misses the rows that have left already, so it is in doubt,
// and takes any row for a member, until those have been seen.
type Members struct {
	mu sync.Mutex
	// hashes are sorted, and split by their first byte to keep an insertion short.
	hashes [256][]uint32
	count  int
	// listedAt is 0 while the table has yet to be listed.
	listedAt, doubtUntil servicenow.Stamp
}

// NewMembers carries on from what is stored. If that is nil, departures are followed only from now on, so none is owed.
func NewMembers(stored *checkpoint.Departures) *Members {
	m := &Members{}
	switch {
	case stored == nil:
	case stored.Members == nil:
		m.doubtUntil = checkpoint.OpenDoubt
	default:
		m.listedAt, m.doubtUntil = stored.Members.ListedAt, stored.Members.DoubtUntil
		for packed := range slices.Chunk(stored.Members.Hashes, 4) {
			m.insert(binary.BigEndian.Uint32(packed))
		}
	}
	return m
}

func hashOf(id string) uint32 {
	k := keyOf(strings.ToLower(id))
	return binary.BigEndian.Uint32(k[:])
}

func (m *Members) insert(hash uint32) {
	bucket := &m.hashes[hash>>24]
	if at, found := slices.BinarySearch(*bucket, hash); !found && m.count < MaxMembers {
		*bucket = slices.Insert(*bucket, at, hash)
		m.count++
	}
}

// Add notes a row of the table. It does nothing to nil Members.
func (m *Members) Add(id string) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.insert(hashOf(id))
}

// IsFull reports whether there is no room for more, so that every row counts as a member.
func (m *Members) IsFull() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.count >= MaxMembers
}

// mayHold reports whether a row that was outside the table at a stamp may have been sent before.
func (m *Members) mayHold(id string, stamp servicenow.Stamp) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	hash := hashOf(id)
	_, found := slices.BinarySearch(m.hashes[hash>>24], hash)
	return found || stamp <= m.doubtUntil || m.count >= MaxMembers
}

// ListedAt is when all of the table's rows had been added, or 0.
func (m *Members) ListedAt() servicenow.Stamp {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.listedAt
}

// Listed says that all of the table's rows have been added by now, or will be as they are sent.
func (m *Members) Listed(now servicenow.Stamp) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listedAt = now
}

// EndDoubt says that each row that left before the listing has been seen, or has a change that is stamped by now.
func (m *Members) EndDoubt(now servicenow.Stamp) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.doubtUntil == checkpoint.OpenDoubt {
		m.doubtUntil = now
	}
}

// stored is nil if the next run has to list the table.
func (m *Members) stored() *checkpoint.Members {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.listedAt == 0 || m.count > maxStoredMembers {
		return nil
	}
	stored := &checkpoint.Members{ListedAt: m.listedAt, DoubtUntil: m.doubtUntil}
	for _, hash := range slices.Concat(m.hashes[:]...) {
		stored.Hashes = binary.BigEndian.AppendUint32(stored.Hashes, hash)
	}
	return stored
}
