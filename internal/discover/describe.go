package discover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// viewIDPrefix begins the made-up sys_id of a view's row.
const viewIDPrefix = "__ENC__"

// Field is a column. Users depend on its JSON names.
type Field struct {
	Name string `json:"name"`
	// Type is the dictionary's internal_type, or "" if that cannot be read.
	Type      string `json:"type"`
	Reference string `json:"reference,omitempty"`
	// Hidden says that the dictionary has the field and the rows do not.
	Hidden bool `json:"hidden,omitempty"`
}

// Description is what the dictionary and a few rows show of a table.
type Description struct {
	Table
	// Sample holds the stored values of those rows.
	Sample []map[string]string

	untyped bool
}

// Field finds one by name.
func (d *Description) Field(name string) (field Field, found bool) {
	at := slices.IndexFunc(d.Fields, func(f Field) bool { return f.Name == name })
	if at < 0 {
		return Field{}, false
	}
	return d.Fields[at], true
}

// Describe fails for a table that the user may not read, and with a suggestion for one that does not exist.
func (e *Explorer) Describe(ctx context.Context, name string) (*Description, error) {
	description, found, err := e.describe(ctx, name)
	if err == nil && !found {
		err = fmt.Errorf("the instance has no table %q%s", name, e.suggest(ctx, name))
	}
	return description, err
}

func (e *Explorer) describe(ctx context.Context, name string) (_ *Description, found bool, err error) {
	if servicenow.CheckTableName(name) != nil {
		return nil, false, nil //nolint:nilerr // No table has such a name.
	}
	d := &Description{Table: Table{Name: name}}
	rows, failure := e.sample(ctx, name)
	switch d.Access, err = accessOf(rows, failure); {
	case err != nil, d.Access == missing:
		return nil, false, err
	case d.Access == denied:
		return nil, false, fmt.Errorf("table %s: %w", name, failure)
	}
	shown := map[string]bool{}
	for _, row := range rows {
		values := map[string]string{}
		for field, value := range servicenow.Members(row.JSON) {
			values[field], shown[field] = servicenow.StoredValue(value), true
		}
		d.Sample, d.View = append(d.Sample, values), d.View || strings.HasPrefix(values["sys_id"], viewIDPrefix)
	}
	columns, err := e.columns(ctx, d)
	if err != nil {
		return nil, false, err
	}
	names := slices.Concat(slices.Collect(maps.Keys(columns)), slices.Collect(maps.Keys(shown)))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		column, hidden := columns[name], len(rows) > 0 && !shown[name]
		d.Fields = append(d.Fields, Field{Name: name, Type: column.Type, Reference: column.Reference, Hidden: hidden})
	}
	return d, true, nil
}

// columns also notes in d what else the dictionary says.
func (e *Explorer) columns(ctx context.Context, d *Description) (map[string]catalog.Column, error) {
	columns, err := e.catalog.Columns(ctx, d.Name, nil, catalog.Recent)
	if d.untyped = errors.Is(err, catalog.ErrNoDictionary) || errors.Is(err, catalog.ErrUndescribedView); d.untyped {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	switch definition, err := e.catalog.Describe(ctx, d.Name, catalog.Recent); {
	case errors.Is(err, catalog.ErrNoDictionary):
		d.View = true // Only a view has columns without a definition.
	case err != nil:
		return nil, err
	case len(definition.Ancestry) > 1:
		d.Extends = definition.Ancestry[1]
	}
	return columns, nil
}

// AnyEmpty reports whether some row is known to have nothing in a field. An instance that will not search finds none.
func (e *Explorer) AnyEmpty(ctx context.Context, table, field string) (bool, error) {
	if err := servicenow.CheckFieldName(field); err != nil {
		return false, err
	}
	keys := []string{field}
	req := servicenow.ListRequest{Table: table, Query: field + "ISEMPTY", Fields: keys, Keys: keys, Limit: sampleRows}
	page, err := e.client.List(ctx, req)
	if servicenow.IsRefusal(err) || servicenow.KindOf(err) == servicenow.KindTooBig {
		return false, nil
	}
	return slices.ContainsFunc(page.Rows, func(row servicenow.Row) bool { return row.Keys[0] == "" }), err
}

func (d *Description) notes() []string {
	notes := []string{}
	if d.untyped {
		notes = append(notes, "The dictionary cannot be read, so the fields are those of a few rows, without types. "+
			"For types, "+GrantDictionary+".")
	}
	if d.Access == NoRows {
		notes = append(notes, "The table shows no rows: it is empty, or ACLs hide its first rows from the user.")
	}
	return notes
}
