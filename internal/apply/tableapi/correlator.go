package tableapi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// correlator finds the records of one table by their business key, the values of the correlation fields.
type correlator struct {
	finder     finder
	references *references
	ahead      *readAhead
	// Both caches go by lookupKey.String. created holds when each record was created that no look-up has seen yet.
	created *lru.Cache[string, time.Time]
	// altered holds the id of each record that no look-up will find, because its key was cut short or dropped.
	altered *lru.Cache[string, string]
}

func newCorrelator(t *destination, conf Config, refs *references) *correlator {
	return &correlator{
		finder:     finder{table: t, columns: conf.CorrelationFields, filter: conf.CorrelationQuery, setting: conf.correlationSetting()},
		references: refs, ahead: newReadAhead(), created: newCache[time.Time](), altered: newCache[string](),
	}
}

// columns returns those that a look-up names.
func (c *correlator) columns() (names []string) {
	for _, path := range slices.Concat(c.finder.columns, c.finder.filter.Fields()) {
		name, _, _ := strings.Cut(path, ".")
		names = append(names, name)
	}
	return names
}

// checkColumns guards against a misspelt field: the instance would drop its term, or find nothing, without a word.
func (c *correlator) checkColumns(exists func(name string) bool) error {
	for _, name := range c.columns() {
		if !exists(name) {
			return fmt.Errorf("%s has no field %s that the user may read; correct %s or correlation_query",
				c.finder.table.name, name, c.finder.setting)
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
func (c *correlator) start(ctx context.Context) error {
	t := c.finder.table
	dict, err := t.dictionary(ctx, dictionaryLife)
	if err != nil {
		return err
	}
	for _, field := range c.finder.filter.AttributeStores() {
		if err := dict.Columns[field].CheckAttributeStore(field); err != nil {
			return fmt.Errorf("%w: correlation_query %w", apply.ErrPermanent, err)
		}
	}
	exists := definedIn(dict)
	if dict.Columns == nil && t.readable.Load() {
		page, err := t.list(ctx, servicenow.ListRequest{Limit: 1}, slices.Concat([]string{"sys_id"}, c.columns())...)
		if err != nil {
			return err
		}
		if len(page.Rows) > 0 {
			exists = flat.Members(page.Rows[0].JSON).Has
		}
	}
	if err := c.checkColumns(exists); err != nil {
		return fmt.Errorf("%w: %w", apply.ErrPermanent, err)
	}
	return nil
}

// expect lets an earlier message's look-up serve this one too.
func (c *correlator) expect(p *plan) {
	if p.byCorrelation {
		c.ahead.expect(p.correlation)
	}
}

// noteTried makes the key's next look-up a fresh one.
func (c *correlator) noteTried(p *plan) {
	if p.correlation != nil {
		c.ahead.forget(p.correlation)
	}
}

func (c *correlator) noteCreated(p *plan) {
	if p.byCorrelation {
		c.created.Add(p.correlation.String(), time.Now())
	}
}

// noteStoredKey compares the key of a new record with the one that was sent.
func (c *correlator) noteStoredKey(p *plan, id string, sent []field, record flat.Object) {
	isKey := func(f field) bool { return slices.Contains(c.finder.columns, f.name) && record.Has(f.name) }
	if p.byCorrelation && slices.ContainsFunc(notStored(sent, record), isKey) {
		c.altered.Add(p.correlation.String(), id)
	}
}

// find allows time for a record to show that was created lately, or that may have been at the given time.
func (c *correlator) find(ctx context.Context, sender *apply.Sender, p *plan, createdAt time.Time) (found match, err error) {
	dict, err := c.finder.table.dictionary(ctx, dictionaryLife)
	if err := cmp.Or(err, c.checkColumns(definedIn(dict))); err != nil {
		return match{}, err
	}
	key, err := c.storedKey(ctx, dict, p.body)
	if err != nil {
		return match{}, err
	}
	if known, _ := c.created.Get(p.correlation.String()); known.After(createdAt) {
		createdAt = known
	}
	if at := sender.TakenOver(); at.After(createdAt) {
		createdAt = at
	}
	conclusive := false
	// It is under the message's spelling that an answer is forgotten.
	if slices.Equal(key, p.correlation) && c.canList(dict) {
		shared, answered := c.ahead.find(ctx, c.finder, key)
		// A miss is the end of a message that may not create, so for that it has to be fresh.
		missStands := !sender.TooEarly(shared.asked, createdAt) && (shared.fresh || p.mayCreate)
		found, conclusive = shared.match, answered && (shared.exists() || missStands)
	}
	if !conclusive {
		err = sender.Search(ctx, createdAt, func() (_ bool, err error) {
			found, err = c.finder.findOne(ctx, key)
			return found.exists(), err
		})
	}
	switch rejection, _ := errors.AsType[*apply.Rejection](err); {
	case rejection != nil && rejection.Class == apply.ClassSeveralMatches:
		err = apply.Reject(rejection.Class, "%v; make the value unique, or narrow the look-up with correlation_query", err)
	case found.exists():
		c.created.Remove(p.correlation.String())
	case err == nil:
		err = c.checkKeyFits(ctx, p, key, dict)
	}
	return found, err
}

// canList is false for a key with a date, a time, a list or a boolean, for which IN is not known to act as = does.
func (c *correlator) canList(dict catalog.Definition) bool {
	return !slices.ContainsFunc(c.finder.columns, func(name string) bool {
		columnType := dict.Columns[name].Type
		return strings.HasPrefix(columnType, "glide_") || columnType == "due_date" || columnType == "boolean"
	})
}

// storedKey returns the message's key as a record would hold it.
func (c *correlator) storedKey(ctx context.Context, dict catalog.Definition, b flat.Object) (key lookupKey, err error) {
	for _, name := range c.finder.columns {
		value, err := flat.Stored(name, dict.Columns[name].Type, flat.Unwrap(b.Values[name], false))
		if err != nil {
			return nil, invalid(err)
		}
		if c.references.lists(name) {
			if value, err = c.references.resolve(ctx, name, []string{value}); err != nil {
				return nil, err
			}
		}
		key = append(key, value)
	}
	return key, nil
}

// checkKeyFits follows a look-up that found nothing, and rejects the message if its record may exist all the same. A
// value is not rejected for its length alone, since many columns hold more than their max_length.
func (c *correlator) checkKeyFits(ctx context.Context, p *plan, key lookupKey, dict catalog.Definition) error {
	if id, ok := c.altered.Get(p.correlation.String()); ok {
		return apply.Reject(apply.ClassInvalid, "the instance did not store this %s as it was sent when it created record %s, so no "+
			"look-up finds that; use a value that fits the column, such as a hash, and let the user write the field",
			strings.Join(c.finder.columns, " and "), id)
	}
	cut, narrow := slices.Clone(key), ""
	for i, name := range c.finder.columns {
		if letters, most := []rune(key[i]), dict.Lengths[name]; most > 0 && len(letters) > most {
			cut[i], narrow = string(letters[:most]), name
		}
	}
	if narrow == "" {
		return nil
	}
	page, err := c.finder.listEqual(ctx, cut)
	isCut := func(row servicenow.Row) bool { return c.finder.keyOf(row).String() == cut.String() }
	if err == nil && slices.ContainsFunc(page.Rows, isCut) {
		return apply.Reject(apply.ClassInvalid, "%s holds only %d characters, and a record has this value cut to that, which may or "+
			"may not be the message's; use a shorter value, such as a hash, or widen the column", narrow, dict.Lengths[narrow])
	}
	return err
}
