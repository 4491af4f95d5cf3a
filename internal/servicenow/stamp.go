package servicenow

import (
	"fmt"
	"time"
)

// Stamp is a date-time as the instance stores it: whole seconds since 1970, UTC.
type Stamp int64

const (
	// Beginning is before every stamp: the first second of the year 1.
	Beginning Stamp = -62135596800
	// Day is a difference of stamps.
	Day Stamp = 24 * 60 * 60
)

// StampOf rounds t down to its second.
func StampOf(t time.Time) Stamp { return Stamp(t.Unix()) }

// ParseStamp reads a stored date-time.
func ParseStamp(text string) (Stamp, error) {
	t, err := time.Parse(time.DateTime, text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a date-time of the form 2026-01-31 23:59:59", text)
	}
	return StampOf(t), nil
}

// Time returns the start of the second.
func (s Stamp) Time() time.Time { return time.Unix(int64(s), 0).UTC() }

// String is the form that the instance stores and that queries take.
func (s Stamp) String() string { return s.Time().Format(time.DateTime) }

// MarshalText gives the stored form.
func (s Stamp) MarshalText() ([]byte, error) { return s.Time().AppendFormat(nil, time.DateTime), nil }

// UnmarshalText reads the stored form.
func (s *Stamp) UnmarshalText(text []byte) (err error) {
	*s, err = ParseStamp(string(text))
	return err
}

// Seconds is d as a difference of stamps. It rounds up, since they have no finer unit.
func Seconds(d time.Duration) Stamp { return Stamp((d + time.Second - 1) / time.Second) }
