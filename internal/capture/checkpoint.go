package capture

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	checkpointVersion = 1
	// MaxCheckpointBytes is several times the largest checkpoint that a reader writes.
	MaxCheckpointBytes = 4 << 20
)

// Checkpoint is one table's acknowledged progress.
type Checkpoint struct {
	Owner     Owner     `json:"owner"`
	Selection Selection `json:"selection"`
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

// Selection is what decides which rows a position stands for.
type Selection struct {
	Table    string `json:"table"`
	IDField  string `json:"id_field"`
	Query    string `json:"query,omitempty"`
	NoDomain bool   `json:"no_domain,omitempty"`
}

// Backfill is the rest of the copy of rows stamped from From up to Cut.
type Backfill struct {
	From   Stamp   `json:"from"`
	Cut    Stamp   `json:"cut"`
	Ranges []Range `json:"ranges"`
	// Planned is false until Total has been counted and the first ranges laid out.
	Planned bool `json:"planned"`
	// Rows have been sent so far, of Total before ACLs; Total is 0 when unknown.
	Rows  int `json:"rows"`
	Total int `json:"total"`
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
	Settled Stamp `json:"settled"`
	// Digests sum up, per Slice seconds, the versions sent since Settled, so that a restart re-sends only slices that differ.
	Slice   int64            `json:"slice_seconds,omitempty"`
	Digests map[Stamp]Digest `json:"digests,omitempty"`
	// Sent lists those versions one by one, 8 bytes each. Only an orderly stop writes it.
	Sent []byte `json:"sent,omitempty"`

	serial int64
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

var notKeySafe = regexp.MustCompile(`[^A-Za-z0-9_.-]`)

// CheckpointKeyOf returns the cache key of a table's checkpoint.
func (c *Config) CheckpointKeyOf(table *TableConfig) string {
	cursor := table.CursorField
	if table.FullRefresh > 0 {
		cursor = "full-refresh"
	}
	return strings.Join([]string{c.CheckpointKey, notKeySafe.ReplaceAllString(c.Client.Host(), "_"), table.Alias, cursor}, ".")
}

// NewCheckpoint returns the checkpoint of a table that starts at from, given the instance's time.
func (c *Config) NewCheckpoint(table *TableConfig, from Start, now Stamp) Checkpoint {
	start, cut := from.stamp(now), now-seconds(c.LateCommitWindow)
	if table.FullRefresh > 0 {
		start, cut = Beginning, now
	}
	tail := max(start, cut)
	checkpoint := Checkpoint{Selection: table.Selection(), Shape: table.shapeSummary(), Rows: trackFrom(tail)}
	if start < cut {
		checkpoint.Backfill = &Backfill{From: start, Cut: cut}
	}
	if table.Deletes != DeletesOff {
		checkpoint.Deletes = new(trackFrom(tail))
	}
	return checkpoint
}

func trackFrom(stamp Stamp) Track { return Track{Position: Position{Stamp: stamp}, Settled: stamp} }

// Selection is the same for queries that differ only in the order of their terms.
func (t *TableConfig) Selection() Selection {
	return Selection{Table: t.Name, IDField: t.IDField, Query: t.Filter.Canonical(), NoDomain: t.NoDomain}
}

func (s Selection) String() string {
	return fmt.Sprintf("table %s, query %q, id_field %s, query_no_domain %t", s.Table, s.Query, s.IDField, s.NoDomain)
}

func (t *TableConfig) shapeSummary() string {
	return fmt.Sprintf("fields [%s], display_value %s, exclude_reference_link %t, schema_mode %s",
		strings.Join(slices.Sorted(slices.Values(t.Fields)), ","), t.Display, !t.ReferenceLinks, t.SchemaMode)
}

type checkpointEnvelope struct {
	Version int `json:"version"`
	// Checksum is the CRC-32 of State without white space.
	Checksum string          `json:"checksum"`
	State    json.RawMessage `json:"state"`
}

func checksum(state []byte) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE(state)) }

// Encode returns the stored form.
func (c *Checkpoint) Encode() ([]byte, error) {
	state, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	return fmt.Appendf(nil, `{"version":%d,"checksum":"%s","state":%s}`, checkpointVersion, checksum(state), state), nil
}

// DecodeCheckpoint reads the stored form. Anything torn, altered or from a later release is an error.
func DecodeCheckpoint(data []byte) (Checkpoint, error) {
	var envelope checkpointEnvelope
	switch {
	case len(data) == 0:
		return Checkpoint{}, errors.New("it is empty, as after a crash in the middle of a write")
	case len(data) > MaxCheckpointBytes:
		return Checkpoint{}, fmt.Errorf("it is larger than the limit of %d bytes", MaxCheckpointBytes)
	case json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &envelope) != nil || envelope.Version < 1:
		return Checkpoint{}, errors.New("it is cut short, or is not an snconnect checkpoint")
	case envelope.Version > checkpointVersion:
		return Checkpoint{}, fmt.Errorf("it has format version %d and this snconnect reads up to %d, so upgrade it", envelope.Version, checkpointVersion)
	}
	var state bytes.Buffer
	if json.Compact(&state, envelope.State) != nil || checksum(state.Bytes()) != envelope.Checksum {
		return Checkpoint{}, errors.New("its checksum does not match, so it was damaged or edited")
	}
	var checkpoint Checkpoint
	if err := json.Unmarshal(state.Bytes(), &checkpoint); err != nil {
		return Checkpoint{}, fmt.Errorf("its content is not valid: %w", err)
	}
	if err := checkpoint.check(); err != nil {
		return Checkpoint{}, fmt.Errorf("its content is not valid: %w", err)
	}
	return checkpoint, nil
}

func (c *Checkpoint) check() error {
	errs := []error{c.Rows.check()}
	if c.Deletes != nil {
		errs = append(errs, c.Deletes.check())
	}
	if c.Backfill != nil {
		for _, r := range c.Backfill.Ranges {
			errs = append(errs, servicenow.CheckValue(r.After.ID), servicenow.CheckValue(r.Until.ID))
		}
	}
	return errors.Join(errs...)
}

func (t *Track) check() error {
	switch {
	case t.Settled > t.Position.Stamp:
		return errors.New("settled is ahead of the position")
	case len(t.Digests) > 0 && t.Slice < 1, len(t.Sent)%8 != 0:
		return errors.New("the digests are incomplete")
	}
	return servicenow.CheckValue(t.Position.ID)
}
