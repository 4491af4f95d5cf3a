package scan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// classField names a row's own class.
const classField = "sys_class_name"

// classTries is how often a row that keeps changing, or that a replica may still lack, is sought in its class's table.
const classTries = 3

// classReader fetches whole rows from the tables of their own classes, since a base table serves only its own columns.
//
// The base table alone decides which rows a read has. A class's table gives only their columns, so one that ignores a
// filter, hides rows or refuses the user can neither add a row nor lose one.
type classReader struct {
	base *Source

	mu      sync.Mutex
	sources map[string]*Source
}

// sourceOf shares the page size among the classes, so that none has to start small.
func (c *classReader) sourceOf(class string) *Source {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sources[class] == nil {
		table := c.base.table
		// A class that hides the stamp must not stop the table. Its rows then match no listed version.
		table.Name, table.NeedsNoStamp = class, true
		src := NewSource(c.base.instance, table, c.base.monitor)
		src.wholeSize = c.base.wholeSize
		c.sources[class] = src
	}
	return c.sources[class]
}

// classRows is what the tables of some classes have shown.
type classRows struct {
	byID map[string]servicenow.Record
	// refused holds the classes that the user may not read, or not by id.
	refused map[string]bool
}

// whole returns rows of r that have been listed, in that order, and leaves out those that have left r since. A row that
// its class will not show comes from the base table, marked as Partial. shown are rows that classes have shown already.
func (c *classReader) whole(ctx context.Context, r Read, listed, shown []servicenow.Record) ([]servicenow.Record, error) {
	fetched, done := classRows{byID: byID(shown), refused: map[string]bool{}}, make(map[string]servicenow.Record, len(listed))
	var partial []servicenow.Record
	for try, pending := 1, listed; len(pending) > 0; try++ {
		if err := c.fetch(ctx, pending, fetched); err != nil {
			return nil, err
		}
		var differing []servicenow.Record
		for _, row := range pending {
			if own, found := fetched.byID[row.ID]; found && liesBetween(own, row, row) {
				done[row.ID] = inVersionOf(own, row)
			} else if fetched.refused[row.Class] {
				partial = append(partial, row)
			} else {
				differing = append(differing, row)
			}
		}
		// Each has been updated, reclassified, hidden or deleted since it was listed, and the base table tells which.
		relisted, err := c.base.findPage(ctx, r.keysOnly(), idsOf(differing))
		if err != nil {
			return nil, err
		}
		before := byID(differing)
		pending = nil
		for _, now := range relisted {
			own, found := fetched.byID[now.ID]
			switch {
			case found && liesBetween(own, before[now.ID], now):
				done[now.ID] = own
			case try < classTries && (c.mayLag(now) || !liesBetween(now, before[now.ID], before[now.ID])):
				delete(fetched.byID, now.ID)
				pending = append(pending, now)
			default:
				partial = append(partial, now)
			}
		}
	}
	if err := c.addPartial(ctx, r, partial, done); err != nil {
		return nil, err
	}
	rows := make([]servicenow.Record, 0, len(done))
	for i := range listed {
		if row, found := done[listed[i].ID]; found {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// fetch looks up, each in its own class, the listed rows that it does not have yet.
func (c *classReader) fetch(ctx context.Context, listed []servicenow.Record, into classRows) error {
	wanted := map[string][]string{}
	for i := range listed {
		if _, has := into.byID[listed[i].ID]; !has {
			wanted[listed[i].Class] = append(wanted[listed[i].Class], listed[i].ID)
		}
	}
	bytes := 0
	for _, row := range into.byID {
		bytes += len(row.JSON)
	}
	var mu sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(c.base.instance.Parallelism)
	for _, class := range slices.Sorted(maps.Keys(wanted)) {
		group.Go(func() error {
			// No end needs proving, since what is missing is asked of the base table.
			rows, err := c.sourceOf(class).findPage(ctx, Read{Whole: true, Provisional: true}, wanted[class])
			mu.Lock()
			defer mu.Unlock()
			switch {
			case servicenow.IsRefusal(err), errors.Is(err, errDroppedTerm):
				into.refused[class] = true
				return nil
			case err != nil:
				return fmt.Errorf("reading the class %s: %w", class, err)
			}
			for _, row := range ofClass(rows, class) {
				into.byID[row.ID], bytes = row, bytes+len(row.JSON)
			}
			if len(listed) > 1 && bytes > maxPageBytes {
				return errTooHeavy
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *classReader) addPartial(ctx context.Context, r Read, listed []servicenow.Record, done map[string]servicenow.Record) error {
	rows, err := c.base.findPage(ctx, r, idsOf(listed))
	for _, row := range rows {
		row.Partial = row.Class != c.base.table.Name
		done[row.ID] = row
		if row.Partial {
			c.base.monitor.Caution("rows of the class %[1]s are sent with only the columns of %[2]s, because the user cannot read them "+
				"in the table %[1]s. Grant that, then send them again: `snconnect resend` with `--query sys_class_name=%[1]s`",
				row.Class, c.base.table.Name)
		}
	}
	return err
}

// mayLag reports whether a replica can still be without this version.
func (c *classReader) mayLag(row servicenow.Record) bool {
	return row.Stamped && row.Stamp >= c.base.Now()-c.base.instance.Window
}

// liesBetween reports whether a row is a version from first to last, and of the class that it has in last.
func liesBetween(row, first, last servicenow.Record) bool {
	return row.Class == last.Class && compareVersions(first, row) <= 0 && compareVersions(row, last) <= 0
}

func compareVersions(a, b servicenow.Record) int {
	if a.ModCount < 0 || b.ModCount < 0 {
		return cmp.Compare(a.Stamp, b.Stamp)
	}
	return cmp.Or(cmp.Compare(a.Stamp, b.Stamp), cmp.Compare(a.ModCount, b.ModCount))
}

// inVersionOf keeps a row that comes without its mod count from looking like another version than the one listed.
func inVersionOf(row, listed servicenow.Record) servicenow.Record {
	row.ModCount = listed.ModCount
	return row
}

// ofClass leaves out the rows that have moved to a subclass, whose columns the class's own table does not serve.
func ofClass(rows []servicenow.Record, class string) []servicenow.Record {
	return slices.DeleteFunc(rows, func(row servicenow.Record) bool { return row.Class != class })
}

func byID(rows []servicenow.Record) map[string]servicenow.Record {
	index := make(map[string]servicenow.Record, len(rows))
	for _, row := range rows {
		index[row.ID] = row
	}
	return index
}

func idsOf(rows []servicenow.Record) []string {
	ids := make([]string, len(rows))
	for i := range rows {
		ids[i] = rows[i].ID
	}
	return ids
}
