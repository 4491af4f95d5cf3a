package catalog

import (
	"context"
	"slices"
	"sync"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Classes knows which class extends which, over the whole instance. It is empty until Load, and safe for concurrent use.
type Classes struct {
	client *servicenow.Client

	mu       sync.Mutex
	loaded   bool
	loadedAt servicenow.Stamp
	chains   map[string][]string
	// sought are the classes that a Load was made for. One that is still unknown may be a dropped table.
	sought map[string]bool
}

func newClasses(client *servicenow.Client) *Classes {
	return &Classes{client: client, chains: map[string][]string{}, sought: map[string]bool{}}
}

// Ancestry returns a class and those that it extends, nearest first. An unknown class stands alone.
func (c *Classes) Ancestry(class string) (chain []string, known bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if chain, known = c.chains[class]; !known {
		chain = []string{class}
	}
	return chain, known
}

// Family returns the tables and every known class that extends one of them, sorted, and when that was last read.
func (c *Classes) Family(tables []string) (classes []string, asOf servicenow.Stamp) {
	c.mu.Lock()
	defer c.mu.Unlock()
	classes = slices.Clone(tables)
	for class, chain := range c.chains {
		if slices.ContainsFunc(chain, func(ancestor string) bool { return slices.Contains(tables, ancestor) }) {
			classes = append(classes, class)
		}
	}
	slices.Sort(classes)
	return slices.Compact(classes), c.loadedAt
}

// Newest names the class that was made last, in one try at a small request. It is "" if the instance does not say.
func (c *Classes) Newest(ctx context.Context) string {
	fields := []string{"name"}
	page, _ := c.client.ListOnce(ctx, servicenow.ListRequest{
		Table: "sys_db_object", Query: "ORDERBYDESCsys_created_on", Fields: fields, Keys: fields, Limit: 1,
	})
	if len(page.Rows) == 0 {
		return ""
	}
	return page.Rows[0].Keys[0]
}

// WorthLoading reports whether Load might find a class that is unknown so far. By certainAt even a lagging replica
// would know it.
func (c *Classes) WorthLoading(class string, certainAt servicenow.Stamp) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if denied := c.loaded && len(c.chains) == 0; denied || c.chains[class] != nil {
		return false
	}
	return !c.sought[class] || (c.loadedAt <= certainAt && c.client.NowStamp() > certainAt)
}

// WereJustDenied reports whether Load has found no class at all, too recently for anyone to have mended that.
func (c *Classes) WereJustDenied() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.loaded && len(c.chains) == 0 && c.client.NowStamp() < c.loadedAt+servicenow.Seconds(Recent)
}

// Load reads every class, for the sake of one. If the user may not read them, it keeps what it knew. It returns how many
// ACLs hide among others that they show.
func (c *Classes) Load(ctx context.Context, sought string) (hidden int, err error) {
	now := c.client.NowStamp()
	rows, hidden, err := c.client.ListAll(ctx, servicenow.ListRequest{
		Table: "sys_db_object", Query: "ORDERBYsys_id", Fields: classFields, Keys: classFields, Limit: pageSize,
	})
	if err != nil && !servicenow.IsRefusal(err) {
		return 0, err
	}
	byID := make(map[string]servicenow.Row, len(rows))
	for _, row := range rows {
		if row.Keys[classID] != "" && row.Has(classParent) {
			byID[row.Keys[classID]] = row
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.loaded, c.loadedAt, c.sought[sought] = true, now, true
	for _, row := range byID {
		var chain []string
		for class, ok := row, true; ok && !slices.Contains(chain, class.Keys[className]); class, ok = byID[class.Keys[classParent]] {
			chain = append(chain, class.Keys[className])
		}
		c.chains[row.Keys[className]] = chain
	}
	if len(rows) == 0 {
		return 0, nil
	}
	return hidden, nil
}
