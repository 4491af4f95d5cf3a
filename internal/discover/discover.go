// Package discover finds out which tables an instance has, which of them the user may read, and what is in them.
package discover

import (
	"context"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// GrantDictionary is the remedy for a dictionary that cannot be read.
const GrantDictionary = "grant the user read access to sys_db_object and sys_dictionary, with their fields " +
	"(for views, also sys_db_view and sys_db_view_table)"

// sampleRows is enough to get past a few hidden ones.
const sampleRows = 20

// Access is what one small read of a table showed.
type Access string

// The values of Access.
const (
	Readable Access = "readable"
	// NoRows is a table that is empty, or whose first rows ACLs hide.
	NoRows  Access = "no_rows"
	Untried Access = "untried"

	denied  Access = "denied"
	missing Access = "missing"
)

// Table is a table or a view. Users depend on its JSON names.
type Table struct {
	Name    string `json:"name"`
	Label   string `json:"label,omitempty"`
	Extends string `json:"extends,omitempty"`
	View    bool   `json:"view,omitempty"`
	Access  Access `json:"access"`
	// Fields is filled in only by Describe.
	Fields []Field `json:"fields,omitempty"`
}

// Explorer only reads. It is not safe for concurrent use.
type Explorer struct {
	client  *servicenow.Client
	catalog *catalog.Catalog
	// every is the whole list of tables, once it has been needed.
	every *directory
}

// New makes no request.
func New(client *servicenow.Client) *Explorer {
	return &Explorer{client: client, catalog: catalog.New(client)}
}

// sample reads a few rows, without the count, which is slow on a large table. No fields means all.
func (e *Explorer) sample(ctx context.Context, table string, fields ...string) (rows []servicenow.Row, err error) {
	req := servicenow.ListRequest{Table: table, Fields: fields, Keys: []string{"sys_id"}, Limit: sampleRows}
	err = e.client.Retry(ctx, func() error {
		page, err := e.client.ListShrinking(ctx, &req, req.Halve)
		rows = page.Rows
		return err
	})
	return rows, err
}

// accessOf fails only if a sample's failure says nothing about the table.
func accessOf(rows []servicenow.Row, failure error) (Access, error) {
	switch {
	case servicenow.KindOf(failure) == servicenow.KindUnknownTable:
		return missing, nil
	case servicenow.IsRefusal(failure):
		return denied, nil
	case failure != nil:
		return Untried, failure
	case len(rows) == 0:
		return NoRows, nil
	}
	return Readable, nil
}
