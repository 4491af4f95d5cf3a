package capture

import (
	"context"
	"slices"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// classTree knows which class extends which. The audit files a delete under the row's own class, not the table read.
type classTree struct {
	loaded   bool
	loadedAt Stamp
	chains   map[string][]string
	// strangers are classes that were not there even after a reload, such as dropped tables.
	strangers map[string]bool
}

func (c *classTree) knows(class string) bool { return c.chains[class] != nil }

// ancestry returns a class and those that it extends. By certainAt even a lagging replica would know the class.
func (c *classTree) ancestry(ctx context.Context, src *source, class string, certainAt Stamp) ([]string, error) {
	mayHaveAppeared := c.loadedAt <= certainAt && servicenow.StampOf(src.client.Now()) > certainAt
	if !c.knows(class) && (!c.loaded || len(c.chains) > 0) && (!c.strangers[class] || mayHaveAppeared) {
		if err := c.load(ctx, src); err != nil {
			return nil, err
		}
		if c.strangers == nil {
			c.strangers = map[string]bool{}
		}
		c.strangers[class] = true
	}
	if c.knows(class) {
		return c.chains[class], nil
	}
	return []string{class}, nil
}

// load keeps what it knew if the user may not read sys_db_object.
func (c *classTree) load(ctx context.Context, src *source) error {
	now := servicenow.StampOf(src.client.Now())
	keys := []string{"sys_id", "name", "super_class"}
	var rows []servicenow.Row
	hidden := 0
	err := src.status.persist(ctx, func() (err error) {
		rows, hidden, err = src.client.ListAll(ctx, servicenow.ListRequest{
			Table: "sys_db_object", Query: "ORDERBYsys_id", Fields: keys, Keys: keys, Limit: DefaultPageSize,
		})
		return err
	})
	if err != nil && !servicenow.IsRefusal(err) {
		return err
	}
	if hidden > 0 && len(rows) > 0 {
		src.status.warnOnce("ACLs hide %d rows of sys_db_object; if one is a subclass of a table that is read, its deletes are missed. "+
			"Let the user read every row", hidden)
	}
	c.loaded, c.loadedAt = true, now
	if c.chains == nil {
		c.chains = map[string][]string{}
	}
	byID := make(map[string]servicenow.Row, len(rows))
	for _, row := range rows {
		if row.Keys[0] != "" && row.Has(2) {
			byID[row.Keys[0]] = row
		}
	}
	for _, row := range byID {
		var chain []string
		for ancestor, ok := row, true; ok && !slices.Contains(chain, ancestor.Keys[1]); ancestor, ok = byID[ancestor.Keys[2]] {
			chain = append(chain, ancestor.Keys[1])
		}
		c.chains[row.Keys[1]] = chain
	}
	return nil
}
