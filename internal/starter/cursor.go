package starter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/discover"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const updatedOn, createdOn = "sys_updated_on", "sys_created_on"

// chooseCursor decides how the table's changes are found.
func chooseCursor(ctx context.Context, explorer *discover.Explorer, table string) (*entry, error) {
	d, err := explorer.Describe(ctx, table)
	if err != nil {
		return nil, err
	}
	e := &entry{Name: d.Name}
	_, isUpdated := d.Field(updatedOn)
	// Without the dictionary, only its neighbours tell a stamp that ACLs hide from one that does not exist.
	isUpdated = isUpdated || shows(d, "sys_mod_count") || shows(d, "sys_updated_by")
	switch parts := partsOf(d); {
	case len(parts) > 0 && (d.View || !shows(d, "sys_id")):
		part, err := keyPart(ctx, explorer, d, parts)
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", table, err)
		}
		e.followView(d, part, parts)
	case len(d.Fields) == 0:
		e.note("Neither a row nor the dictionary shows its fields. " +
			"If it has no sys_updated_on, as logs do not, set cursor_field: sys_created_on.")
	case shows(d, updatedOn):
	case isUpdated:
		e.refreshInFull("The user may not read its sys_updated_on; grant that and run init again to follow changes.")
	case shows(d, createdOn):
		e.CursorField = createdOn
		e.note("Rows are only ever inserted. To skip the old rows of a large log, add start_from: now, or a date.")
	default:
		e.refreshInFull("It has no stamp that shows a change.")
	}
	return e, nil
}

func shows(d *discover.Description, name string) bool {
	field, found := d.Field(name)
	return found && !field.Hidden
}

// partsOf returns the prefixes of a view's tables, each with its underscore.
func partsOf(d *discover.Description) (prefixes []string) {
	for _, field := range d.Fields {
		prefix, isID := strings.CutSuffix(field.Name, "_sys_id")
		if isID && !field.Hidden && servicenow.CheckTableName(field.Name) == nil {
			prefixes = append(prefixes, prefix+"_")
		}
	}
	// A table may have a column of its own that ends like an id, such as table_sys_id.
	stamped := slices.DeleteFunc(slices.Clone(prefixes), func(p string) bool { return !shows(d, p+updatedOn) && !shows(d, p+createdOn) })
	if len(stamped) > 0 {
		return stamped
	}
	return prefixes
}

// keyPart picks the part of a view that no left join leaves empty, and that tells most of the sampled rows apart.
func keyPart(ctx context.Context, explorer *discover.Explorer, d *discover.Description, parts []string) (string, error) {
	ranks := map[string][]int{}
	for _, prefix := range parts {
		hasGaps, err := explorer.AnyEmpty(ctx, d.Name, prefix+"sys_id")
		if err != nil {
			return "", err
		}
		ids := map[string]bool{}
		for _, row := range d.Sample {
			ids[row[prefix+"sys_id"]] = true
		}
		// A view is usually named after its first table.
		isNamesake := strings.HasPrefix(strings.TrimPrefix(d.Name, "u_"), strings.TrimSuffix(prefix, "_"))
		ranks[prefix] = []int{oneIf(!hasGaps && !ids[""]), oneIf(shows(d, prefix+updatedOn)), len(ids), oneIf(isNamesake)}
	}
	return slices.MaxFunc(parts, func(a, b string) int { return slices.Compare(ranks[a], ranks[b]) }), nil
}

func (e *entry) followView(d *discover.Description, part string, parts []string) {
	e.IDField = part + "sys_id"
	switch {
	case shows(d, part+updatedOn):
		e.CursorField = part + updatedOn
	case shows(d, part+createdOn):
		e.CursorField = part + createdOn
	default:
		e.refreshInFull("A database view with no stamp that shows a change.")
		return
	}
	others := slices.DeleteFunc(slices.Clone(parts), func(p string) bool { return p == part })
	e.note("A database view, followed by its " + part + " table. Deletes are not seen, nor is a change to " +
		cmp.Or(strings.Join(others, " or "), "another table") + " alone.")
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
