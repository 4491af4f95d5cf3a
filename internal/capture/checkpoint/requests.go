package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

const (
	requestsVersion = 1
	// maxEntryBytes keeps an entry well within the 1 MB that Kafka takes by default.
	maxEntryBytes = 512 << 10
	// MaxResends bounds those of one table that have not ended.
	MaxResends = 100
	// MaxIDs and MaxIDBytes bound the ids of one resend.
	MaxIDs, MaxIDBytes = 10_000, 400_000
)

// The reasons for which a stored request cannot be read.
var (
	ErrDamaged      = errors.New("it is damaged")
	ErrLaterRelease = errors.New("it is from a later release, so upgrade this snconnect")
)

// Requests is what people have asked of a reader's tables. It says how things should be, rather than what to do next, so
// reading it twice does no harm. One entry serves all tables, which makes looking for news one read.
type Requests struct {
	Version int `json:"version"`
	// Edits names the latest changes, by which a writer sees that another has not overwritten its own.
	Edits []string `json:"edits"`
	// Tables is keyed by the checkpoint's key.
	Tables map[string]TableRequests `json:"tables"`
}

// TableRequests is what has been asked of one table.
type TableRequests struct {
	// PausedAt is zero unless it is paused.
	PausedAt time.Time `json:"paused_at,omitzero"`
	// Resends stay until they are cancelled, or until an edit finds their Receipt.
	Resends []Resend `json:"resends,omitempty"`
}

// Resend asks for rows to be sent again. The ids that it names have an entry of their own, so Selection.IDs is empty.
type Resend struct {
	ID string `json:"id"`
	Selection
	// Named is how many ids it names.
	Named int `json:"named,omitempty"`
}

// IsPaused reports whether the table is to be left alone.
func (t TableRequests) IsPaused() bool { return !t.PausedAt.IsZero() }

// Has reports whether a resend is still asked for.
func (t TableRequests) Has(id string) bool {
	return slices.ContainsFunc(t.Resends, func(r Resend) bool { return r.ID == id })
}

// idList is the entry with a resend's ids.
type idList struct {
	Version int      `json:"version"`
	IDs     []string `json:"ids"`
}

// Receipt says how a resend ended.
type Receipt struct {
	ID string `json:"id"`
	Tally
	// Failure is why it was dropped, or empty if the output has all of it.
	Failure string `json:"failure,omitempty"`
}

// Tally counts what a resend has dealt with.
type Tally struct {
	// Rows were read, or ids looked up.
	Rows int `json:"rows"`
	// Of the ids, Deleted were sent as deletes. Nothing was sent for the Hidden, nor for the Skipped, whose rows have gone
	// or are outside the filter when no setting calls for a delete.
	Deleted int `json:"deleted,omitempty"`
	Hidden  int `json:"hidden,omitempty"`
	Skipped int `json:"skipped,omitempty"`
}

// receiptList is the entry with a table's latest receipts.
type receiptList struct {
	Version  int       `json:"version"`
	Receipts []Receipt `json:"receipts"`
}

// decodeEntry reads any of the entries above.
func decodeEntry[T Requests | idList | receiptList](key string, data []byte) (entry T, err error) {
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	var head struct{ Version int }
	switch {
	case len(data) > MaxBytes || json.Unmarshal(data, &head) != nil || head.Version < 1:
		err = ErrDamaged
	case head.Version > requestsVersion:
		err = ErrLaterRelease
	case json.Unmarshal(data, &entry) != nil:
		err = ErrDamaged
	default:
		return entry, nil
	}
	var none T
	return none, fmt.Errorf("the cache entry %s cannot be read: %w", key, err)
}
