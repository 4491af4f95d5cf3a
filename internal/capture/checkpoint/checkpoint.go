// Package checkpoint is what a reader keeps across restarts: the stored format of a table's progress, the Store that
// alone writes it, and the requests that are stored beside it.
package checkpoint

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Checkpoint is one table's acknowledged progress.
type Checkpoint struct {
	Owner Owner `json:"owner"`
	Scope Scope `json:"selection"`
	// Shape describes the settings that decide what a message looks like.
	Shape string `json:"shape"`
	// Backfill is nil once every row older than its cut has been acknowledged.
	Backfill *Snapshot `json:"backfill,omitempty"`
	// Resends are the other snapshots that are under way.
	Resends []Snapshot `json:"resends,omitempty"`
	Rows    Track      `json:"rows"`
	// Deletes is nil until deletes are turned on.
	Deletes *Track `json:"deletes,omitempty"`
	// Departures is nil unless rows that are reclassified out of the table are followed.
	Departures *Departures `json:"departures,omitempty"`
	// AuditSeen records that the delete audit once had rows, so that finding it empty means it was pruned.
	AuditSeen bool `json:"audit_seen,omitempty"`
	// Sample makes the next run's probe cheaper. To ignore it costs only requests.
	Sample *Sample `json:"sample,omitempty"`
}

// Sample is the row that a probe tried its ranges on. Without an ID, the table was empty.
type Sample struct {
	ID    string           `json:"id,omitempty"`
	Stamp servicenow.Stamp `json:"stamp,omitzero"`
}

// Owner says which reader may write the checkpoint. Each that takes it over counts the epoch up.
type Owner struct {
	Epoch int64  `json:"epoch"`
	Token string `json:"token"`
}

// successor returns the owner that takes over from o.
func (o Owner) successor() Owner { return Owner{Epoch: o.Epoch + 1, Token: rand.Text()} }

// Scope is what decides which rows a position stands for.
type Scope struct {
	Table    string `json:"table"`
	IDField  string `json:"id_field"`
	Query    string `json:"query,omitempty"`
	NoDomain bool   `json:"no_domain,omitempty"`
}

func (s Scope) String() string {
	return fmt.Sprintf("table %s, query %q, id_field %s, query_no_domain %t", s.Table, s.Query, s.IDField, s.NoDomain)
}

// Position is a point between two rows. With an ID it lies just after that row; without one, just before the second
// Stamp. Where rows are ordered by id alone, Stamp is unused and no ID means the open end.
type Position struct {
	Stamp servicenow.Stamp `json:"stamp"`
	ID    string           `json:"id,omitempty"`
}

// Selection says which of a table's rows a snapshot copies: those that meet all of it, and the table's own filter.
type Selection struct {
	// From is the first stamp; with servicenow.Beginning, rows that have none are included. Cut is the first stamp that is
	// left out, or 0 for no bound.
	From servicenow.Stamp `json:"from"`
	Cut  servicenow.Stamp `json:"cut"`
	// Query is an encoded query.
	Query string `json:"query,omitempty"`
	// IDs, if there are any, name the rows. A request's have a cache entry of their own, which keeps a checkpoint small.
	IDs []string `json:"ids,omitempty"`
	// DeleteMissing sends a delete for each of those rows that has gone or left the filter, whatever the table's settings.
	DeleteMissing bool `json:"delete_missing,omitempty"`
	// Class, under DeleteMissing, is the one in whose name the deletes are sent. A row that has another gets one too, and is
	// then sent again.
	Class string `json:"class,omitempty"`
}

// Snapshot is what is left of copying a selection.
type Snapshot struct {
	// ID is empty for the backfill.
	ID string `json:"id,omitempty"`
	// Requested tells a resend that stands in the Inbox, and ends if it leaves that, from a rewind's.
	Requested bool `json:"requested,omitempty"`
	Selection
	Ranges []Range `json:"ranges"`
	// Planned is false until the first ranges have been laid out, and FirstRanges is how many those were.
	Planned     bool `json:"planned"`
	FirstRanges int  `json:"first_ranges,omitempty"`
	// Tally.Rows have been read so far, of about Total; Total is 0 while unknown. Ids are looked up in their order.
	Tally
	Total int `json:"total"`
	// Missing are the places in IDs of those that were not found, and wait for another look.
	Missing []int `json:"missing,omitempty"`
}

// Share is how much of a snapshot is done, from 0 to 1. Total includes rows that ACLs hide, so it may finish early.
func (s *Snapshot) Share() float64 {
	switch {
	case s == nil:
		return 1
	case s.Total > 0:
		return min(0.99, float64(s.Rows)/float64(s.Total))
	case s.FirstRanges > len(s.Ranges):
		return min(0.99, 1-float64(len(s.Ranges))/float64(s.FirstRanges))
	}
	return 0
}

// Resend returns what is left of the resend with an id, or nil. The checkpoint may be nil.
func (c *Checkpoint) Resend(id string) *Snapshot {
	if c == nil {
		return nil
	}
	if at := slices.IndexFunc(c.Resends, func(s Snapshot) bool { return s.ID == id }); at >= 0 {
		return &c.Resends[at]
	}
	return nil
}

// WithSnapshot returns the checkpoint with what is left of the snapshot that has an id; nil removes it.
func (c Checkpoint) WithSnapshot(id string, left *Snapshot) Checkpoint {
	if id == "" {
		c.Backfill = left
		return c
	}
	c.Resends = slices.DeleteFunc(slices.Clone(c.Resends), func(s Snapshot) bool { return s.ID == id })
	if left != nil {
		c.Resends = append(c.Resends, *left)
	}
	return c
}

// Range is an unread part of a snapshot.
type Range struct {
	// ByTime orders it by (stamp, id) rather than by id.
	ByTime bool `json:"by_time,omitempty"`
	// Unstamped restricts it to rows with no stamp.
	Unstamped bool     `json:"unstamped,omitempty"`
	After     Position `json:"after,omitzero"`
	Until     Position `json:"until,omitzero"`
	// Sent, if set, says that some rows after After have been sent already. To ignore it costs only duplicates.
	Sent *ClassMark `json:"sent_by_class,omitempty"`
}

// ClassMark is progress through rows that are sent class by class. It covers the rows up to Until of the classes that sort
// before Class, and those of Class up to After.
type ClassMark struct {
	Until Position `json:"until"`
	Class string   `json:"class"`
	After Position `json:"after"`
}

// Track is the progress of following a table, or the delete audit for it.
type Track struct {
	// Position is how far it has been read once.
	Position Position `json:"position"`
	// Settled is the stamp before which no late row is expected any more.
	Settled servicenow.Stamp `json:"settled"`
	// Digests sum up, per Slice seconds, the versions sent since Settled, so that a restart re-sends only slices that differ.
	Slice   int64                       `json:"slice_seconds,omitempty"`
	Digests map[servicenow.Stamp]Digest `json:"digests,omitempty"`
	// Sent lists those versions one by one, 8 bytes each. Only an orderly stop writes it.
	Sent []byte `json:"sent,omitempty"`
	// Rechecks are the versions that were sent before their second had closed, by their digest.
	Rechecks map[Digest]Recheck `json:"rechecks,omitempty"`

	// Serial tells the tracks of one run apart. It is not stored.
	Serial int64 `json:"-"`
}

// DigestsEnd is the stamp before which all the versions in Digests lie.
func (t Track) DigestsEnd() (end servicenow.Stamp) {
	for slice := range t.Digests {
		end = max(end, slice+servicenow.Stamp(t.Slice))
	}
	return end
}

// Recheck is what a version held when it was sent. Another write can share its stamp and its mod count.
type Recheck struct {
	Content Digest `json:"content"`
	// Due is the second after which the row is compared.
	Due servicenow.Stamp `json:"due"`
}

// TrackFrom returns a track that has read nothing at or after a stamp.
func TrackFrom(stamp servicenow.Stamp) Track {
	return Track{Position: Position{Stamp: stamp}, Settled: stamp}
}

// Digest is the exclusive-or of versions' hashes.
type Digest uint64

// MarshalText uses hex, because JSON tools round large numbers.
func (d Digest) MarshalText() ([]byte, error) { return strconv.AppendUint(nil, uint64(d), 16), nil }

// UnmarshalText reads hex.
func (d *Digest) UnmarshalText(text []byte) error {
	value, err := strconv.ParseUint(string(text), 16, 64)
	*d = Digest(value)
	return err
}
