package capture

import (
	"context"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/capture/scan"
	"github.com/snconnect/snconnect/internal/servicenow"
)

const archivePrefix = "ar_"

// Archive finds the rows that archive rules have moved out of a table. Each class has a flat table of its own for them,
// ar_<class>, but only if it has a rule. It is not safe for concurrent use.
type Archive struct {
	table  *TableConfig
	access access
	// sources is nil until the first use. One that turns out to be absent or unreadable is dropped.
	sources []*scan.Source
	// Unreadable names the archive tables that exist, but that the user may not read.
	Unreadable []string
}

// Among returns the name of the archive table that holds each of the ids, by lower-case id.
func (a *Archive) Among(ctx context.Context, ids []string) (map[string]string, error) {
	archived := map[string]string{}
	if len(ids) == 0 {
		return archived, nil
	}
	return archived, a.each(ctx, func(source *scan.Source) error {
		records, err := source.LookupAll(ctx, scan.Read{}, ids)
		if err != nil {
			return err
		}
		for _, record := range records {
			archived[strings.ToLower(record.ID)] = source.Table().Name
		}
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return archived[strings.ToLower(id)] != "" })
		hidden, err := source.HiddenAmong(ctx, ids)
		for _, id := range hidden {
			archived[strings.ToLower(id)] = source.Table().Name
		}
		return err
	})
}

// Numbered returns the ids of the archived rows that have a number.
func (a *Archive) Numbered(ctx context.Context, number string) (ids []string, err error) {
	err = a.each(ctx, func(source *scan.Source) error {
		found, err := scan.Where(ctx, source, source.Table().NumberField(), number)
		ids = append(ids, found.IDs()...)
		return err
	})
	return ids, err
}

// each fails only in an outage, during which an archived row would pass for a deleted one.
func (a *Archive) each(ctx context.Context, ask func(*scan.Source) error) error {
	if err := a.open(ctx); err != nil {
		return err
	}
	for _, source := range slices.Clone(a.sources) {
		err := ask(source)
		kind := servicenow.KindOf(err)
		switch {
		case err == nil:
			continue
		case ctx.Err() != nil, kind != 0 && !servicenow.IsRefusal(err):
			return err
		case kind == servicenow.KindTableDenied, kind == servicenow.KindQueryDenied, kind == 0:
			a.Unreadable = append(a.Unreadable, source.Table().Name)
		}
		a.sources = slices.DeleteFunc(a.sources, func(other *scan.Source) bool { return other == source })
	}
	return nil
}

// open always includes the table's own archive, since the user may not be allowed to list the tables.
func (a *Archive) open(ctx context.Context) error {
	if a.sources != nil || a.table.IDField != DefaultIDField {
		return nil
	}
	instance, own := a.access.source.Instance(), a.table.Name
	classes := instance.Catalog.Classes()
	if classes.WorthLoading(own, 0) {
		err := a.access.monitor.RetryDictionary(ctx, func() error {
			_, err := classes.Load(ctx, own)
			return err
		})
		if err != nil {
			return err
		}
	}
	ancestry, _ := classes.Ancestry(own)
	family, _ := classes.Family([]string{own})
	for _, class := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(ancestry, family)))) {
		if _, exists := classes.Ancestry(archivePrefix + class); exists || class == own {
			a.sources = append(a.sources, scan.NewSource(instance, scan.Table{
				Name: archivePrefix + class, IDField: DefaultIDField, CursorField: "sys_archived", NeedsNoStamp: true,
				NoDomain: a.table.NoDomain, PageSize: a.table.PageSize,
			}, a.access.monitor))
		}
	}
	return nil
}
