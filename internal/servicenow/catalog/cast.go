package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// castPrefix begins a step of a dot-walk that names a subclass rather than a column, as in ref_incident.caller_id.
const castPrefix = "ref_"

// HasCast reports whether a dot-walk leads through a subclass, so that rows of other classes lack its field.
func HasCast(path string) bool {
	steps := strings.Split(path, ".")
	return slices.ContainsFunc(steps[:len(steps)-1], func(step string) bool { return strings.HasPrefix(step, castPrefix) })
}

// CastError is a step of a dot-walk that names no subclass of its table.
type CastError struct {
	// Step is as it was written, such as ref_incident.
	Step string

	table, cause string
}

func (e *CastError) Error() string {
	return fmt.Sprintf("%s %s; after %s, write the name of a table that extends %s",
		strings.TrimPrefix(e.Step, castPrefix), e.cause, castPrefix, e.table)
}

// checkCast needs only sys_db_object, and finds nothing wrong if the user may not read that.
func checkCast(ctx context.Context, client *servicenow.Client, table, class string) error {
	chain, err := readAncestry(ctx, client, class)
	cause := "does not extend " + table
	if errors.Is(err, errNotListed) {
		// A denial can look like an empty list, so a missing row counts only where the table's own is shown.
		cause = "is not a table, or sys_db_object hides it from the user"
		_, err = readAncestry(ctx, client, table)
	}
	switch {
	case errors.Is(err, ErrNoDictionary), slices.Contains(chain, table):
		return nil
	case err != nil:
		return err
	}
	return &CastError{Step: castPrefix + class, table: table, cause: cause}
}
