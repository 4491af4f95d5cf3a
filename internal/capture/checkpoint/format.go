package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	formatVersion = 1
	// MaxBytes is several times the largest checkpoint that a reader writes.
	MaxBytes = 4 << 20
)

type envelope struct {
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
	return fmt.Appendf(nil, `{"version":%d,"checksum":"%s","state":%s}`, formatVersion, checksum(state), state), nil
}

// Decode reads the stored form. Anything torn, altered or from a later release is an error.
func Decode(data []byte) (Checkpoint, error) {
	var stored envelope
	switch {
	case len(data) == 0:
		return Checkpoint{}, errors.New("it is empty, as after a crash in the middle of a write")
	case len(data) > MaxBytes:
		return Checkpoint{}, fmt.Errorf("it is larger than the limit of %d bytes", MaxBytes)
	case json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &stored) != nil || stored.Version < 1:
		return Checkpoint{}, errors.New("it is cut short, or is not an snconnect checkpoint")
	case stored.Version > formatVersion:
		return Checkpoint{}, fmt.Errorf("it has format version %d and this snconnect reads up to %d, so upgrade it", stored.Version, formatVersion)
	}
	var state bytes.Buffer
	if json.Compact(&state, stored.State) != nil || checksum(state.Bytes()) != stored.Checksum {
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
	if d := c.Departures; d != nil && d.Members != nil && len(d.Members.Hashes)%4 != 0 {
		errs = append(errs, errors.New("the members are incomplete"))
	}
	if c.Sample != nil {
		errs = append(errs, servicenow.CheckValue(c.Sample.ID))
	}
	if c.Backfill != nil {
		errs = append(errs, c.Backfill.Check())
	}
	for _, resend := range c.Resends {
		errs = append(errs, resend.Check())
	}
	return errors.Join(errs...)
}

// Check refuses a selection that is too large to store, or holds anything that could alter a query.
func (s *Selection) Check() error {
	size := 0
	for _, id := range s.IDs {
		if err := servicenow.CheckValue(id); err != nil {
			return err
		}
		size += IDBytes(id)
	}
	if len(s.IDs) > MaxIDs || size > MaxIDBytes {
		return fmt.Errorf("one request can name %d ids of %d bytes in all; split these %d, as `snconnect resend` does", MaxIDs, MaxIDBytes, len(s.IDs))
	}
	if s.Class != "" {
		if err := servicenow.CheckTableName(s.Class); err != nil {
			return fmt.Errorf("class: %w", err)
		}
	}
	_, err := servicenow.ParseFilter(s.Query)
	return err
}

// IDBytes is the room that an id takes in a stored list.
func IDBytes(id string) int {
	quoted, _ := json.Marshal(id) // Strings always encode.
	return len(quoted) + 1
}

// Check refuses a snapshot that holds anything that could alter a query.
func (s *Snapshot) Check() error {
	errs := []error{s.Selection.Check()}
	if slices.ContainsFunc(s.Missing, func(at int) bool { return at < 0 || at >= s.Rows }) || s.Rows < 0 {
		errs = append(errs, errors.New("a resend is out of step with its ids"))
	}
	for _, r := range s.Ranges {
		errs = append(errs, servicenow.CheckValue(r.After.ID), servicenow.CheckValue(r.Until.ID))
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
