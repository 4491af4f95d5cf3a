package catalog

import (
	"context"
	"errors"
	"slices"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// smallPage leaves room for hidden rows, which count towards a limit.
const smallPage = 100

// ErrUndescribedView means that the list of tables is readable and lacks this one, as it lacks every view.
var ErrUndescribedView = errors.New("it is not in sys_db_object, so it is taken for a database view, " +
	"and its tables cannot be read from sys_db_view and sys_db_view_table")

// viewColumns returns a view's columns: those of its tables, each behind that table's prefix. If nothing says that name
// is a view, it fails with otherwise.
func viewColumns(
	ctx context.Context, client *servicenow.Client, name string, columnsOf func(string) (map[string]Column, error), otherwise error,
) (map[string]Column, error) {
	parts, err := viewParts(ctx, client, name)
	if err != nil {
		return nil, err
	}
	columns := map[string]Column{}
	for _, part := range parts {
		table, prefix := part[0], part[1]
		source, err := columnsOf(table)
		if err != nil {
			return nil, err
		}
		for field, column := range source {
			columns[prefix+"_"+field] = column
		}
	}
	if len(columns) > 0 {
		columns["sys_id"] = Column{Type: "GUID"}
		return columns, nil
	}
	unlisted, err := isUnlisted(ctx, client, name)
	switch {
	case err != nil:
		return nil, err
	case unlisted:
		return nil, ErrUndescribedView
	default:
		return nil, otherwise
	}
}

// viewParts returns the table and the prefix of each part of a view.
func viewParts(ctx context.Context, client *servicenow.Client, name string) ([][]string, error) {
	views, err := findRows(ctx, client, "sys_db_view", "name", name, "sys_id")
	if len(views) == 0 || servicenow.CheckValue(views[0][0]) != nil {
		return nil, err
	}
	return findRows(ctx, client, "sys_db_view_table", "view", views[0][0], "table", "variable_prefix")
}

func isUnlisted(ctx context.Context, client *servicenow.Client, name string) (bool, error) {
	// A denied table can look empty, so first see that it lists anything at all.
	req := servicenow.ListRequest{Table: "sys_db_object", Fields: []string{"name"}}
	some, err := listIfAllowed(ctx, client, req)
	if len(some.Rows) == 0 {
		return false, err
	}
	req.Query, req.Count = "name="+name, true
	named, err := listIfAllowed(ctx, client, req)
	return named.Count == 0, err
}

// findRows returns the wanted fields of each row in which field equals value.
func findRows(ctx context.Context, client *servicenow.Client, table, field, value string, wanted ...string) ([][]string, error) {
	keys := slices.Concat([]string{field}, wanted)
	page, err := listIfAllowed(ctx, client, servicenow.ListRequest{Table: table, Query: field + "=" + value, Fields: keys, Keys: keys})
	var found [][]string
	for _, row := range page.Rows {
		if row.Keys[0] == value { // The instance drops a term that it dislikes.
			found = append(found, row.Keys[1:])
		}
	}
	return found, err
}

// listIfAllowed gives no rows and no count for a table that the user may not read.
func listIfAllowed(ctx context.Context, client *servicenow.Client, req servicenow.ListRequest) (servicenow.Page, error) {
	req.Limit = smallPage
	page, err := client.List(ctx, req)
	if servicenow.IsRefusal(err) {
		return servicenow.Page{Count: -1}, nil
	}
	return page, err
}
