package capture

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// checkKeys makes sure that rows have the id and the stamp, and otherwise names the fields that could serve.
func (p *prober) checkKeys(ctx context.Context, rows []servicenow.Row, found servicenow.ListRequest) error {
	conf := p.src.conf
	has := func(field string) bool {
		key := slices.Index(p.src.keys, field)
		return slices.ContainsFunc(rows, func(row servicenow.Row) bool { return row.Has(key) })
	}
	for _, field := range p.alsoNeeded {
		if !has(field) {
			return suspicion{fmt.Errorf("the rows of %s have no %s; let the user read that field", conf.Name, field)}
		}
	}
	isView := slices.ContainsFunc(rows, func(row servicenow.Row) bool { return strings.HasPrefix(row.Keys[0], "__ENC__") })
	hasStamp := has(conf.CursorField) || conf.FullRefresh > 0
	if has(conf.IDField) && hasStamp && !isView {
		if !has(conf.ModField()) && conf.FullRefresh == 0 && strings.HasSuffix(conf.CursorField, "sys_updated_on") {
			p.src.status.warnOnce("rows have no %s, so inserts are sent as updates and a late second change within one second is missed; "+
				"let the user read that field", conf.ModField())
		}
		return nil
	}

	found.Fields, found.Count = nil, false
	whole, err := p.list(ctx, &found)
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
			conf.Name, endingIn("sys_id"), stamps)
	case !has(conf.IDField):
		err = fmt.Errorf("rows have no %s; correct id_field, or let the user read that field", conf.IDField)
	case hasCreated && conf.CursorField != "sys_created_on":
		err = fmt.Errorf("rows have no %s; if they are only ever inserted, set cursor_field: sys_created_on; "+
			"otherwise let the user read that field, or set full_refresh_interval", conf.CursorField)
	default:
		err = fmt.Errorf("rows have no %s; correct cursor_field, let the user read that field, or set full_refresh_interval", conf.CursorField)
	}
	return suspicion{err}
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

func (p *prober) fieldsToCheck() []string {
	if p.fieldsChecked {
		return nil
	}
	fields := slices.Concat(p.src.conf.Fields, p.src.conf.Filter.Fields())
	for _, field := range p.src.conf.Filter.Fields() {
		start, _, _ := strings.Cut(field, ".")
		fields = append(fields, start)
	}
	return fields
}

// checkFields looks for misspelt names, since the instance drops a term on one and leaves a field out without a word.
func (p *prober) checkFields(ctx context.Context, rows []servicenow.Row) error {
	conf, filled := p.src.conf, valuesOf(rows)
	for _, field := range unique(slices.Concat(conf.Filter.Fields(), conf.Fields)) {
		if _, seen := filled[field]; seen {
			continue
		}
		start, _, isDotWalk := strings.Cut(field, ".")
		if start == "variables" || start == "sys_tags" {
			p.src.status.warnOnce("cannot check %s; if it is misspelt the instance ignores it", field)
			continue
		}
		if p.dictionary == nil {
			p.dictionary = &dictionary{src: p.src, tables: map[string]*catalog.Definition{}}
		}
		exists, certain, err := p.dictionary.has(ctx, conf.Name, field)
		if err != nil {
			return err
		}
		startFilled, startSeen := filled[start]
		// A dot-walk through an empty reference may be left out even when it is right.
		provenMissing := len(rows) > 0 && (!isDotWalk || !startSeen || startFilled)
		inQuery := slices.Contains(conf.Filter.Fields(), field)
		switch {
		case certain && !exists && inQuery:
			return fmt.Errorf("query names the field %s, which does not exist, and the instance would ignore that term and send too many rows; correct its spelling", field)
		case certain && !exists && !slices.Contains(p.src.keys, field):
			return fmt.Errorf("fields names %s, which does not exist; correct its spelling or remove it", field)
		case provenMissing && inQuery:
			return fmt.Errorf("query names the field %s, which does not exist or which the user may not read, and the instance would ignore that term; "+
				"correct its spelling, or grant read access to it", field)
		case provenMissing:
			p.src.status.warnOnce("rows come without the field %s; it is misspelt, or the user may not read it", field)
		case !certain && len(rows) > 0:
			p.src.status.warnOnce("cannot tell whether the field %s exists without read access to sys_dictionary; if it is misspelt the instance ignores it", field)
		}
	}
	return nil
}

// dictionary answers whether fields exist, reading each table's definition once.
type dictionary struct {
	src *source
	// tables holds nil for one whose definition cannot be read.
	tables map[string]*catalog.Definition
}

func (d *dictionary) has(ctx context.Context, table, path string) (exists, certain bool, err error) {
	definition, known := d.tables[table]
	if !known {
		err := d.src.status.persist(ctx, func() error {
			described, err := catalog.New(d.src.client).Describe(ctx, table, catalog.Fresh)
			if err == nil {
				definition = &described
			}
			return err
		})
		if err != nil && !errors.Is(err, catalog.ErrNoDictionary) {
			return false, false, err
		}
		d.tables[table] = definition
	}
	name, rest, isDotWalk := strings.Cut(path, ".")
	// ref_ casts a reference to a subclass, and has no entry of its own.
	if definition == nil || (isDotWalk && strings.HasPrefix(name, "ref_")) {
		return false, false, nil
	}
	column, exists := definition.Columns[name]
	switch {
	case !exists:
		return false, !definition.Partial, nil
	case !isDotWalk:
		return true, true, nil
	case servicenow.CheckTableName(column.Reference) != nil:
		return false, false, nil
	}
	return d.has(ctx, column.Reference, rest)
}
