package capture

import (
	"context"

	"github.com/snconnect/snconnect/internal/capture/emit"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/tail"
	"github.com/snconnect/snconnect/internal/servicenow"
)

// Reclassified returns the keys of those rows with one of the ids that are now of a class outside the table.
func (i *Inspector) Reclassified(ctx context.Context, ids []string) ([]emit.Event, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	hierarchy, err := i.hierarchy(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := hierarchy.Among(ctx, ids)
	return emit.Reads(rows), err
}

// ScanOtherClasses calls each with the id of every updated row that is in the table's hierarchy, but not in the table.
func (i *Inspector) ScanOtherClasses(ctx context.Context, rows Rows, each func(id string)) error {
	hierarchy, err := i.hierarchy(ctx)
	if err != nil {
		return err
	}
	return hierarchy.Scan(ctx, rows.read(i.Table.CursorField), func(found []servicenow.Record) error {
		for _, row := range found {
			each(row.ID)
		}
		return nil
	})
}

func (i *Inspector) probeRoot(ctx context.Context, id string) error {
	hierarchy, err := i.hierarchy(ctx)
	if err != nil {
		return err
	}
	return hierarchy.Probe(ctx, id)
}

// hierarchy warns of a root table that cannot be read only if the reader needs it.
func (i *Inspector) hierarchy(ctx context.Context) (*tail.Hierarchy, error) {
	if i.Table.IDField != DefaultIDField || i.Table.CursorField != DefaultCursorField {
		return nil, nil
	}
	monitor := i.access.monitor
	if !i.Table.DeleteOnFilterExit {
		quiet := health.Config{Client: i.access.source.Instance().Client, Report: func(health.Finding) {}, GiveUp: i.givesUpOn}
		monitor = health.NewMonitor(quiet, health.Following)
	}
	return tail.NewHierarchy(ctx, i.access.source, monitor)
}
