package shape

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// smallPage leaves room for hidden rows, which count towards a limit.
const smallPage = 100

// errUndescribedView means that the list of tables is readable and lacks this one, as it lacks every view.
var errUndescribedView = errors.New("it is not in sys_db_object, so it is taken for a database view, " +
	"and its tables cannot be read from sys_db_view and sys_db_view_table")

// dictionary is one reading of the instance's definitions. It asks for each table once.
type dictionary struct {
	client *servicenow.Client
	tables map[string]map[string]servicenow.Column
}

// readDefinitions returns the columns of a table or view, and of the dot-walked fields among those requested.
func readDefinitions(ctx context.Context, client *servicenow.Client, conf Config) (map[string]servicenow.Column, error) {
	d := dictionary{client, map[string]map[string]servicenow.Column{}}
	definition, err := client.Describe(ctx, conf.Table)
	columns := definition.Columns
	if errors.Is(err, servicenow.ErrNoDictionary) {
		columns, err = d.view(ctx, conf.Table, err)
	} else {
		d.tables[conf.Table] = columns
	}
	if err != nil {
		return nil, err
	}
	for _, name := range conf.Fields {
		steps := strings.Split(name, ".")
		column, found := columns[steps[0]]
		for _, step := range steps[1:] {
			target, err := d.table(ctx, column.Reference)
			if err != nil {
				return nil, err
			}
			column, found = target[step]
		}
		if found {
			columns[name] = column
		}
	}
	return columns, nil
}

// table returns no columns for a table whose definition is out of reach.
func (d dictionary) table(ctx context.Context, name string) (map[string]servicenow.Column, error) {
	if columns, read := d.tables[name]; read || !isTableName(name) {
		return columns, nil
	}
	definition, err := d.client.Describe(ctx, name)
	if err != nil && !errors.Is(err, servicenow.ErrNoDictionary) {
		return nil, err
	}
	d.tables[name] = definition.Columns
	return definition.Columns, nil
}

func isTableName(name string) bool { return servicenow.CheckTableName(name) == nil }

// view returns a view's columns: those of its tables, each behind that table's prefix. If nothing says that name is a
// view, it returns otherwise.
func (d dictionary) view(ctx context.Context, name string, otherwise error) (map[string]servicenow.Column, error) {
	parts, err := d.viewParts(ctx, name)
	if err != nil {
		return nil, err
	}
	columns := map[string]servicenow.Column{}
	for _, part := range parts {
		source, err := d.table(ctx, part[0])
		if err != nil {
			return nil, err
		}
		for field, column := range source {
			columns[part[1]+"_"+field] = column
		}
	}
	if len(columns) > 0 {
		columns["sys_id"] = servicenow.Column{Type: "GUID"}
		return columns, nil
	}
	unlisted, err := d.isUnlisted(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case unlisted:
		return nil, errUndescribedView
	default:
		return nil, otherwise
	}
}

// viewParts returns the table and the prefix of each part of a view.
func (d dictionary) viewParts(ctx context.Context, name string) ([][]string, error) {
	views, err := d.find(ctx, "sys_db_view", "name", name, "sys_id")
	if len(views) == 0 || servicenow.CheckValue(views[0][0]) != nil {
		return nil, err
	}
	return d.find(ctx, "sys_db_view_table", "view", views[0][0], "table", "variable_prefix")
}

func (d dictionary) isUnlisted(ctx context.Context, name string) (bool, error) {
	// A denied table can look empty, so first see that it lists anything at all.
	some, err := d.list(ctx, servicenow.ListRequest{Table: "sys_db_object", Fields: []string{"name"}})
	if len(some.Rows) == 0 {
		return false, err
	}
	named, err := d.list(ctx, servicenow.ListRequest{Table: "sys_db_object", Fields: []string{"name"}, Query: "name=" + name, Count: true})
	return named.Count == 0, err
}

// find returns the wanted fields of each row in which field equals value.
func (d dictionary) find(ctx context.Context, table, field, value string, wanted ...string) (found [][]string, err error) {
	keys := slices.Concat([]string{field}, wanted)
	page, err := d.list(ctx, servicenow.ListRequest{Table: table, Query: field + "=" + value, Fields: keys, Keys: keys})
	for _, row := range page.Rows {
		if row.Keys[0] == value { // The instance drops a term that it dislikes.
			found = append(found, row.Keys[1:])
		}
	}
	return found, err
}

// list gives no rows and no count for a table that the user may not read.
func (d dictionary) list(ctx context.Context, req servicenow.ListRequest) (servicenow.Page, error) {
	req.Limit = smallPage
	page, err := d.client.List(ctx, req)
	if servicenow.IsRefusal(err) {
		return servicenow.Page{Count: -1}, nil
	}
	return page, err
}
