// Package configread reads many config fields and keeps the first error, with the name of the field in it.
package configread

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/redpanda-data/benthos/v4/public/service"
)

// Reader reads fields by path. An optional field that is unset reads as the zero value, except that a duration or a size
// must be set. After a failure its results mean nothing, so check Err before using them.
type Reader struct {
	conf *service.ParsedConfig
	err  error
}

// New reads from conf.
func New(conf *service.ParsedConfig) *Reader { return &Reader{conf: conf} }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Check records err, unless it is nil. With a path, it is a failure of that field.
func (r *Reader) Check(err error, path ...string) {
	if err == nil || r.err != nil {
		return
	}
	if len(path) > 0 {
		err = fmt.Errorf("%s: %w", dotted(path), err)
	}
	r.err = err
}

// Failf records a failure whose text names the fields itself.
func (r *Reader) Failf(format string, args ...any) { r.Check(fmt.Errorf(format, args...)) }

func dotted(path []string) string { return strings.Join(path, ".") }

// Has reports whether an optional field is set.
func (r *Reader) Has(path ...string) bool { return r.conf.Contains(path...) }

// Field reads with any of ParsedConfig's methods, such as (*service.ParsedConfig).FieldStringMap.
func Field[T any](r *Reader, get func(*service.ParsedConfig, ...string) (T, error), path ...string) (value T) {
	if !r.Has(path...) {
		return value
	}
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

// Int reads an integer from least to most.
func (r *Reader) Int(least, most int, path ...string) int {
	value := Field(r, (*service.ParsedConfig).FieldInt, path...)
	if r.Has(path...) && (value < least || value > most) {
		r.Failf("%s must be from %d to %d, not %d", dotted(path), least, most, value)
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
		r.Failf("%s must be longer than zero, such as 5s", dotted(path))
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

// Size reads a size of at most 1 GiB, which fits the 32 bits that Kafka has for one.
func (r *Reader) Size(path ...string) int {
	text := r.String(path...)
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > humanize.GiByte {
		r.Failf("%s must be a size from 1B to 1GiB, such as 512KiB or 2MB, not %q", dotted(path), text)
		return 1
	}
	return int(size)
}

// Enum reads one of the given words, in any letter case.
func Enum[T ~string](r *Reader, allowed []T, path ...string) T {
	text := r.String(path...)
	value := T(strings.ToLower(strings.TrimSpace(text)))
	if r.Has(path...) && !slices.Contains(allowed, value) {
		words := make([]string, len(allowed))
		for i, word := range allowed {
			words[i] = string(word)
		}
		r.Failf("%s must be one of %s, not %q", dotted(path), strings.Join(words, ", "), text)
	}
	return value
}

// Choice is Enum for plain strings.
func (r *Reader) Choice(field string, allowed ...string) string { return Enum(r, allowed, field) }

// Patterns compiles the regular expressions of the named field.
func (r *Reader) Patterns(field string, sources []string) (patterns []*regexp.Regexp) {
	for _, source := range sources {
		pattern, err := regexp.Compile(source)
		if err != nil {
			r.Failf("%s: %q is not a regular expression: %w", field, source, err)
			continue
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}
