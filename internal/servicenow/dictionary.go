package servicenow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// ErrNoDictionary means that the user may not read the table's definition, or that it has none, as a view does not.
var ErrNoDictionary = errors.New("the table's definition cannot be read from sys_db_object and sys_dictionary")

const (
	dictionaryPage      = 1000
	maxInheritanceDepth = 32
)

// Column is a field's definition.
type Column struct {
	// Type is the internal_type, such as string, integer or glide_date_time.
	Type string
	// Reference is the table that a reference field points to.
	Reference string
}

// Definition is what the dictionary says of a table.
type Definition struct {
	// Columns includes inherited ones; a child's definition wins.
	Columns map[string]Column
	// Lengths holds each column's max_length, or 0. Instances do not always enforce it.
	Lengths map[string]int
	// Partial is set when ACLs hid some of the definition, so a field missing from Columns may still exist.
	Partial bool
}

// Ancestry returns the table and the tables that it extends, nearest first.
func (c *Client) Ancestry(ctx context.Context, table string) ([]string, error) {
	if err := CheckTableName(table); err != nil {
		return nil, err
	}
	var chain []string
	// Parents are followed by id, because a dot-walk that is denied looks like a table with no parent.
	field, value := "name", table
	for value != "" {
		if len(chain) == maxInheritanceDepth || CheckValue(value) != nil {
			return nil, fmt.Errorf("%w: the parents of %s make no sense", ErrNoDictionary, table)
		}
		keys := []string{"sys_id", "name", "super_class"}
		page, err := c.List(ctx, ListRequest{Table: "sys_db_object", Query: field + "=" + value, Fields: keys, Keys: keys, Limit: 2})
		if err != nil {
			return nil, dictionaryFailure(err)
		}
		at := slices.IndexFunc(page.Rows, func(row Row) bool { return row.Keys[slices.Index(keys, field)] == value })
		if at < 0 || !page.Rows[at].Has(2) || CheckTableName(page.Rows[at].Keys[1]) != nil {
			return nil, ErrNoDictionary
		}
		chain = append(chain, page.Rows[at].Keys[1])
		field, value = "sys_id", page.Rows[at].Keys[2]
	}
	return chain, nil
}

// Describe reads a table's definition. It keeps no cache.
func (c *Client) Describe(ctx context.Context, table string) (Definition, error) {
	chain, err := c.Ancestry(ctx, table)
	if err != nil {
		return Definition{}, err
	}
	keys := []string{"name", "element", "internal_type", "reference", "max_length"}
	rows, hidden, err := c.ListAll(ctx, ListRequest{
		Table: "sys_dictionary", Query: "nameIN" + strings.Join(chain, ",") + "^ORDERBYsys_id",
		Fields: keys, Keys: keys, Limit: dictionaryPage,
	})
	if err != nil {
		return Definition{}, dictionaryFailure(err)
	}
	definition := Definition{Columns: map[string]Column{}, Lengths: map[string]int{}, Partial: hidden > 0}
	for _, owner := range slices.Backward(chain) {
		for _, row := range rows {
			if row.Keys[0] == owner && row.Keys[1] != "" {
				definition.Columns[row.Keys[1]] = Column{Type: row.Keys[2], Reference: row.Keys[3]}
				definition.Lengths[row.Keys[1]], _ = strconv.Atoi(row.Keys[4])
			}
		}
	}
	if len(definition.Columns) == 0 {
		return Definition{}, ErrNoDictionary
	}
	return definition, nil
}

func dictionaryFailure(err error) error {
	if IsRefusal(err) {
		return fmt.Errorf("%w: %s", ErrNoDictionary, err.Error())
	}
	return err
}
