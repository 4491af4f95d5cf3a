package verify

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/capture"
	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// topic is the latest state of each row in a Kafka topic or a dump.
type topic struct {
	name string
	// cluster is nil for a dump.
	cluster *pipeline.Cluster
	layout  layout
	// tables are those that the pipeline writes here.
	tables  []*table
	entries *index
	// keyed finds the row of a tombstone whose key is not its id.
	keyed map[uint64]rowID

	next                map[int32]int64 // by partition, the offset to read on from; nil until first read
	records, unreadable int
	oldest              capture.Stamp
	absent, trimmed     bool
}

// entry is small, since there is one for every row.
type entry struct {
	stamp capture.Stamp
	// content is 0 unless it is needed.
	content   uint64
	mod       int32
	written   uint32 // the record's time, in seconds
	partition int32
	// owner is 1 + the index in topic.tables, or one of the constants.
	owner int16
	flags flags
}

const unknownOwner, foreignOwner = 0, -1

type flags uint8

const (
	deleted flags = 1 << iota
	// maybeDeleted is a line of a dump whose stamp is empty, as a tombstone's would be.
	maybeDeleted
	learnt
	// claimed means that the scan met the row.
	claimed
)

func newTopic(name string, cluster *pipeline.Cluster) *topic {
	return &topic{name: name, cluster: cluster, entries: newIndex(), keyed: map[uint64]rowID{}, oldest: noStamp}
}

func (e entry) version() version { return version{stamp: e.stamp, mod: e.mod} }

func (e entry) is(f flags) bool { return e.flags&f != 0 }

// isBefore orders entries that no offset does.
func (e entry) isBefore(other entry) bool {
	if order, known := e.version().compare(other.version()); known && order != 0 {
		return order < 0
	}
	return e.written < other.written
}

// put keeps the last record of a partition, as a consumer or compaction would, even when that is an older version.
func (t *topic) put(id rowID, e entry) {
	before, seen := t.entries.find(id)
	// Rows of a view that share an id come in any order.
	unordered := before.partition != e.partition || t.cluster == nil || slices.ContainsFunc(t.tables, (*table).isView)
	if seen && unordered && e.isBefore(before) && (before.partition != e.partition || !before.is(deleted)) {
		return
	}
	e.flags |= before.flags & claimed
	t.entries.set(id, e)
	if e.stamp != noStamp && !e.is(deleted) && e.owner != foreignOwner && (t.oldest == noStamp || e.stamp < t.oldest) {
		t.oldest = e.stamp
	}
}

func (v *verifier) addRecord(ctx context.Context, t *topic, raw *kgo.Record) (err error) {
	r := &record{Record: raw, decode: func(data []byte) (decoded []byte) {
		if err == nil {
			decoded, err = t.tables[0].rehearsal.Decode(ctx, data)
		}
		return decoded
	}}
	t.records++
	e := entry{partition: raw.Partition, written: uint32(max(0, raw.Timestamp.Unix())), owner: t.ownerOf(r)}
	state, isLearnt := t.layout.version(r)
	e.stamp, e.mod = state.stamp, state.mod
	switch {
	case t.layout.isDelete(r):
		e.flags = deleted
		if e.stamp == noStamp {
			e.stamp = servicenow.StampOf(raw.Timestamp)
		}
	case isLearnt:
		e.flags, e.content = learnt, r.content()
	case v.Content || e.stamp == noStamp:
		e.content = r.content()
	}

	text := t.layout.id(r)
	id, known := t.keyed[hashOf(raw.Key)]
	switch {
	case text != "":
		id = v.names.add(text)
		if len(raw.Key) > 0 && t.layout.id(&record{Record: &kgo.Record{Key: raw.Key}}) != text {
			t.keyed[hashOf(raw.Key)] = id
		}
	case !known || !e.is(deleted):
		if !e.is(deleted) && e.owner != foreignOwner {
			t.unreadable++
		}
		return err
	}
	t.put(id, e)
	return err
}

// ownerOf tells the tables that share a topic apart, and the records of other pipelines from this one's.
func (t *topic) ownerOf(r *record) int16 {
	alias, name, host := r.at("header/servicenow_alias"), cmp.Or(r.at("header/table"), r.at("header/snow.table")), r.at("header/servicenow_instance")
	if alias+name+host == "" {
		return unknownOwner
	}
	owner := int16(foreignOwner)
	for i, table := range t.tables {
		switch {
		case name != "" && name != table.Table.Name, alias != "" && alias != table.Table.Alias, host != "" && host != table.host():
		case owner != foreignOwner:
			return unknownOwner
		default:
			owner = int16(i + 1)
		}
	}
	return owner
}
