package tail

import (
	"context"
	"slices"
	"time"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// afterRootFailure is how long a root table that cannot be read is left alone.
const afterRootFailure = 10 * time.Minute

// Hierarchy finds the rows that may have left a table by reclassification. Such a row shows only in the table at the
// root, and nothing there says where it came from, so every changed row of another class counts.
//
// The root may be closed to a user who can read the table, so no failure here stops the table's own rows.
type Hierarchy struct {
	table   string
	root    *scan.Source
	monitor *health.Monitor
	// closedUntil puts off the next try after a failure.
	closedUntil time.Time
}

// NewHierarchy returns nil for a table that extends no other. sample is the id of one of its rows, or "".
func NewHierarchy(ctx context.Context, src *scan.Source, monitor *health.Monitor, sample string) (*Hierarchy, error) {
	table := src.Table()
	h := &Hierarchy{table: table.Name, monitor: monitor}
	chain, known, err := h.lineage(ctx, src.Instance(), table.Name, 0)
	if err == nil && !known {
		monitor.WarnOnce("the user cannot read this table's entry in sys_db_object, so if it extends another, " +
			"on_filter_exit misses the rows that are reclassified out of it")
	}
	if err != nil || len(chain) == 1 {
		return nil, err
	}
	h.root = scan.NewSource(src.Instance(), scan.Table{
		Name: chain[len(chain)-1], IDField: table.IDField, CursorField: table.CursorField, ByClass: true, SkipBadRows: true,
		NoDomain: table.NoDomain, Category: table.Category, PageSize: table.PageSize,
	}, monitor)
	if sample == "" {
		return h, nil
	}
	// A denied table can look like a quiet one.
	switch found, err := h.root.LookupAll(ctx, scan.Read{}, []string{sample}); {
	case err != nil:
		h.fail(ctx, err)
	case len(found) == 0 || found[0].Class == h.root.Table().Name:
		h.warn("it does not show this table's rows with their class")
	}
	return h, ctx.Err()
}

// rootOf returns the table at the top of a table's hierarchy, as far as the classes are known.
func rootOf(classes *catalog.Classes, table string) string {
	chain, _ := classes.Ancestry(table)
	return chain[len(chain)-1]
}

// Scan calls each with the keys of the updated rows of other classes that a read of the root has. A nil Hierarchy has none.
func (h *Hierarchy) Scan(ctx context.Context, read scan.Read, each func([]servicenow.Record) error) error {
	if h == nil || time.Now().Before(h.closedUntil) {
		return nil
	}
	var failure error
	err := h.root.Scan(ctx, read, func(rows []servicenow.Record, _ checkpoint.Position) error {
		others, err := h.ofOtherClasses(ctx, rows)
		if err == nil && len(others) > 0 {
			err = each(others)
		}
		failure = err
		return err
	})
	if err != nil && failure == nil {
		h.fail(ctx, err)
		return ctx.Err()
	}
	return failure
}

// Among is Scan for some ids.
func (h *Hierarchy) Among(ctx context.Context, ids []string) ([]servicenow.Record, error) {
	if h == nil {
		return nil, nil
	}
	rows, err := h.root.LookupAll(ctx, scan.Read{}, ids)
	if servicenow.IsRefusal(err) {
		h.fail(ctx, err)
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return h.ofOtherClasses(ctx, rows)
}

// ofOtherClasses leaves out a row that was never updated, which has had no other class, and one whose class is unknown.
func (h *Hierarchy) ofOtherClasses(ctx context.Context, rows []servicenow.Record) (others []servicenow.Record, err error) {
	instance, classKey := h.root.Instance(), scan.FirstExtraKey
	for _, row := range rows {
		if row.ModCount == 0 || row.Keys[classKey] == "" {
			continue
		}
		chain, known, err := h.lineage(ctx, instance, row.Keys[classKey], row.Stamp+instance.Window)
		if err != nil {
			return nil, err
		}
		if known && !slices.Contains(chain, h.table) {
			row.Class = "" // The one that it had here is not known.
			others = append(others, row)
		}
	}
	return others, nil
}

func (h *Hierarchy) lineage(ctx context.Context, in scan.Instance, class string, certainAt servicenow.Stamp) (chain []string, known bool, err error) {
	err = h.monitor.Retry(ctx, func() (err error) {
		chain, known, err = in.Catalog.Classes().Lineage(ctx, class, certainAt)
		return err
	})
	return chain, known, err
}

func (h *Hierarchy) fail(ctx context.Context, err error) {
	if ctx.Err() == nil {
		h.closedUntil = time.Now().Add(afterRootFailure)
		h.warn(err.Error())
	}
}

func (h *Hierarchy) warn(cause string) {
	root := h.root.Table()
	h.monitor.WarnOnce("on_filter_exit misses the rows that are reclassified out of this table, because they show only in %s: %s. "+
		"Let the user read and query its %s, %s, sys_mod_count and sys_class_name; `snconnect verify --repair` removes the rows that were missed",
		root.Name, cause, root.IDField, root.CursorField)
}
