package tableapi

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const (
	lookupLimit = 10
	// rowsPerKey leaves room, in a look-up of many keys, for records that combine one key's value with another's.
	rowsPerKey = 5
)

// lookupKey holds a value for each of a finder's columns. Each has passed checkLookupValue.
type lookupKey []string

// String is the same for keys that the instance takes to be equal.
func (k lookupKey) String() string {
	folded := make([]string, len(k))
	for i, value := range k {
		folded[i] = fold(value)
	}
	return strings.Join(folded, "^")
}

func fold(value string) string { return strings.ToLower(strings.TrimSpace(value)) }

func checkLookupValue(value string) error {
	if len(value) > maxKeyBytes {
		return fmt.Errorf("it is longer than %d bytes, too long to look up; use a hash of it", maxKeyBytes)
	}
	return servicenow.CheckValue(value)
}

// finder looks records up by the values of some columns, and trusts no answer that it has not checked. It has no state.
type finder struct {
	table   *destination
	columns []string
	filter  servicenow.Filter
	// setting is where the user named the columns.
	setting string
}

// A row's Keys are the finder's columns, and then these.
func (f finder) idOf(row servicenow.Row) string     { return row.Keys[len(f.columns)] }
func (f finder) numberOf(row servicenow.Row) string { return row.Keys[len(f.columns)+1] }
func (f finder) keyOf(row servicenow.Row) lookupKey { return row.Keys[:len(f.columns)] }

func (f finder) list(ctx context.Context, terms []string, limit int) (servicenow.Page, error) {
	req := servicenow.ListRequest{Query: f.filter.Query(terms), Limit: limit, Count: true}
	page, err := f.table.list(ctx, req, slices.Concat(f.columns, []string{"sys_id", "number"})...)
	if failure, ok := errors.AsType[*servicenow.Error](err); ok && failure.Status == http.StatusRequestURITooLong {
		return page, apply.Reject(apply.ClassInvalid, "the value makes the look-up's URL too long; use a hash of it")
	}
	return page, err
}

func (f finder) listEqual(ctx context.Context, key lookupKey) (servicenow.Page, error) {
	terms := make([]string, len(key))
	for i, value := range key {
		terms[i] = f.columns[i] + "=" + value
	}
	return f.list(ctx, terms, lookupLimit)
}

// findOne returns a *Rejection if the key itself is at fault, as when several records have it.
func (f finder) findOne(ctx context.Context, key lookupKey) (match, error) {
	page, err := f.listEqual(ctx, key)
	// If another value is served and this one is refused again, as by a firewall, the fault is the message's.
	if servicenow.KindOf(err) == servicenow.KindRefused && f.checkTermsApply(ctx, f.columns...) == nil {
		if page, err = f.listEqual(ctx, key); servicenow.KindOf(err) == servicenow.KindRefused {
			err = apply.Reject(apply.ClassRefused, "the look-up of this value is refused, though others are not; use a hash of it: %w", err)
		}
	}
	if err != nil {
		return match{}, err
	}
	for _, row := range page.Rows {
		if err := f.checkRow(ctx, row, key); err != nil {
			return match{}, err
		}
	}
	hits := max(page.Count, len(page.Rows))
	if hits > len(page.Rows) {
		if err := f.checkTermsApply(ctx, f.columns...); err != nil {
			return match{}, err
		}
	}
	switch {
	case hits > 1:
		return match{}, apply.Reject(apply.ClassSeveralMatches, "%d records match", hits)
	case len(page.Rows) == 0:
		return match{hidden: hits == 1}, nil
	case f.idOf(page.Rows[0]) == "":
		return match{}, servicenow.Malformed("the matching record has no sys_id")
	default:
		return match{id: f.idOf(page.Rows[0]), number: f.numberOf(page.Rows[0])}, nil
	}
}

// checkRow explains a row that does not have the key that was asked for.
func (f finder) checkRow(ctx context.Context, row servicenow.Row, key lookupKey) error {
	for i, column := range f.columns {
		if fold(row.Keys[i]) == fold(key[i]) {
			continue
		}
		if err := f.checkTermsApply(ctx, column); err != nil {
			return err
		}
		if !row.Has(i) {
			return fmt.Errorf("the user may not read %s, so a match cannot be checked; grant it read access", column)
		}
		return apply.Reject(apply.ClassInvalid,
			"the instance takes the value for %.80q, another record's; spell it as that does, or use another", row.Keys[i])
	}
	return nil
}

// checkTermsApply asks for a value that no record has. Any hit shows that the instance drops the terms, which is no
// fault of the message.
func (f finder) checkTermsApply(ctx context.Context, columns ...string) error {
	const least = 1_000_000_000 // ten digits suit a number column as well as text
	var terms []string
	for _, column := range columns {
		terms = append(terms, column+"="+strconv.Itoa(least+rand.IntN(least)))
	}
	page, err := f.list(ctx, terms, lookupLimit)
	if err == nil && max(page.Count, len(page.Rows)) > 0 {
		return fmt.Errorf("the instance ignores look-ups by %s in %s; check the name in %s, and grant the user read and query_match on it",
			strings.Join(columns, ", "), f.table.name, f.setting)
	}
	return err
}

// findMany asks for all the keys at once, and returns by lookupKey.String the answers that are beyond doubt. The rest,
// and all of them after a failure, are left to findOne, which can tell whose fault that is.
func (f finder) findMany(ctx context.Context, keys []lookupKey) map[string]match {
	terms, asked := make([]string, len(f.columns)), make([][]string, len(f.columns))
	for i, column := range f.columns {
		var values []string
		for _, key := range keys {
			values, asked[i] = append(values, key[i]), append(asked[i], fold(key[i]))
		}
		slices.Sort(values)
		terms[i] = column + "IN" + strings.Join(slices.Compact(values), ",")
	}
	page, err := f.list(ctx, terms, rowsPerKey*len(keys))
	if err != nil || page.Count != len(page.Rows) {
		return nil
	}
	rows, plainRows := map[string][]servicenow.Row{}, true
	for _, row := range page.Rows {
		key := f.keyOf(row)
		for i, value := range key {
			if !slices.Contains(asked[i], fold(value)) || f.idOf(row) == "" {
				return nil
			}
		}
		rows[key.String()], plainRows = append(rows[key.String()], row), plainRows && isASCII(key.String())
	}
	answers := map[string]match{}
	for _, key := range keys {
		switch found := rows[key.String()]; {
		case len(found) == 1:
			answers[key.String()] = match{id: f.idOf(found[0]), number: f.numberOf(found[0])}
		// A database may ignore accents, and then a row that came for one key may be another's too.
		case len(found) == 0 && (len(rows) == 0 || (plainRows && isASCII(key.String()))):
			answers[key.String()] = match{}
		}
	}
	return answers
}

func isASCII(text string) bool { return utf8.RuneCountInString(text) == len(text) }
