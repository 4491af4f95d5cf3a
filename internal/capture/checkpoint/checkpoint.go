// Package checkpoint is what a reader keeps across restarts: the stored format of a table's progress, the Store that
// alone writes it, and the requests that are stored beside it.
package checkpoint

import (
	"crypto/rand"
	"fmt"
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
	Backfill *Backfill `json:"backfill,omitempty"`
	Rows     Track     `json:"rows"`
	// Deletes is nil until deletes are turned on.
	Deletes *Track `json:"deletes,omitempty"`
	// AuditSeen records that the delete audit once had rows, so that finding it empty means it was pruned.
	AuditSeen bool `json:"audit_seen,omitempty"`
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

// Backfill is the rest of the copy of rows stamped from From up to Cut.
type Backfill struct {
	From   servicenow.Stamp `json:"from"`
	Cut    servicenow.Stamp `json:"cut"`
	Ranges []Range          `json:"ranges"`
	// Planned is false until Total has been counted and the first ranges laid out.
	Planned bool `json:"planned"`
	// Rows have been sent so far, of Total before ACLs; Total is 0 when unknown.
	Rows  int `json:"rows"`
	Total int `json:"total"`
}

// Share is how much of a backfill is done, from 0 to 1. Total includes rows that ACLs hide, so it may finish early.
func (b *Backfill) Share() float64 {
	switch {
	case b == nil:
		return 1
	case b.Total == 0:
		return 0
	}
	return min(0.99, float64(b.Rows)/float64(b.Total))
}

// Range is an unread part of a backfill.
type Range struct {
	// ByTime orders it by (stamp, id) rather than by id.
	ByTime bool `json:"by_time,omitempty"`
	// Unstamped restricts it to rows with no stamp.
	Unstamped bool     `json:"unstamped,omitempty"`
	After     Position `json:"after,omitzero"`
	Until     Position `json:"until,omitzero"`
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

	// Serial tells the tracks of one run apart. It is not stored.
	Serial int64 `json:"-"`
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
