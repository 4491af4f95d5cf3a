package emit

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// sentVersions holds the latest version sent of each id, for stamps that have not settled, and a digest of them per slice of
// time. Past its capacity it forgets, which costs duplicates and never rows.
type sentVersions struct {
	versions map[key]version
	digests  map[servicenow.Stamp]checkpoint.Digest
	slice    servicenow.Stamp
	capacity int
	settled  servicenow.Stamp
	// newest and forgotten are the latest stamps of a row that was offered, and of one that found no room.
	newest, forgotten servicenow.Stamp
	// tracks counts the calls of track. unconfirmed lists what was put since the last track that is known to be
	// acknowledged, which an orderly stop must not name as sent.
	tracks      int64
	unconfirmed []putKey
	// pages are told of each version that is sent or forgotten.
	pages []*Page
}

type putKey struct {
	key key
	// track is the first that covers it.
	track int64
}

func newSentVersions(capacity int, slice, settled servicenow.Stamp) *sentVersions {
	return &sentVersions{
		versions: map[key]version{}, digests: map[servicenow.Stamp]checkpoint.Digest{}, slice: slice, capacity: capacity,
		settled: settled, newest: servicenow.Beginning, forgotten: servicenow.Beginning,
	}
}

// sliceWidth keeps a checkpoint to about 180 digests.
func sliceWidth(window servicenow.Stamp) servicenow.Stamp { return max(1, window/120) }

func (m *sentVersions) get(k key) (v version, remembered bool) {
	v, remembered = m.versions[k]
	return v, remembered
}

func (m *sentVersions) isEmpty() bool { return len(m.versions) == 0 }

func (m *sentVersions) isFull() bool { return len(m.versions) >= m.capacity }

func (m *sentVersions) isNews(k key, v version) bool {
	held, ok := m.versions[k]
	return !ok || v.after(held)
}

// put reports false if there was no room.
func (m *sentVersions) put(k key, v version) bool {
	m.remove(k)
	for _, page := range m.pages {
		page.note(k, v, true)
	}
	if v.stamp < m.settled {
		return true
	}
	if !v.isDelete() {
		m.newest = max(m.newest, v.stamp)
	}
	if m.isFull() {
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

func (m *sentVersions) remove(k key) {
	if held, ok := m.versions[k]; ok {
		delete(m.versions, k)
		m.toggleDigest(k, held)
	}
}

// toggleDigest leaves deletes out, because a listing after a restart cannot show them.
func (m *sentVersions) toggleDigest(k key, v version) {
	if v.isDelete() {
		return
	}
	slice := m.sliceOf(v.stamp)
	if m.digests[slice] ^= digestOf(k, v); m.digests[slice] == 0 {
		delete(m.digests, slice)
	}
}

func (m *sentVersions) sliceOf(stamp servicenow.Stamp) servicenow.Stamp { return stamp - stamp%m.slice }

// forgetBefore forgets what can no longer be listed.
func (m *sentVersions) forgetBefore(settled servicenow.Stamp) {
	if settled <= m.settled {
		return
	}
	m.settled = settled
	before := len(m.versions)
	for k, v := range m.versions {
		if v.stamp < settled {
			m.remove(k)
			for _, page := range m.pages {
				page.note(k, v, false)
			}
		}
	}
	// A map keeps the room that it once needed, and so does a clone.
	if len(m.versions) < before/4 {
		m.versions = maps.Collect(maps.All(m.versions))
	}
}

// track describes the versions for a checkpoint.
func (m *sentVersions) track(position checkpoint.Position) checkpoint.Track {
	m.tracks++
	return checkpoint.Track{Position: position, Settled: m.settled, Slice: int64(m.slice), Digests: maps.Clone(m.digests), Serial: m.tracks}
}

// confirm notes that a track has been acknowledged.
func (m *sentVersions) confirm(acked checkpoint.Track) {
	for len(m.unconfirmed) > 0 && m.unconfirmed[0].track <= acked.Serial {
		m.unconfirmed = m.unconfirmed[1:]
	}
}

// maxSentListed keeps a checkpoint within about 400 KB.
const maxSentListed = 20_000

// acknowledged lists the versions that acked covers. This may have run ahead of it.
func (m *sentVersions) acknowledged(acked checkpoint.Track) []byte {
	if len(m.versions) > maxSentListed {
		return nil
	}
	m.confirm(acked)
	ahead := map[key]bool{}
	for _, put := range m.unconfirmed {
		ahead[put.key] = true
	}
	var digests []checkpoint.Digest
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
func (m *sentVersions) adopt(listed *sentVersions, stored checkpoint.Track, bySlice func(key, version) bool) {
	named := namedIn(stored)
	for k, v := range listed.versions {
		slice := listed.sliceOf(v.stamp)
		if (bySlice(k, v) && listed.digests[slice] == stored.Digests[slice]) || named[digestOf(k, v)] {
			m.put(k, v)
		}
	}
}

// namedIn returns the versions that an orderly stop listed.
func namedIn(stored checkpoint.Track) map[checkpoint.Digest]bool {
	named := map[checkpoint.Digest]bool{}
	for packed := range slices.Chunk(stored.Sent, 8) {
		named[checkpoint.Digest(binary.BigEndian.Uint64(packed))] = true
	}
	return named
}
