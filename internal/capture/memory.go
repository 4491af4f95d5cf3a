package capture

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"slices"
)

// state is what became of a version. The numbers go into checkpoints' digests, so they never change.
type state uint8

const (
	// absent is a row outside the filter, or a deleted row that a look-up did not find.
	absent state = 0
	// present outranks absent at the same version: a row was seen, whereas its absence may be a lagging replica's doing.
	present state = 1
	// superseded is a deleted row that is back with a later stamp.
	superseded state = 2
)

type version struct {
	stamp Stamp
	mod   int32
	state state
}

func (r *record) version(s state) version { return version{stamp: r.stamp, mod: r.mod, state: s} }

// deletedAt outranks every version of its second.
func deletedAt(stamp Stamp) version { return version{stamp: stamp, mod: math.MaxInt32} }

func (v version) isDelete() bool { return v.mod == math.MaxInt32 }

func (v version) after(other version) bool {
	return cmp.Or(cmp.Compare(v.stamp, other.stamp), cmp.Compare(v.mod, other.mod), cmp.Compare(v.state, other.state)) > 0
}

// key stands for an id in half the space of the text.
type key [16]byte

func keyOf(id string) key {
	sum := sha256.Sum256([]byte(id))
	return key(sum[:16])
}

func digestOf(k key, v version) Digest {
	var buffer [32]byte
	data := append(buffer[:0], k[:]...)
	data = binary.BigEndian.AppendUint64(data, uint64(v.stamp))
	data = binary.BigEndian.AppendUint32(data, uint32(v.mod))
	sum := sha256.Sum256(append(data, byte(v.state)))
	return Digest(binary.BigEndian.Uint64(sum[:]))
}

// memory holds the latest version sent of each id, for stamps that have not settled, and a digest of them per slice of
// time. Past its capacity it forgets, which costs duplicates and never rows.
type memory struct {
	versions map[key]version
	digests  map[Stamp]Digest
	slice    Stamp
	capacity int
	settled  Stamp
	// newest and forgotten are the latest stamps of a row that was offered, and of one that found no room.
	newest, forgotten Stamp
	// tracks counts the calls of track, and unconfirmed lists what was put since the last track that is known to be acknowledged.
	tracks      int64
	unconfirmed []putKey
}

type putKey struct {
	key key
	// track is the first that covers it.
	track int64
}

func newMemory(capacity int, slice, settled Stamp) *memory {
	return &memory{
		versions: map[key]version{}, digests: map[Stamp]Digest{}, slice: slice, capacity: capacity,
		settled: settled, newest: Beginning, forgotten: Beginning,
	}
}

// sliceWidth keeps a checkpoint to about 180 digests.
func sliceWidth(window Stamp) Stamp { return max(1, window/120) }

func (m *memory) isNews(k key, v version) bool {
	held, ok := m.versions[k]
	return !ok || v.after(held)
}

// put reports false if there was no room.
func (m *memory) put(k key, v version) bool {
	m.remove(k)
	if v.stamp < m.settled {
		return true
	}
	if !v.isDelete() {
		m.newest = max(m.newest, v.stamp)
	}
	if len(m.versions) >= m.capacity {
		m.forgotten = max(m.forgotten, v.stamp)
		return false
	}
	m.versions[k] = v
	m.toggleDigest(k, v)
	if m.tracks > 0 {
		m.unconfirmed = append(m.unconfirmed, putKey{key: k, track: m.tracks + 1})
	}
	return true
}

func (m *memory) remove(k key) {
	if held, ok := m.versions[k]; ok {
		delete(m.versions, k)
		m.toggleDigest(k, held)
	}
}

// toggleDigest leaves deletes out, because a listing after a restart cannot show them.
func (m *memory) toggleDigest(k key, v version) {
	if v.isDelete() {
		return
	}
	slice := m.sliceOf(v.stamp)
	if m.digests[slice] ^= digestOf(k, v); m.digests[slice] == 0 {
		delete(m.digests, slice)
	}
}

func (m *memory) sliceOf(stamp Stamp) Stamp { return stamp - stamp%m.slice }

// settle forgets what can no longer be listed.
func (m *memory) settle(settled Stamp) {
	if settled <= m.settled {
		return
	}
	m.settled = settled
	before := len(m.versions)
	for k, v := range m.versions {
		if v.stamp < settled {
			m.remove(k)
		}
	}
	// A map keeps the room that it once needed, and so does a clone.
	if len(m.versions) < before/4 {
		m.versions = maps.Collect(maps.All(m.versions))
	}
}

// track describes the memory for a checkpoint.
func (m *memory) track(position Position) Track {
	m.tracks++
	return Track{Position: position, Settled: m.settled, Slice: int64(m.slice), Digests: maps.Clone(m.digests), serial: m.tracks}
}

// confirm notes that a track has been acknowledged.
func (m *memory) confirm(acked Track) {
	for len(m.unconfirmed) > 0 && m.unconfirmed[0].track <= acked.serial {
		m.unconfirmed = m.unconfirmed[1:]
	}
}

// maxSentListed keeps a checkpoint within about 400 KB.
const maxSentListed = 20_000

// acknowledged lists the versions that acked covers. The memory may have run ahead of it.
func (m *memory) acknowledged(acked Track) []byte {
	if len(m.versions) > maxSentListed {
		return nil
	}
	m.confirm(acked)
	ahead := map[key]bool{}
	for _, put := range m.unconfirmed {
		ahead[put.key] = true
	}
	var digests []Digest
	for k, v := range m.versions {
		if !v.isDelete() && !ahead[k] {
			digests = append(digests, digestOf(k, v))
		}
	}
	slices.Sort(digests)
	var packed []byte
	for _, digest := range digests {
		packed = binary.BigEndian.AppendUint64(packed, uint64(digest))
	}
	return packed
}

// adopt takes from listed, which holds what the instance shows now, the versions that stored proves to have been
// acknowledged: by name, or, where bySlice allows, by their slice's digest.
func (m *memory) adopt(listed *memory, stored Track, bySlice func(version) bool) {
	named := map[Digest]bool{}
	for packed := range slices.Chunk(stored.Sent, 8) {
		named[Digest(binary.BigEndian.Uint64(packed))] = true
	}
	for k, v := range listed.versions {
		slice := listed.sliceOf(v.stamp)
		if (bySlice(v) && listed.digests[slice] == stored.Digests[slice]) || named[digestOf(k, v)] {
			m.put(k, v)
		}
	}
}
