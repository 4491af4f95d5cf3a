package health

import (
	"regexp"
	"strconv"
	"strings"
)

// Hidden stands for what a text leaves out.
const Hidden = "[hidden]"

// Quoting marks an error whose text quotes values of a row or a query. The log shows them, and Public does not.
func Quoting(err error, values ...string) error { return &quoting{err, values} }

type quoting struct {
	error
	values []string
}

func (q *quoting) Unwrap() error { return q.error }

// sysID says nothing about its row, and is what a person needs to find it.
var sysID = regexp.MustCompile(`^[0-9a-f]{32}$`)

// Public returns the text of an error without the values that it is Quoting.
func Public(err error) string {
	var pairs []string
	for _, value := range quoted(err) {
		if value == "" || sysID.MatchString(value) {
			continue
		}
		pairs = append(pairs, strconv.Quote(value), Hidden)
		// Only as a whole word, since an id may be as short as "1".
		for _, next := range []string{" ", ",", ";"} {
			pairs = append(pairs, " "+value+next, " "+Hidden+next)
		}
	}
	return strings.NewReplacer(pairs...).Replace(err.Error())
}

func quoted(err error) (values []string) {
	switch err := err.(type) { //nolint:errorlint // It walks the whole tree, where errors.As stops at the first.
	case *quoting:
		return append(quoted(err.error), err.values...)
	case interface{ Unwrap() error }:
		return quoted(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			values = append(values, quoted(inner)...)
		}
	}
	return values
}

// WithoutQuery hides an encoded query that the instance has echoed. It goes term by term, since requests add others.
func WithoutQuery(text, query string) string {
	for term := range strings.SplitSeq(query, "^") {
		if term = strings.TrimPrefix(term, "NQ"); len(term) >= len("a=b") {
			text = strings.ReplaceAll(text, term, Hidden)
		}
	}
	return text
}
