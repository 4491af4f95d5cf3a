// Package configread reads many config fields and keeps the first error, with the name of the field in it.
package configread

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redpanda-data/benthos/v4/public/service"
)

// Reader reads fields by path. After a failure its results mean nothing, so check Err before using them.
type Reader struct {
	conf *service.ParsedConfig
	err  error
}

// New reads from conf.
func New(conf *service.ParsedConfig) *Reader { return &Reader{conf: conf} }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Check records err, unless it is nil, as a failure of the field at path.
func (r *Reader) Check(err error, path ...string) {
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%s: %w", strings.Join(path, "."), err)
	}
}

// Has reports whether an optional field is set.
func (r *Reader) Has(path ...string) bool { return r.conf.Contains(path...) }

// Field reads with any of ParsedConfig's methods, such as (*service.ParsedConfig).FieldStringMap.
func Field[T any](r *Reader, get func(*service.ParsedConfig, ...string) (T, error), path ...string) T {
	value, err := get(r.conf, path...)
	r.Check(err, path...)
	return value
}

// String reads a string.
func (r *Reader) String(path ...string) string {
	return Field(r, (*service.ParsedConfig).FieldString, path...)
}

// Strings reads a list of strings.
func (r *Reader) Strings(path ...string) []string {
	return Field(r, (*service.ParsedConfig).FieldStringList, path...)
}

// Bool reads a boolean.
func (r *Reader) Bool(path ...string) bool {
	return Field(r, (*service.ParsedConfig).FieldBool, path...)
}

// IntAtLeast reads an integer with a lower bound.
func (r *Reader) IntAtLeast(least int, path ...string) int {
	value := Field(r, (*service.ParsedConfig).FieldInt, path...)
	if value < least {
		r.Check(fmt.Errorf("%d is too small; it must be at least %d", value, least), path...)
	}
	return value
}

// Duration reads a duration that may be zero. Benthos' lint does not check these.
func (r *Reader) Duration(path ...string) time.Duration {
	text := r.String(path...)
	value, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || value < 0 {
		r.Check(fmt.Errorf("%q is not a duration; write a number and a unit, such as 500ms, 5s, 10m or 24h", text), path...)
	}
	return value
}

// PositiveDuration reads a duration above zero.
func (r *Reader) PositiveDuration(path ...string) time.Duration {
	value := r.Duration(path...)
	if value == 0 {
		r.Check(fmt.Errorf("%q is too short; it must be more than zero", r.String(path...)), path...)
	}
	return value
}

// Bytes reads a size above zero, such as 64MiB.
func (r *Reader) Bytes(path ...string) int64 {
	text := r.String(path...)
	value, err := humanize.ParseBytes(text)
	if err != nil || value == 0 || value > math.MaxInt64/2 {
		r.Check(fmt.Errorf("%q is not a size; write it like 512KiB or 64MiB", text), path...)
		return 0
	}
	return int64(value)
}

// Enum reads one of the given words, in any letter case.
func Enum[T ~string](r *Reader, allowed []T, path ...string) T {
	text := r.String(path...)
	value := T(strings.ToLower(strings.TrimSpace(text)))
	if !slices.Contains(allowed, value) {
		r.Check(fmt.Errorf("%q is not one of %v", text, allowed), path...)
	}
	return value
}
