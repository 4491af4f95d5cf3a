package scan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// checkKeys makes sure that rows have the id and the stamp, and otherwise names the fields that could serve.
func checkKeys(ctx context.Context, src *Source, found sample) error {
	table, rows := src.table, found.rows
	has := func(field string) bool {
		key := slices.Index(src.keys, field)
		return slices.ContainsFunc(rows, func(row servicenow.Row) bool { return row.Has(key) })
	}
	for _, field := range table.ExtraKeys {
		if !has(field) {
			return maybeChance{fmt.Errorf("the rows of %s have no %s; let the user read that field", table.Name, field)}
		}
	}
	isView := slices.ContainsFunc(rows, func(row servicenow.Row) bool { return strings.HasPrefix(row.Keys[idKey], "__ENC__") })
	hasStamp := has(table.CursorField) || table.NeedsNoStamp
	if has(table.IDField) && hasStamp && !isView {
		if !has(table.ModField()) && !table.NeedsNoStamp && strings.HasSuffix(table.CursorField, "sys_updated_on") {
			src.monitor.WarnOnce("rows have no %s, so inserts are sent as updates and a late second change within one second is missed; "+
				"let the user read that field", table.ModField())
		}
		if table.ByClass && !has(classField) {
			return warnOfHiddenClass(ctx, src)
		}
		return nil
	}

	found.request.Fields, found.request.Count = nil, false
	whole, err := src.list(ctx, &found.request)
	if err != nil {
		return err
	}
	values := valuesOf(whole.Rows)
	endingIn := func(suffix string) (names []string) {
		for name := range values {
			if strings.HasSuffix(name, "_"+suffix) {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		return names
	}
	_, hasCreated := values["sys_created_on"]
	switch stamps := endingIn("sys_updated_on"); {
	case isView || (len(stamps) > 0 && !hasCreated):
		err = fmt.Errorf("%s is a database view, whose fields have a prefix; set id_field to one of %v and cursor_field to one of %v",
			table.Name, endingIn("sys_id"), stamps)
	case !has(table.IDField):
		err = fmt.Errorf("rows have no %s; correct id_field, or let the user read that field", table.IDField)
	case hasCreated && table.CursorField != "sys_created_on":
		err = fmt.Errorf("rows have no %s; if they are only ever inserted, set cursor_field: sys_created_on; "+
			"otherwise let the user read that field, or set full_refresh_interval", table.CursorField)
	default:
		err = fmt.Errorf("rows have no %s; correct cursor_field, let the user read that field, or set full_refresh_interval", table.CursorField)
	}
	return maybeChance{err}
}

// valuesOf maps each field that any row has to whether any row has a value in it.
func valuesOf(rows []servicenow.Row) map[string]bool {
	filled := map[string]bool{}
	for _, row := range rows {
		for name, value := range servicenow.Members(row.JSON) {
			filled[name] = filled[name] || servicenow.StoredValue(value) != ""
		}
	}
	return filled
}

// namedFields are those that the configuration names, with the first step of each dot-walk in the filter.
func namedFields(table Table) []string {
	fields := slices.Concat(table.Fields, table.Filter.Fields())
	for _, field := range table.Filter.Fields() {
		start, _, _ := strings.Cut(field, ".")
		fields = append(fields, start)
	}
	return fields
}

// checkFields looks for misspelt names, since the instance drops a term on one and leaves a field out without a word.
func checkFields(ctx context.Context, src *Source, rows []servicenow.Row, maxAge time.Duration) error {
	table, filled := src.table, valuesOf(rows)
	subclassesWith := subclassFinder(ctx, src)
	for _, field := range unique(slices.Concat(table.Filter.Fields(), table.Fields)) {
		if _, seen := filled[field]; seen {
			continue
		}
		start, _, isDotWalk := strings.Cut(field, ".")
		if start == "variables" || start == "sys_tags" {
			src.monitor.WarnOnce("cannot check %s; if it is misspelt the instance ignores it", field)
			continue
		}
		presence, err := findField(ctx, src, field, maxAge)
		if wrong, isWrongCast := errors.AsType[*catalog.CastError](err); isWrongCast {
			// Without the dictionary, only the rows can show a column whose own name begins with ref_.
			if _, isColumn := filled[wrong.Step]; !isColumn {
				return fmt.Errorf("the instance would ignore the field %s: %w", field, err)
			}
		} else if err != nil {
			return err
		}
		startFilled, startSeen := filled[start]
		// A dot-walk through an empty reference may be left out even when it is right.
		provenMissing := len(rows) > 0 && !catalog.HasCast(field) && (!isDotWalk || !startSeen || startFilled)
		inQuery := slices.Contains(table.Filter.Fields(), field)
		// Whether a subclass has the field makes a difference only once the table is known to lack it.
		var subclasses []string
		if presence != catalog.Present && !slices.Contains(src.keys, field) && (presence == catalog.Missing || table.ByClass) {
			if subclasses, err = subclassesWith(start); err != nil {
				return err
			}
		}
		switch {
		case len(subclasses) > 0 && (inQuery || !table.ByClass):
			return onlyInSubclasses(table.Name, field, subclasses, inQuery)
		case len(subclasses) > 0:
		case table.ByClass && !inQuery && presence == catalog.Unknown:
			src.monitor.WarnOnce("cannot tell whether any class has the field %s without read access to sys_dictionary; "+
				"if it is misspelt the instance ignores it", field)
		case presence == catalog.Missing && inQuery:
			return fmt.Errorf("query names the field %s, which does not exist, and the instance would ignore that term "+
				"and send too many rows; correct its spelling", field)
		case presence == catalog.Missing && !slices.Contains(src.keys, field):
			return fmt.Errorf("fields names %s, which does not exist; correct its spelling or remove it", field)
		case provenMissing && inQuery:
			return fmt.Errorf("query names the field %s, which does not exist or which the user may not read, and the instance would ignore that term; "+
				"correct its spelling, or grant read access to it", field)
		case provenMissing:
			src.monitor.Caution("rows come without the field %s; it is misspelt, or the user may not read it", field)
		case presence == catalog.Unknown && len(rows) > 0:
			src.monitor.WarnOnce("cannot tell whether the field %s exists without read access to sys_dictionary; "+
				"if it is misspelt the instance ignores it", field)
		}
	}
	return checkAttributeStores(ctx, src, maxAge)
}

// checkAttributeStores refuses -> after a field that has no attributes. The attributes' own names are not in the dictionary.
func checkAttributeStores(ctx context.Context, src *Source, maxAge time.Duration) error {
	stores := src.table.Filter.AttributeStores()
	if len(stores) == 0 {
		return nil
	}
	var columns map[string]catalog.Column
	err := src.monitor.RetryDictionary(ctx, func() (err error) {
		columns, err = src.instance.Catalog.Columns(ctx, src.table.Name, stores, maxAge)
		return err
	})
	if err != nil && !errors.Is(err, catalog.ErrNoDictionary) {
		return err
	}
	for _, field := range stores {
		if err := columns[field].CheckAttributeStore(field); err != nil {
			return fmt.Errorf("query %w", err)
		}
		src.monitor.WarnOnce("cannot check what follows %s->; if it is misspelt the instance ignores it", field)
	}
	return nil
}

func findField(ctx context.Context, src *Source, field string, maxAge time.Duration) (presence catalog.Presence, err error) {
	err = src.monitor.RetryDictionary(ctx, func() error {
		presence, err = src.instance.Catalog.Find(ctx, src.table.Name, field, maxAge)
		return err
	})
	return presence, err
}
