package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// maxNameList is the longest list of names, in bytes, that goes into a query.
const maxNameList = 3000

// Lineage is Ancestry after loading the classes, if that might find this one. By certainAt even a lagging replica knows it.
func (c *Classes) Lineage(ctx context.Context, class string, certainAt servicenow.Stamp) (chain []string, known bool, err error) {
	if c.WorthLoading(class, certainAt) {
		_, err = c.Load(ctx, class)
	}
	chain, known = c.Ancestry(class)
	return chain, known, err
}

// OwnColumns reads, in one query, the columns that classes add to their parents', by class and name. It takes as many of
// the classes as fit, from the first on, and each of those has an entry. One that the user may not read about is empty.
func (c *Catalog) OwnColumns(ctx context.Context, classes []string) (map[string]map[string]Column, error) {
	classes = classes[:fitting(classes)]
	own := make(map[string]map[string]Column, len(classes))
	for _, class := range classes {
		own[class] = map[string]Column{}
	}
	rows, err := c.listColumns(ctx, "name", classes)
	for _, row := range rows {
		if columns, name := own[row.Keys[0]], row.Keys[1]; columns != nil && name != "" {
			columns[name] = Column{Type: row.Keys[2], Reference: row.Keys[3]}
		}
	}
	return own, err
}

// SubclassesWith returns, for each of the fields that any subclass of a table adds, those subclasses in order.
func (c *Catalog) SubclassesWith(ctx context.Context, table string, fields []string) (map[string][]string, error) {
	if _, known, err := c.classes.Lineage(ctx, table, 0); err != nil || !known {
		return nil, err
	}
	family, _ := c.classes.Family([]string{table})
	owners := map[string][]string{}
	for len(fields) > 0 && len(family) > 1 {
		n := fitting(fields)
		rows, err := c.listColumns(ctx, "element", fields[:n])
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if class, field := row.Keys[0], row.Keys[1]; class != table && slices.Contains(family, class) {
				owners[field] = append(owners[field], class)
			}
		}
		fields = fields[n:]
	}
	for _, classes := range owners {
		slices.Sort(classes)
	}
	return owners, nil
}

// listColumns finds nothing if the user may not read the dictionary.
func (c *Catalog) listColumns(ctx context.Context, by string, names []string) ([]servicenow.Row, error) {
	names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isTableName(name) })
	if len(names) == 0 {
		return nil, nil
	}
	keys := []string{"name", "element", "internal_type", "reference"}
	rows, _, err := c.client.ListAll(ctx, servicenow.ListRequest{
		Table: "sys_dictionary", Query: by + "IN" + strings.Join(names, ",") + "^ORDERBYsys_id", Fields: keys, Keys: keys, Limit: pageSize,
	})
	if servicenow.IsRefusal(err) {
		return nil, nil
	}
	return rows, err
}

// fitting counts the leading names that fit in one query.
func fitting(names []string) (n int) {
	for used := 0; n < len(names) && used < maxNameList; n++ {
		used += len(names[n]) + len("%2C")
	}
	return n
}
