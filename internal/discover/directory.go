package discover

import (
	"context"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

const directoryPage = 5000

// commonTables stand in for a list that the user may not read.
var commonTables = strings.Fields(`alm_asset change_request change_task cmdb_ci cmdb_rel_ci cmn_location core_company incident
	kb_knowledge problem sc_req_item sc_request sc_task sys_audit sys_journal_field sys_user sys_user_group task task_sla`)

// directory is what sys_db_object and sys_db_view list, by name.
type directory struct {
	tables []Table
	// hidden counts the entries that ACLs hide.
	hidden int
	// guessed says that sys_db_object showed nothing, so that tables holds only commonTables.
	guessed bool
}

// everyTable reads the whole directory once.
func (e *Explorer) everyTable(ctx context.Context) (directory, error) {
	if e.every != nil {
		return *e.every, nil
	}
	all, err := e.readDirectory(ctx, "")
	if err != nil {
		return all, err
	}
	if len(all.tables) == 0 {
		all = directory{guessed: true}
		for _, name := range commonTables {
			all.tables = append(all.tables, Table{Name: name, Access: Untried})
		}
	}
	e.every = &all
	return all, nil
}

// tablesLike returns at least the tables with the text in their name or label.
func (e *Explorer) tablesLike(ctx context.Context, text string) (directory, error) {
	if e.every == nil && text != "" && servicenow.CheckValue(text) == nil {
		// Nothing found may also mean that the user may not search.
		if found, err := e.readDirectory(ctx, "nameLIKE"+text+"^ORlabelLIKE"+text+"^"); err != nil || len(found.tables) > 0 {
			return found, err
		}
	}
	return e.everyTable(ctx)
}

func (e *Explorer) readDirectory(ctx context.Context, terms string) (found directory, err error) {
	fields := []string{"name", "label", "super_class.name"}
	for _, list := range []string{"sys_db_object", "sys_db_view"} {
		isView := list == "sys_db_view"
		if isView {
			fields = fields[:2]
		}
		rows, hidden, err := e.client.ListAll(ctx, servicenow.ListRequest{
			Table: list, Query: terms + "ORDERBYsys_id", Fields: fields, Keys: fields, Limit: directoryPage,
		})
		if err != nil && !servicenow.IsRefusal(err) {
			return found, err
		}
		for _, row := range rows {
			table := Table{Name: row.Keys[0], Label: row.Keys[1], View: isView, Access: Untried}
			if !isView {
				table.Extends = row.Keys[2]
			}
			if servicenow.CheckTableName(table.Name) == nil {
				found.tables = append(found.tables, table)
			}
		}
		if !isView && len(found.tables) == 0 {
			return directory{}, nil
		}
		found.hidden += hidden
	}
	slices.SortStableFunc(found.tables, func(a, b Table) int { return strings.Compare(a.Name, b.Name) })
	found.tables = slices.CompactFunc(found.tables, func(a, b Table) bool { return a.Name == b.Name })
	return found, nil
}
