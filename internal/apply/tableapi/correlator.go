package tableapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

const lookupLimit = 10

// correlator finds records by their business key, the value of correlation_field.
type correlator struct {
	field  string
	filter servicenow.Filter
	// Both caches go by plan.correlationKey. created holds when each record was created that no look-up has seen yet.
	created *lru.Cache[string, time.Time]
	// altered holds the id of each record that no look-up will find, because its key was cut short or dropped.
	altered *lru.Cache[string, string]
}

// columns returns those that a look-up names.
func (c *correlator) columns() (names []string) {
	for _, path := range slices.Concat([]string{c.field}, c.filter.Fields()) {
		name, _, _ := strings.Cut(path, ".")
		names = append(names, name)
	}
	return names
}

// checkColumns guards against a misspelt field: the instance would drop its term, or find nothing, without a word.
func (c *correlator) checkColumns(t *destination, exists func(name string) bool) error {
	for _, name := range c.columns() {
		if !exists(name) {
			return fmt.Errorf("%s has no field %s that the user may read; correct correlation_field or correlation_query", t.name, name)
		}
	}
	return nil
}

func definedIn(dict catalog.Definition) func(string) bool {
	return func(name string) bool {
		_, defined := dict.Columns[name]
		return defined || dict.Columns == nil || dict.Partial || systemFields[name]
	}
}

// start checks the columns against the dictionary or, without one, against a row.
func (c *correlator) start(ctx context.Context, t *destination) error {
	dict, err := t.dictionary(ctx, dictionaryLife)
	if err != nil {
		return err
	}
	exists := definedIn(dict)
	if dict.Columns == nil && t.readable.Load() {
		page, err := t.list(ctx, servicenow.ListRequest{Limit: 1}, slices.Concat([]string{"sys_id"}, c.columns())...)
		if err != nil {
			return err
		}
		if len(page.Rows) > 0 {
			exists = membersOf(page.Rows[0].JSON).has
		}
	}
	if err := c.checkColumns(t, exists); err != nil {
		return fmt.Errorf("%w: %w", apply.ErrPermanent, err)
	}
	return nil
}

func (c *correlator) noteCreated(p *plan) {
	if p.byCorrelation {
		c.created.Add(p.correlationKey(), time.Now())
	}
}

// noteStoredKey compares the key of a new record with the one that was sent.
func (c *correlator) noteStoredKey(p *plan, id string, sent []field, record body) {
	isKey := func(f field) bool { return f.name == c.field }
	if p.byCorrelation && record.has(c.field) && slices.ContainsFunc(notStored(sent, record), isKey) {
		c.altered.Add(p.correlationKey(), id)
	}
}

// find allows time for a record to show that was created lately, or that may have been at the given time.
func (c *correlator) find(ctx context.Context, sender *apply.Sender, p *plan, createdAt time.Time) (found match, err error) {
	if known, _ := c.created.Get(p.correlationKey()); known.After(createdAt) {
		createdAt = known
	}
	err = sender.Search(ctx, createdAt, func() (_ bool, err error) {
		found, err = c.findOnce(ctx, p)
		return found.exists(), err
	})
	if found.exists() {
		c.created.Remove(p.correlationKey())
	}
	return found, err
}

func (c *correlator) findOnce(ctx context.Context, p *plan) (match, error) {
	t := p.table
	dict, err := t.dictionary(ctx, dictionaryLife)
	if err := cmp.Or(err, c.checkColumns(t, definedIn(dict))); err != nil {
		return match{}, err
	}
	value, err := storedForm(c.field, dict.Columns[c.field].Type, unwrap(p.body.values[c.field], false))
	if err != nil {
		return match{}, invalid(err)
	}
	page, err := c.list(ctx, t, value)
	// If another value is served and this one is refused again, as by a firewall, the fault is the message's.
	if servicenow.KindOf(err) == servicenow.KindRefused && c.checkTermApplies(ctx, t) == nil {
		if page, err = c.list(ctx, t, value); servicenow.KindOf(err) == servicenow.KindRefused {
			err = apply.Reject(apply.ClassRefused, "the look-up of this value is refused, though others are not; use a hash of it: %w", err)
		}
	}
	if err != nil {
		return match{}, err
	}
	hits := max(page.Count, len(page.Rows))
	other := slices.IndexFunc(page.Rows, func(row servicenow.Row) bool { return !hasKey(row, value) })
	if other >= 0 || hits > len(page.Rows) {
		if err := c.checkTermApplies(ctx, t); err != nil {
			return match{}, err
		}
	}
	switch {
	case other >= 0 && !page.Rows[other].Has(1):
		return match{}, fmt.Errorf("the user may not read %s, so a match cannot be checked; grant it read access", c.field)
	case other >= 0:
		return match{}, apply.Reject(apply.ClassInvalid,
			"the instance takes the value for %.80q, another record's; spell it as that does, or use another", page.Rows[other].Keys[1])
	case hits > 1:
		return match{}, apply.Reject(apply.ClassSeveralMatches,
			"%d records match; make the value unique, or narrow the look-up with correlation_query", hits)
	case hits == 0:
		return match{}, c.checkKeyFits(ctx, p, value, dict.Lengths[c.field])
	case len(page.Rows) == 0:
		return match{hidden: true}, nil
	case page.Rows[0].Keys[0] == "":
		return match{}, servicenow.Malformed("the matching record has no sys_id")
	default:
		return match{id: page.Rows[0].Keys[0], number: page.Rows[0].Keys[2]}, nil
	}
}

// list returns rows whose Keys are the id, the business key and the number.
func (c *correlator) list(ctx context.Context, t *destination, value string) (servicenow.Page, error) {
	req := servicenow.ListRequest{Query: c.filter.Query([]string{c.field + "=" + value}), Limit: lookupLimit, Count: true}
	page, err := t.list(ctx, req, "sys_id", c.field, "number")
	if failure, ok := errors.AsType[*servicenow.Error](err); ok && failure.Status == http.StatusRequestURITooLong {
		return page, apply.Reject(apply.ClassInvalid, "the value makes the look-up's URL too long; use a hash of it")
	}
	return page, err
}

func hasKey(row servicenow.Row, value string) bool {
	return strings.EqualFold(strings.TrimSpace(row.Keys[1]), strings.TrimSpace(value))
}

// checkTermApplies asks for a value that no record has. Any hit shows that the instance drops the term, which is no
// fault of the message.
func (c *correlator) checkTermApplies(ctx context.Context, t *destination) error {
	const least = 1_000_000_000 // ten digits suit a number column as well as text
	page, err := c.list(ctx, t, strconv.Itoa(least+rand.IntN(least)))
	if err == nil && max(page.Count, len(page.Rows)) > 0 {
		return fmt.Errorf("the instance ignores look-ups by %s; check the name in correlation_field, and grant the user read and "+
			"query_match on it", c.field)
	}
	return err
}

// checkKeyFits follows a look-up that found nothing, and rejects the message if its record may exist all the same. A
// value is not rejected for its length alone, since many columns hold more than their max_length.
func (c *correlator) checkKeyFits(ctx context.Context, p *plan, value string, maxLength int) error {
	if id, ok := c.altered.Get(p.correlationKey()); ok {
		return apply.Reject(apply.ClassInvalid, "the instance did not store this %s as it was sent when it created record %s, so no "+
			"look-up finds that; use a value that fits the column, such as a hash, and let the user write the field", c.field, id)
	}
	letters := []rune(value)
	if maxLength <= 0 || len(letters) <= maxLength {
		return nil
	}
	cut := string(letters[:maxLength])
	page, err := c.list(ctx, p.table, cut)
	if err == nil && slices.ContainsFunc(page.Rows, func(row servicenow.Row) bool { return hasKey(row, cut) }) {
		return apply.Reject(apply.ClassInvalid, "%s holds only %d characters, and a record has this value cut to that, which may or "+
			"may not be the message's; use a shorter value, such as a hash, or widen the column", c.field, maxLength)
	}
	return err
}
