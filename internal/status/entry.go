package status

import (
	"encoding/json"
	"errors"
	"time"
)

const (
	entryVersion = 1
	// EntrySuffix makes the key of an Entry from that of its table's checkpoint.
	EntrySuffix   = ".status"
	maxEntryBytes = 1 << 20
)

// Entry is what a table's owner stores beside the checkpoint in a cache that processes share. No reader relies on it.
type Entry struct {
	Version int `json:"version"`
	// At is by the owner's clock.
	At time.Time `json:"at"`
	// Released says that the owner has stopped, or has handed the table on.
	Released bool  `json:"released,omitempty"`
	Table    Table `json:"table"`
}

// Encode returns the stored form.
func (e Entry) Encode() ([]byte, error) {
	e.Version = entryVersion
	return json.Marshal(e)
}

// DecodeEntry reads the stored form.
func DecodeEntry(data []byte) (Entry, error) {
	var entry Entry
	if len(data) > maxEntryBytes {
		return entry, errors.New("it is larger than the limit of 1 MiB")
	}
	switch err := json.Unmarshal(data, &entry); {
	case entry.Version > entryVersion:
		return Entry{}, errors.New("it is from a later release, so upgrade this snconnect")
	case err != nil || entry.Version < 1 || entry.At.IsZero() || entry.Table.Phase == "":
		return Entry{}, errors.New("it is damaged, until a running owner writes it again")
	}
	return entry, nil
}
