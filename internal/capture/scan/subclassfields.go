package scan

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
)

// subclassFinder returns a function that names the subclasses with one of the table's named fields. All of those are
// looked up at its first call.
func subclassFinder(ctx context.Context, src *Source) func(field string) ([]string, error) {
	find := sync.OnceValues(func() (owners map[string][]string, err error) {
		var starts []string
		for _, field := range namedFields(src.table) {
			start, _, _ := strings.Cut(field, ".")
			starts = append(starts, start)
		}
		err = src.monitor.RetryDictionary(ctx, func() (err error) {
			owners, err = src.instance.Catalog.SubclassesWith(ctx, src.table.Name, unique(starts))
			return err
		})
		return owners, err
	})
	return func(field string) ([]string, error) {
		owners, err := find()
		return owners[field], err
	}
}

// warnOfHiddenClass says nothing of a table without subclasses, whose rows need not name theirs.
func warnOfHiddenClass(ctx context.Context, src *Source) error {
	classes, table := src.instance.Catalog.Classes(), src.table.Name
	err := src.monitor.RetryDictionary(ctx, func() error {
		_, _, err := classes.Lineage(ctx, table, 0)
		return err
	})
	if family, _ := classes.Family([]string{table}); len(family) > 1 {
		src.monitor.Caution("rows have no %s, so despite subclass_fields they are sent with only the columns of %s; "+
			"let the user read that field", classField, table)
	}
	return err
}

func onlyInSubclasses(table, field string, subclasses []string, inQuery bool) error {
	const mostNamed = 5
	named := slices.Clone(subclasses[:min(len(subclasses), mostNamed)])
	if more := len(subclasses) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("%d more", more))
	}
	where := fmt.Sprintf("%s, which is not a column of %s but of its subclasses (%s)", field, table, strings.Join(named, ", "))
	if inQuery {
		return fmt.Errorf("query names %s, and the instance would ignore that term; write ref_%s.%s, or read the subclass itself",
			where, subclasses[0], field)
	}
	return fmt.Errorf("fields names %s; set subclass_fields: true to send it for the rows that have it, or read the subclass itself", where)
}
