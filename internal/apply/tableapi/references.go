package tableapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/snconnect/snconnect/internal/apply"
	"github.com/snconnect/snconnect/internal/apply/flat"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

const (
	// referenceLife is how long a value that was resolved is not looked up again.
	referenceLife = 5 * time.Minute
	maxListItems  = 1000
	// maxWitnesses is how many resolved records are read again to see that the user still has its role. Some may have gone.
	maxWitnesses = 50
)

// possibleID matches a generated id, and one that was made by hand, such as global or glide.maint.
var possibleID = regexp.MustCompile(`^([0-9A-Fa-f]{32}|[a-z0-9_.-]{1,32}|NULL|)$`)

// references turns what messages hold in one table's reference columns, such as an e-mail address, into ids.
type references struct {
	table       *destination
	columns     map[string]*reference
	businessKey []string
}

// reference is a column that the references setting lists.
type reference struct {
	// field is the one of the column's target that messages hold.
	field string
	ahead *readAhead
	ids   *lru.Cache[string, resolvedID] // by lookupKey.String
	// rowsSeen is set once the user could see a row of the target, after which seeing none is an outage.
	rowsSeen atomic.Bool
}

type resolvedID struct {
	id string
	at time.Time
}

func (r *reference) cached(key lookupKey) (id string, ok bool) {
	known, ok := r.ids.Get(key.String())
	return known.id, ok && time.Since(known.at) < referenceLife
}

func newReferences(t *destination, conf Config) *references {
	refs := &references{table: t, columns: map[string]*reference{}, businessKey: conf.CorrelationFields}
	for column, field := range conf.References {
		refs.columns[column] = &reference{field: field, ahead: newReadAhead(), ids: newCache[resolvedID]()}
	}
	return refs
}

func (refs *references) lists(column string) bool { return refs.columns[column] != nil }

// inKey reports whether the column is part of the business key. Without it, a record could never be found again.
func (refs *references) inKey(column string) bool { return slices.Contains(refs.businessKey, column) }

// ReferenceTarget returns the table that a column listed under references points to, or says what to mend.
func ReferenceTarget(dict catalog.Definition, table, column string) (string, error) {
	switch defined, ok := dict.Columns[column]; {
	case dict.Columns == nil || (!ok && dict.Partial):
		return "", fmt.Errorf("references: only the dictionary can tell what %s.%s points to; grant the user read access to "+
			"sys_db_object and sys_dictionary", table, column)
	case !ok:
		return "", fmt.Errorf("references: %s has no field %s; use the column's name, not its label", table, column)
	case servicenow.CheckTableName(defined.Reference) != nil:
		return "", fmt.Errorf("references: %s.%s is a %s that points to no table; remove it from the list", table, column, defined.Type)
	default:
		return defined.Reference, nil
	}
}

// start checks each column and its target. Among several tables, one need not have every column.
func (refs *references) start(ctx context.Context, onlyTable bool) error {
	for _, column := range slices.Sorted(maps.Keys(refs.columns)) {
		dict, err := refs.table.dictionary(ctx, dictionaryLife)
		if err != nil {
			return err
		}
		if !onlyTable && !definedIn(dict)(column) {
			continue
		}
		target, err := ReferenceTarget(dict, refs.table.name, column)
		if err != nil {
			return fmt.Errorf("%w: %w", apply.ErrPermanent, err)
		}
		ref := refs.columns[column]
		switch presence, err := refs.table.catalog.Find(ctx, target, ref.field, dictionaryLife); {
		case err != nil:
			return fmt.Errorf("reading the dictionary of %s: %w", target, err)
		case presence == catalog.Missing:
			return fmt.Errorf("%w: references: %s points to %s, which has no field %s", apply.ErrPermanent, column, target, ref.field)
		}
		if err := ref.checkRowsVisible(ctx, refs.table.other(target), false); err != nil {
			return fmt.Errorf("references: %s points to %s: %w", column, target, err)
		}
	}
	return nil
}

// expect lets an earlier message's look-ups serve this one too.
func (refs *references) expect(b flat.Object) {
	for column, ref := range refs.columns {
		// Only the dictionary knows whether text is a list. A wrong guess costs a place in a look-up.
		values, _ := referenceValues(column, flat.Unwrap(b.Values[column], false), true)
		for _, value := range values {
			if _, ok := ref.cached(lookupKey{value}); !ok {
				ref.ahead.expect(lookupKey{value})
			}
		}
	}
}

// referenceValues returns what has to be looked up, which is nothing for a value that empties the field.
func referenceValues(column string, value jsontext.Value, isList bool) (values []string, err error) {
	switch {
	case value.Kind() == '[':
		values, err = flat.ListItems(column, value)
	case value == nil || flat.IsNested(value):
	case isList:
		values = strings.Split(servicenow.StoredValue(value), ",")
	default:
		values = []string{servicenow.StoredValue(value)}
	}
	if len(values) > maxListItems {
		return nil, fmt.Errorf("the list %s has %d items, and at most %d can be looked up", column, len(values), maxListItems)
	}
	for i := range values {
		values[i] = strings.TrimSpace(values[i])
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" || value == flat.ClearChoice }), err
}

// resolve returns the values' ids, joined by commas, or a *Rejection if one has none.
func (refs *references) resolve(ctx context.Context, column string, values []string) (string, error) {
	dict, err := refs.table.dictionary(ctx, dictionaryLife)
	if err != nil {
		return "", err
	}
	target, err := ReferenceTarget(dict, refs.table.name, column)
	if err != nil {
		return "", apply.Outage(err)
	}
	ref, ids := refs.columns[column], make([]string, len(values))
	f := finder{table: refs.table.other(target), columns: []string{ref.field}, setting: "references"}
	for i, value := range values {
		ids[i], err = ref.find(ctx, f, lookupKey{value})
		if _, rejected := errors.AsType[*apply.Rejection](err); rejected {
			remedy := "correct the value, or set on_unresolved_reference: drop"
			if refs.inKey(column) {
				remedy = "correct the value, which is part of the business key and cannot be dropped"
			}
			return "", apply.Reject(apply.ClassUnresolvedReference, "%s: cannot resolve %.80q by %s.%s: %v; %s",
				column, value, target, ref.field, err, remedy)
		}
		// The written table may be well, and that must not make this failure look like the message's.
		if err != nil {
			return "", apply.Outage(fmt.Errorf("looking %s up in %s: %w", column, target, err))
		}
	}
	return strings.Join(ids, ","), nil
}

// find remembers only matches, so that a record can be used as soon as it has been made.
func (r *reference) find(ctx context.Context, f finder, key lookupKey) (id string, err error) {
	if id, ok := r.cached(key); ok {
		return id, nil
	}
	if err := checkLookupValue(key[0]); err != nil {
		return "", invalid(err)
	}
	shared, answered := r.ahead.find(ctx, f, key)
	found := shared.match
	if !answered || (!found.exists() && !shared.fresh) {
		if found, err = f.findOne(ctx, key); err != nil {
			return "", err
		}
	}
	if found.id != "" {
		r.ids.Add(key.String(), resolvedID{found.id, time.Now()})
		r.ahead.forget(key)
		r.rowsSeen.Store(true)
		return found.id, nil
	}
	if err := r.checkRowsVisible(ctx, f.table, found.hidden); err != nil {
		r.ahead.forget(key)
		return "", err
	}
	if found.hidden {
		return "", apply.Reject(apply.ClassNotFound, "the user may not read the record that matches")
	}
	return "", apply.Reject(apply.ClassNotFound, "no record matches")
}

// checkRowsVisible tells a value that matches nothing from a lost role, under which none does.
func (r *reference) checkRowsVisible(ctx context.Context, target *destination, hasRows bool) error {
	for req := range r.probes {
		page, err := target.list(ctx, req, "sys_id")
		if err != nil {
			return err
		}
		if len(page.Rows) > 0 {
			r.rowsSeen.Store(true)
			return nil
		}
	}
	if target.outageThreshold > 0 && (hasRows || r.rowsSeen.Load()) {
		return fmt.Errorf("the user sees no record of %s, so it seems to lack a role: grant that, or run "+
			"`snconnect resume --reject-held` to fail these messages", target.name)
	}
	return nil
}

// probes yields reads that should show a row, the cheapest first. A user who sees a small share of the target may see
// none of its first rows, but still sees records that resolved earlier.
func (r *reference) probes(yield func(servicenow.ListRequest) bool) {
	if !yield(servicenow.ListRequest{Limit: 1}) {
		return
	}
	var ids []string
	for _, known := range slices.Backward(r.ids.Values()) {
		if (lookupKey{known.id}).fitsInList() {
			ids = append(ids, known.id)
		}
		if len(ids) == maxWitnesses {
			break
		}
	}
	if ids == nil || yield(servicenow.ListRequest{Query: "sys_idIN" + strings.Join(ids, ","), Limit: len(ids)}) {
		yield(servicenow.ListRequest{Limit: visibleSample})
	}
}

// dangles reports whether the value of a column that is not listed can point to no record.
func dangles(column catalog.Column, value string) bool {
	switch {
	case column.Type == "reference":
		return !possibleID.MatchString(value)
	case column.Type == "glide_list" && column.Reference != "":
		return slices.ContainsFunc(strings.Split(value, ","), func(item string) bool {
			isAddress := column.Reference == "sys_user" && strings.Contains(item, "@") // A watch list takes those as they are.
			return !isAddress && !possibleID.MatchString(strings.TrimSpace(item))
		})
	default:
		return false
	}
}
