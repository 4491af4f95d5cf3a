package capture

import (
	"context"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/servicenow"
)

// Removal is the event for a row that has gone. A table that sends no deletes of its own gets a tombstone.
func (i *Inspector) Removal(id string, at Stamp) Event {
	event := i.s.deleteEvent(id, at)
	if i.Table.Deletes == DeletesOff && !i.Table.DeleteOnFilterExit {
		event.Body = nil
	}
	return event
}

// ProbeDeletes checks that the table's deletes can be found, as the reader does at start-up.
func (i *Inspector) ProbeDeletes(ctx context.Context) error {
	return i.bounded(ctx, func(ctx context.Context) error {
		_, err := openDeletes(ctx, i.s)
		return err
	})
}

// DeletedSince returns the latest audited delete of each row, of any table, by lower-case id.
func (i *Inspector) DeletedSince(ctx context.Context, since Stamp) (map[string]Stamp, error) {
	return i.audited(ctx, []string{i.audit.conf.CursorField + ">=" + since.String()})
}

// DeletedAt is DeletedSince for the given ids. Rows whose delete was not audited, or has been pruned, are left out.
func (i *Inspector) DeletedAt(ctx context.Context, ids []string) (map[string]Stamp, error) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		return len(id) > 32 || strings.Contains(id, ",") || servicenow.CheckValue(id) != nil
	})
	var terms []string
	for part := range slices.Chunk(ids, maxIDsPerLookup) {
		terms = append(terms, "documentkeyIN"+strings.Join(part, ","))
	}
	deleted, err := i.audited(ctx, terms)
	if servicenow.KindOf(err) == servicenow.KindQueryDenied {
		return i.DeletedSince(ctx, 0) // The reader never queries that field, so the user may lack the right.
	}
	return deleted, err
}

func (i *Inspector) audited(ctx context.Context, terms []string) (map[string]Stamp, error) {
	deleted := map[string]Stamp{}
	return deleted, i.bounded(ctx, func(ctx context.Context) error {
		for _, term := range terms {
			err := i.audit.scan(ctx, read{terms: []string{term}}, func(records []record, _ Position) error {
				for _, r := range records {
					id := strings.ToLower(r.row.Keys[4])
					deleted[id] = max(deleted[id], r.stamp)
				}
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
