package verify

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/snconnect/snconnect/internal/pipeline"
	"github.com/snconnect/snconnect/internal/plugin/meta"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// topic is the latest state of each row in a Kafka topic or a dump.
type topic struct {
	name string
	// reader is nil for a dump.
	reader *kafkaReader
	names  idTexts
	// comparesContent keeps a hash of every value, and not only of those that have no version.
	comparesContent bool
	layout          layout
	// tables are those that the pipeline writes here.
	tables  []*comparedTable
	entries *index
	// keyed finds the row of a tombstone whose key is not its id.
	keyed map[uint64]rowID
	// onRow, if set, sees each record that names a row.
	onRow func(id string, held *record)

	records, unreadable int
	oldest              servicenow.Stamp
}

// entry is small, since there is one for every row.
type entry struct {
	stamp servicenow.Stamp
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
	// learnt means that the version comes from a place that the layout only guessed.
	learnt
	// scanned means that the scan met the row.
	scanned
)

func newTopic(name string, names idTexts) *topic {
	return &topic{name: name, names: names, entries: newIndex(), keyed: map[uint64]rowID{}, oldest: noStamp}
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
	unordered := before.partition != e.partition || t.isDump() || slices.ContainsFunc(t.tables, (*comparedTable).isView)
	if seen && unordered && e.isBefore(before) && (before.partition != e.partition || !before.is(deleted)) {
		return
	}
	e.flags |= before.flags & scanned
	t.entries.set(id, e)
	if e.stamp != noStamp && !e.is(deleted) && e.owner != foreignOwner && (t.oldest == noStamp || e.stamp < t.oldest) {
		t.oldest = e.stamp
	}
}

func (t *topic) addRecord(ctx context.Context, raw *kgo.Record) (err error) {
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
	case t.comparesContent || e.stamp == noStamp:
		e.content = r.content()
	}

	text := t.layout.id(r)
	id, known := t.keyed[hashOf(raw.Key)]
	switch {
	case text != "":
		id = t.names.add(text)
		if t.onRow != nil {
			t.onRow(text, r)
		}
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
	alias, name, host := r.header(meta.Alias), cmp.Or(r.header(meta.Table), r.header("snow.table")), r.header(meta.Instance)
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

// ownersOf returns the tables that an entry with this owner may be of.
func (t *topic) ownersOf(owner int16) []*comparedTable {
	switch owner {
	case unknownOwner:
		return t.tables
	case foreignOwner:
		return nil
	}
	return t.tables[owner-1 : owner]
}

func (t *topic) isDump() bool { return t.reader == nil }

func (t *topic) receives(d pipeline.Delivery) bool {
	if t.isDump() {
		return d.Err == nil
	}
	return d.Record != nil && t.name == d.Record.Topic && t.reader.cluster.Seeds == d.Sink.Cluster.Seeds
}

func (t *topic) has(key rowID) bool {
	_, found := t.entries.find(key)
	return found
}

// hasRecordOf leaves out a record whose headers name another table.
func (t *topic) hasRecordOf(table *comparedTable, id rowID) bool {
	e, found := t.entries.find(id)
	return found && slices.Contains(t.ownersOf(e.owner), table)
}

func (t *topic) reportOn(key rowID) RecordReport {
	e := t.entries.get(key)
	r := RecordReport{Topic: t.name, Deleted: e.is(deleted), VersionReport: e.version().report()}
	if !t.isDump() {
		r.Partition = &e.partition
	}
	return r
}
