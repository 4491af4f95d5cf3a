package kafkaconfig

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

// Reader reads fields and keeps the first error, so that a long list of them needs one check at its end.
type Reader struct {
	Conf *service.ParsedConfig
	err  error
}

// Err returns the first error.
func (r *Reader) Err() error { return r.err }

// Check keeps err if it is the first.
func (r *Reader) Check(err error) {
	if r.err == nil {
		r.err = err
	}
}

// Failf records an error about the config.
func (r *Reader) Failf(format string, args ...any) { r.Check(fmt.Errorf(format, args...)) }

func optional[T any](r *Reader, get func(...string) (T, error), path []string) (value T) {
	if r.Conf.Contains(path...) {
		var err error
		if value, err = get(path...); err != nil {
			r.Failf("%s: %w", strings.Join(path, "."), err)
		}
	}
	return value
}

// String returns a field's value, or the zero value when it is unset; so do the other getters.
func (r *Reader) String(path ...string) string { return optional(r, r.Conf.FieldString, path) }

// Choice returns one of the options, given in any letter case, or "" when the field is unset.
func (r *Reader) Choice(field string, options ...string) string {
	value := strings.ToLower(r.String(field))
	if r.Conf.Contains(field) && !slices.Contains(options, value) {
		r.Failf("%s must be one of %s, not %q", field, strings.Join(options, ", "), value)
	}
	return value
}

// Strings returns a list of strings.
func (r *Reader) Strings(path ...string) []string { return optional(r, r.Conf.FieldStringList, path) }

// Bool returns a boolean.
func (r *Reader) Bool(path ...string) bool { return optional(r, r.Conf.FieldBool, path) }

// Int returns an integer from low to high.
func (r *Reader) Int(low, high int, path ...string) int {
	value := optional(r, r.Conf.FieldInt, path)
	if r.Conf.Contains(path...) && (value < low || value > high) {
		r.Failf("%s must be from %d to %d, not %d", strings.Join(path, "."), low, high, value)
	}
	return value
}

// Duration returns a duration above zero, or zero for an empty string.
func (r *Reader) Duration(path ...string) time.Duration {
	if r.String(path...) == "" {
		return 0
	}
	return r.Period(path...)
}

// Period returns a duration that has to be above zero.
func (r *Reader) Period(path ...string) time.Duration {
	value := optional(r, r.Conf.FieldDuration, path)
	if value <= 0 {
		r.Failf("%s must be longer than zero, such as 5s", strings.Join(path, "."))
	}
	return value
}

// Size returns a number of bytes, written as in 1MiB or 2MB, from 1 B to 1 GiB.
func (r *Reader) Size(path ...string) int {
	text := r.String(path...)
	size, err := humanize.ParseBytes(text)
	if err != nil || size == 0 || size > math.MaxInt32/2+1 {
		r.Failf("%s must be a size from 1B to 1GiB, such as 512KiB or 2MB, not %q", strings.Join(path, "."), text)
		return 1
	}
	return int(size)
}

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
