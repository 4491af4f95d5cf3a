package emit

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/servicenow"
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
	stamp servicenow.Stamp
	mod   int32
	state state
}

func versionOf(row *servicenow.Record, s state) version {
	return version{stamp: row.Stamp, mod: row.ModCount, state: s}
}

// deletedAt outranks every version of its second.
func deletedAt(stamp servicenow.Stamp) version { return version{stamp: stamp, mod: math.MaxInt32} }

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

func digestOf(k key, v version) checkpoint.Digest {
	var buffer [32]byte
	data := append(buffer[:0], k[:]...)
	data = binary.BigEndian.AppendUint64(data, uint64(v.stamp))
	data = binary.BigEndian.AppendUint32(data, uint32(v.mod))
	sum := sha256.Sum256(append(data, byte(v.state)))
	return checkpoint.Digest(binary.BigEndian.Uint64(sum[:]))
}
