package verify

import (
	"hash/maphash"
	"iter"
)

const chunkEntries = 1024

// index maps ids to entries. A Go map takes twice the memory, since its empty slots are as large as its full ones;
// here they are 4 bytes.
type index struct {
	// slots hold 1 + an item's number, by open addressing. At most half are used.
	slots  []uint32
	chunks []*[chunkEntries]item
	len    int
}

type item struct {
	id rowID
	entry
}

func newIndex() *index { return &index{slots: make([]uint32, 2)} }

func (x *index) item(n int) *item { return &x.chunks[n/chunkEntries][n%chunkEntries] }

// slot returns the id's slot, or the empty one where it belongs.
func (x *index) slot(id rowID) *uint32 {
	for i := maphash.Comparable(hashSeed, id); ; i++ {
		if slot := &x.slots[i&uint64(len(x.slots)-1)]; *slot == 0 || x.item(int(*slot-1)).id == id {
			return slot
		}
	}
}

func (x *index) find(id rowID) (e entry, found bool) {
	if slot := *x.slot(id); slot != 0 {
		return x.item(int(slot - 1)).entry, true
	}
	return entry{}, false
}

// get returns the zero value for an id that is absent.
func (x *index) get(id rowID) entry {
	e, _ := x.find(id)
	return e
}

func (x *index) set(id rowID, e entry) {
	slot := x.slot(id)
	if *slot == 0 {
		if x.len%chunkEntries == 0 {
			x.chunks = append(x.chunks, new([chunkEntries]item))
		}
		x.len++
		*slot = uint32(x.len)
	}
	*x.item(int(*slot - 1)) = item{id: id, entry: e}
	if 2*x.len > len(x.slots) {
		x.slots = make([]uint32, 2*len(x.slots))
		for n := range x.len {
			*x.slot(x.item(n).id) = uint32(n + 1)
		}
	}
}

func (x *index) all() iter.Seq2[rowID, entry] {
	return func(yield func(rowID, entry) bool) {
		for n := range x.len {
			if it := x.item(n); !yield(it.id, it.entry) {
				return
			}
		}
	}
}
