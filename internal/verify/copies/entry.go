package copies

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/plugin/kafkaio"
)

// maxKeyBytes is as much of a key as a finding shows.
const maxKeyBytes = 256

// role says why a record was read.
type role uint8

const (
	// wanted is a source record of the window.
	wanted role = iota
	// neighbour is a source record outside the window. It matters only if it can explain what the destination holds.
	neighbour
	// copied is a destination record that kept its timestamp, and restamped one that was given the time of writing.
	copied
	restamped
)

// digest stands for a record's key, value and headers.
type digest [16]byte

// entry is all that is kept of a record.
type entry struct {
	// family is shared by the records that have to be judged together: those of one content, or under compaction of one key.
	family  uint64
	content digest
	// stamp is the timestamp of the copy, and sourceStamp the source record's own. Both are in milliseconds.
	stamp, sourceStamp int64
	offset             int64
	partition          int32
	// side is the index of the source.
	side uint8
	role role
	// compactable means that a later record of its key may replace it.
	compactable, tombstone bool
	// keyed tells an empty key from none. Only a wanted record has it, and key holds up to one byte more than is shown.
	keyed bool
	key   string
}

func compareEntries(a, b entry) int {
	if a.family != b.family {
		return cmp.Compare(a.family, b.family)
	}
	return cmp.Compare(a.stamp, b.stamp)
}

// storedEntry is an entry without its key, as encoding/binary needs it.
type storedEntry struct {
	Family                        uint64
	Content                       digest
	Stamp, SourceStamp, Offset    int64
	Partition                     int32
	Side                          uint8
	Role                          role
	Compactable, Tombstone, Keyed bool
}

func encodeEntry(e entry) ([]byte, error) {
	data, err := binary.Append(nil, binary.LittleEndian, &storedEntry{
		e.family, e.content, e.stamp, e.sourceStamp, e.offset, e.partition, e.side, e.role, e.compactable, e.tombstone, e.keyed,
	})
	return append(data, e.key...), err
}

func decodeEntry(data []byte) (entry, error) {
	var s storedEntry
	n, err := binary.Decode(data, binary.LittleEndian, &s)
	return entry{
		s.Family, s.Content, s.Stamp, s.SourceStamp, s.Offset, s.Partition, s.Side, s.Role, s.Compactable, s.Tombstone, s.Keyed,
		string(data[n:]),
	}, err
}

// digester makes the entries of one replication. It is not safe for concurrent use.
type digester struct {
	// mark is the value of the header that the loop guard adds to a copy.
	mark      []byte
	compacted bool

	hash    hash.Hash
	scratch []byte
}

func newDigester(mark []byte, compacted bool) *digester {
	return &digester{mark: mark, compacted: compacted, hash: sha256.New()}
}

// entryOf takes a record that is in the destination, or should be.
func (d *digester) entryOf(r *kgo.Record) entry {
	e := entry{stamp: r.Timestamp.UnixMilli(), compactable: d.compacted && r.Key != nil, tombstone: r.Value == nil}
	d.hash.Reset()
	d.add(r.Key)
	if e.compactable {
		e.family = binary.LittleEndian.Uint64(d.sum())
	}
	d.add(r.Value)
	for _, header := range r.Headers {
		// It is left out whether or not the guard is on today, since it may have been when the record was copied.
		if header.Key != kafkaio.LoopHeader || !bytes.Equal(header.Value, d.mark) {
			d.add([]byte(header.Key))
			d.add(header.Value)
		}
	}
	if e.content = digest(d.sum()); !e.compactable {
		e.family = binary.LittleEndian.Uint64(e.content[:])
	}
	return e
}

// add puts the length first, so that neither null and empty nor two ways of splitting the same bytes are alike.
func (d *digester) add(field []byte) {
	length := int64(len(field))
	if field == nil {
		length = -1
	}
	d.scratch = binary.AppendVarint(d.scratch[:0], length)
	d.hash.Write(d.scratch)
	d.hash.Write(field)
}

func (d *digester) sum() []byte {
	d.scratch = d.hash.Sum(d.scratch[:0])
	return d.scratch
}
