package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// ErrNoDictionary means that the user may not read the table's definition, or that it has none, as a view does not.
var ErrNoDictionary = errors.New("the table's definition cannot be read from sys_db_object and sys_dictionary")

// errNotListed is the ErrNoDictionary of a table for which sys_db_object shows no row.
var errNotListed = fmt.Errorf("%w", ErrNoDictionary)

const (
	pageSize            = 1000
	maxInheritanceDepth = 32
)

// classFields are read from sys_db_object, in the order of the constants below.
var classFields = []string{"sys_id", "name", "super_class"}

const (
	classID = iota
	className
	classParent
)

// Column is a field's definition.
type Column struct {
	// Type is the internal_type, such as string, integer or glide_date_time.
	Type string
	// Reference is the table that a reference field points to.
	Reference string
}

// CheckAttributeStore refuses -> after a field that is known to have no attributes. The error follows a setting's name.
func (c Column) CheckAttributeStore(field string) error {
	if c.Type == "" || strings.Contains(c.Type, "dynamic") {
		return nil
	}
	return fmt.Errorf("has -> after %s, which is of type %s and no dynamic attribute store, and the instance would "+
		"ignore that term; remove the -> part, or write a dot to follow a reference", field, c.Type)
}

// Definition is what the dictionary says of a table.
type Definition struct {
	// Ancestry is the table and those that it extends, nearest first.
	Ancestry []string
	// Columns includes inherited ones; a child's definition wins.
	Columns map[string]Column
	// Lengths holds each column's max_length, or 0. Instances do not always enforce it.
	Lengths map[string]int
	// Partial is set when ACLs hid some of the definition, so a field missing from Columns may still exist.
	Partial bool
}

// ImportStateField is a column of every staging table, and of no other.
const ImportStateField = "sys_import_state"

// IsStaging reports whether the table is an import set's, whose rows are transformed into other tables.
func (d Definition) IsStaging() bool {
	_, hasState := d.Columns[ImportStateField]
	return hasState || slices.Contains(d.Ancestry, "sys_import_set_row")
}

func readDefinition(ctx context.Context, client *servicenow.Client, table string) (Definition, error) {
	chain, err := readAncestry(ctx, client, table)
	if err != nil {
		return Definition{}, err
	}
	rows, hidden, err := readColumns(ctx, client, chain)
	if err != nil {
		return Definition{}, refusalAsNoDictionary(err)
	}
	definition := definitionOf(chain, rows)
	if len(definition.Columns) == 0 {
		return Definition{}, ErrNoDictionary
	}
	definition.Partial = hidden > 0
	return definition, nil
}

// readColumns returns the dictionary's rows for some tables, without those of their parents.
func readColumns(ctx context.Context, client *servicenow.Client, tables []string) (rows []servicenow.Row, hidden int, err error) {
	keys := []string{"name", "element", "internal_type", "reference", "max_length", "sys_id"}
	return client.ListAll(ctx, servicenow.ListRequest{
		Table: "sys_dictionary", Query: "nameIN" + strings.Join(tables, ",") + "^ORDERBYsys_id",
		Fields: keys, Keys: keys, Limit: pageSize,
	})
}

func definitionOf(chain []string, rows []servicenow.Row) Definition {
	definition := Definition{Ancestry: chain, Columns: map[string]Column{}, Lengths: map[string]int{}}
	for _, owner := range slices.Backward(chain) {
		for _, row := range rows {
			if name := row.Keys[1]; row.Keys[0] == owner && name != "" {
				definition.Columns[name] = Column{Type: row.Keys[2], Reference: row.Keys[3]}
				definition.Lengths[name], _ = strconv.Atoi(row.Keys[4])
			}
		}
	}
	return definition
}

// readAncestry follows parents by id, because a dot-walk that is denied looks like a table with no parent.
func readAncestry(ctx context.Context, client *servicenow.Client, table string) ([]string, error) {
	if err := servicenow.CheckTableName(table); err != nil {
		return nil, err
	}
	var chain []string
	for field, value := className, table; value != ""; {
		if len(chain) == maxInheritanceDepth || servicenow.CheckValue(value) != nil {
			return nil, fmt.Errorf("%w: the parents of %s make no sense", ErrNoDictionary, table)
		}
		page, err := client.List(ctx, servicenow.ListRequest{
			Table: "sys_db_object", Query: classFields[field] + "=" + value, Fields: classFields, Keys: classFields, Limit: 2,
		})
		if err != nil {
			return nil, refusalAsNoDictionary(err)
		}
		if len(chain) == 0 && len(page.Rows) == 0 {
			return nil, errNotListed
		}
		at := slices.IndexFunc(page.Rows, func(row servicenow.Row) bool { return row.Keys[field] == value })
		if at < 0 || !page.Rows[at].Has(classParent) || !isTableName(page.Rows[at].Keys[className]) {
			return nil, ErrNoDictionary
		}
		chain = append(chain, page.Rows[at].Keys[className])
		field, value = classID, page.Rows[at].Keys[classParent]
	}
	return chain, nil
}

func refusalAsNoDictionary(err error) error {
	if servicenow.IsRefusal(err) {
		return fmt.Errorf("%w: %v", ErrNoDictionary, err)
	}
	return err
}
