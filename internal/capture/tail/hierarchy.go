package tail

import (
	"context"
	"errors"
	"slices"

	"github.com/snconnect/snconnect/internal/capture/checkpoint"
	"github.com/snconnect/snconnect/internal/capture/health"
	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

// Hierarchy reads the rows that may have left a table by reclassification. Such a row shows only in the table at the
// root, and nothing there says where it came from, so it finds every changed row of another class.
//
// The root may be closed to a user who can read the table. That draws a warning, and is no error.
type Hierarchy struct {
	table, root string
	monitor     *health.Monitor
	// source reads the root, and waits out outages as sourceMonitor says.
	source        *scan.Source
	sourceMonitor *health.Monitor
	// impatient tries each request once.
	impatient bool
}

// NewHierarchy returns nil for a table that extends no other.
func NewHierarchy(ctx context.Context, src *scan.Source, monitor *health.Monitor) (*Hierarchy, error) {
	table := src.Table()
	h := &Hierarchy{table: table.Name, monitor: monitor, sourceMonitor: monitor}
	chain, known, err := h.lineage(ctx, src.Instance(), table.Name, 0)
	if err == nil && !known {
		monitor.WarnOnce("the user cannot read this table's entry in sys_db_object, so if it extends another, " +
			"on_filter_exit misses the rows that are reclassified out of it")
	}
	if err != nil || len(chain) == 1 {
		return nil, err
	}
	h.root = chain[len(chain)-1]
	h.source = scan.NewSource(src.Instance(), scan.Table{
		Name: h.root, IDField: table.IDField, CursorField: table.CursorField, ByClass: true, SkipBadRows: true,
		NoDomain: table.NoDomain, Category: table.Category, PageSize: table.PageSize,
	}, monitor)
	return h, nil
}

// StopWaiting makes each request fail at its first error, so that nothing waits for an outage of the root.
func (h *Hierarchy) StopWaiting() {
	h.impatient = true
	h.sourceMonitor = h.monitor.Impatient(health.Starting)
	h.source = scan.NewSource(h.source.Instance(), h.source.Table(), h.sourceMonitor)
}

// Probe warns if the root does not show a row of the table, because a denied table can look like a quiet one.
func (h *Hierarchy) Probe(ctx context.Context, id string) error {
	if h == nil || id == "" {
		return nil
	}
	switch found, err := h.source.LookupAll(ctx, scan.Read{}, []string{id}); {
	case err != nil:
		if servicenow.IsRefusal(err) || (!h.impatient && ctx.Err() == nil) {
			h.warn(err.Error())
		}
	case len(found) == 0 || found[0].Class == h.root:
		h.warn("it does not show this table's rows with their class")
	}
	return ctx.Err()
}

// rootOf returns the table at the top of a table's hierarchy, as far as the classes are known.
func rootOf(classes *catalog.Classes, table string) string {
	chain, _ := classes.Ancestry(table)
	return chain[len(chain)-1]
}

// rootFailure is an error of reading the root, rather than of dealing with its rows.
type rootFailure struct{ error }

// Scan calls each with the keys of the updated rows of other classes that a read of the root has. A nil Hierarchy has none.
func (h *Hierarchy) Scan(ctx context.Context, read scan.Read, each func([]servicenow.Record) error) error {
	if h == nil {
		return nil
	}
	err := h.scan(ctx, read, func(rows []servicenow.Record, _ checkpoint.Position) error { return each(rows) })
	if _, ofRoot := errors.AsType[rootFailure](err); !ofRoot {
		return err
	}
	if ctx.Err() == nil {
		h.warn(err.Error())
	}
	return ctx.Err()
}

func (h *Hierarchy) scan(ctx context.Context, read scan.Read, each func([]servicenow.Record, checkpoint.Position) error) error {
	var ofCaller error
	err := h.source.Scan(ctx, read, func(rows []servicenow.Record, at checkpoint.Position) error {
		others, err := h.ofOtherClasses(ctx, rows)
		if err != nil {
			return err
		}
		ofCaller = each(others, at)
		return ofCaller
	})
	if err == nil || ofCaller != nil {
		return ofCaller
	}
	return rootFailure{err}
}

// Among is Scan for some ids.
func (h *Hierarchy) Among(ctx context.Context, ids []string) ([]servicenow.Record, error) {
	if h == nil {
		return nil, nil
	}
	rows, err := h.source.LookupAll(ctx, scan.Read{}, ids)
	if servicenow.IsRefusal(err) {
		h.warn(err.Error())
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return h.ofOtherClasses(ctx, rows)
}

// ofOtherClasses leaves out a row that was never updated, which has had no other class, and one whose class is unknown.
func (h *Hierarchy) ofOtherClasses(ctx context.Context, rows []servicenow.Record) (others []servicenow.Record, err error) {
	instance, classKey := h.source.Instance(), scan.FirstExtraKey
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
	err = h.sourceMonitor.RetryDictionary(ctx, func() (err error) {
		chain, known, err = in.Catalog.Classes().Lineage(ctx, class, certainAt)
		return err
	})
	return chain, known, err
}

func (h *Hierarchy) warn(cause string) {
	root := h.source.Table()
	h.monitor.WarnOnce("on_filter_exit misses the rows that are reclassified out of this table, because they show only in %s: %s. "+
		"Let the user read and query its %s, %s, sys_mod_count and sys_class_name; `snconnect verify --repair` removes the rows that were missed",
		root.Name, cause, root.IDField, root.CursorField)
}
