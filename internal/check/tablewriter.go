package check

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/snconnect/snconnect/internal/apply/tableapi"
	"github.com/snconnect/snconnect/internal/plugin/tableoutput"
	"github.com/snconnect/snconnect/internal/servicenow"
	"github.com/snconnect/snconnect/internal/servicenow/catalog"
)

func (c *checker) tableWriter(ctx context.Context, w writer) {
	client := w.client
	conf, _ := tableoutput.Parse(w.parsed) // It has passed once.
	lookedUp := slices.Concat(conf.Writer.CorrelationQuery.Fields(), conf.Writer.CorrelationFields)
	for _, table := range conf.Writer.Tables {
		page, err := list(ctx, client, table, slices.Concat([]string{"sys_id"}, lookedUp, []string{catalog.ImportStateField})...)
		if !c.verdict("table", table, err, "can be read, which settles lost answers; the right to write cannot be tried without writing") {
			continue
		}
		definition := c.dictionary(ctx, client, table, "a misspelt field shows only in the report of a write")
		hasImportState := func(row servicenow.Row) bool { return row.Keys[len(lookedUp)+1] != "" }
		if (definition != nil && definition.IsStaging()) || slices.ContainsFunc(page.Rows, hasImportState) {
			c.add(Warning, "table", table, "%s", tableapi.StagingWarning)
		}
		c.journal(ctx, client, definition)
		c.references(ctx, client, conf.Writer, table)
		for n, field := range lookedUp {
			start, _, isDotWalk := strings.Cut(field, ".")
			defined := true
			if definition != nil {
				_, defined = definition.Columns[start]
			}
			switch {
			case slices.ContainsFunc(page.Rows, func(row servicenow.Row) bool { return row.Has(n + 1) }):
				c.add(OK, "fields", table, "%s can be read for look-ups", field)
			case !defined || (len(page.Rows) > 0 && !isDotWalk):
				c.add(Failed, "fields", table, "look-ups name %s, which does not exist or which the user may not read, and the instance would ignore that term; "+
					"correct correlation_field or correlation_query, or grant read access", field)
			case definition == nil || isDotWalk:
				c.add(Warning, "fields", table, "no row shows whether %s exists; if it is misspelt, look-ups fail", field)
			}
		}
	}
}

// journal tries the table that shows whether a note was written. Most roles are served a count and no rows.
func (c *checker) journal(ctx context.Context, client *servicenow.Client, written *catalog.Definition) {
	isJournal := func(column catalog.Column) bool { return strings.HasPrefix(column.Type, "journal") }
	if written != nil && !slices.ContainsFunc(slices.Collect(maps.Values(written.Columns)), isJournal) {
		return
	}
	const table = "sys_journal_field"
	page, err := list(ctx, client, table, "value")
	if err == nil && len(page.Rows) == 0 { // Only now, since a count of this table is slow.
		err = withTimeLimit(ctx, func(ctx context.Context) (err error) {
			page, err = client.ListOnce(ctx, servicenow.ListRequest{Table: table, Fields: []string{"sys_id"}, Limit: 1, Count: true})
			return err
		})
	}
	if err == nil && (slices.ContainsFunc(page.Rows, hasFirstField) || (len(page.Rows) == 0 && page.Count <= 0)) {
		c.add(OK, "journal", table, "can be read, which shows whether a note was written when its answer is lost")
		return
	}
	c.add(Warning, "journal", table, "shows the user no entry, so a note whose answer is lost is looked for in the record's displayed "+
		"history, and may be repeated; if you write comments or work notes, grant the role audit_viewer")
}

func hasFirstField(row servicenow.Row) bool { return row.Has(0) }

// references tries the target of each column that is resolved by look-up.
func (c *checker) references(ctx context.Context, client *servicenow.Client, conf tableapi.Config, table string) {
	if len(conf.References) == 0 {
		return
	}
	var dict catalog.Definition
	_ = withTimeLimit(ctx, func(ctx context.Context) (err error) { // The dictionary check has reported any failure.
		dict, err = catalog.New(client).Describe(ctx, table, catalog.Fresh)
		return err
	})
	for _, column := range slices.Sorted(maps.Keys(conf.References)) {
		if _, defined := dict.Columns[column]; !defined && dict.Columns != nil && len(conf.Tables) > 1 {
			continue // It is for another of the tables.
		}
		subject, field := table+"."+column, conf.References[column]
		target, err := tableapi.ReferenceTarget(dict, table, column)
		var page servicenow.Page
		if err == nil {
			page, err = list(ctx, client, target, field, "sys_id")
		}
		switch {
		case err != nil:
			c.add(Failed, "references", subject, "%v", err)
		case slices.ContainsFunc(page.Rows, hasFirstField):
			c.add(OK, "references", subject, "is resolved by %s.%s, which can be read", target, field)
		case len(page.Rows) == 0:
			c.add(Warning, "references", subject, "the user sees no record of %s, so nothing will resolve; grant it read access", target)
		default:
			c.add(Failed, "references", subject, "%s has no field %s that the user may read; correct it, or grant read access", target, field)
		}
	}
}
