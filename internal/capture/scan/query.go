package scan

import (
	"context"

	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// CheckQuery holds a query that is not the table's own to the probe's checks of fields, since the instance would ignore a
// term on a misspelt one.
func CheckQuery(ctx context.Context, src *Source, query servicenow.Filter) error {
	if query.IsZero() {
		return nil
	}
	table := src.table
	table.Filter, table.Fields = query, nil
	src = NewSource(src.instance, table, src.monitor)
	found, err := (&sampler{src: src}).take(ctx, "", namedFields(table))
	if err != nil {
		return err
	}
	return checkFields(ctx, src, found.rows, catalog.Recent)
}
