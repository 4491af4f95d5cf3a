//go:build bench

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/snconnect/snconnect/internal/fake"
	"github.com/snconnect/snconnect/tests/harness"
)

// thousandTables copies them, changes each and follows them for a while, with the metrics and the status being polled.
func thousandTables(t *testing.T, r *report) {
	const tables, rowsEach, columns, following = 1000, 20, 40, 30 * time.Second
	in := fake.New(fake.Options{Bare: true, CountersOnly: true})
	definition := fake.Table{}
	for i := range columns {
		definition.Columns = append(definition.Columns, fake.Column{Name: fmt.Sprint("u_column_", i)})
	}
	ids := map[string][]string{}
	var entries []string
	for i := range tables {
		definition.Name = fmt.Sprint("u_table_", i)
		in.Define(definition)
		ids[definition.Name] = in.Seed(definition.Name, fake.Seeding{Rows: rowsEach})
		entries = append(entries, "{name: "+definition.Name+"}")
	}
	server := in.Serve()
	defer server.Close()

	pipeline := harness.StartPipeline(t, `
input:
  servicenow_table:
    url: '${URL}'
    auth: {username: `+fake.Username+`, password: `+fake.Password+`}
    table_defaults: {deletes: event, schema_mode: typed}
    tables: [`+strings.Join(entries, ", ")+`]
    checkpoint_cache: cursors
pipeline:
  processors: [{mapping: 'root = @table + " " + @operation + " " + @servicenow_sys_id'}]
output: {stdout: {}}
cache_resources: [{label: cursors, bolt: {path: '${STATE}/cursors.db'}}]
metrics: {prometheus: {add_process_metrics: true, add_go_metrics: true}}
`, harness.Env{"URL": server.URL, "STATE": t.TempDir()})
	// watch asks for what a scraper and an open console do.
	watch := func() (metrics string) {
		pipeline.Get("/servicenow/status")
		pipeline.Get("/servicenow/history")
		_, metrics = pipeline.Get("/metrics")
		return metrics
	}
	awaitEach := func(operation string, each int) {
		await(t, pipeline, 2*time.Second, "each table's "+operation, func() bool {
			watch()
			return strings.Count(pipeline.Stdout(), " "+operation+" ") >= tables*each
		})
	}
	awaitEach("read", rowsEach)
	for table, rows := range ids {
		in.Update(table, rows[0], fake.Row{"u_column_0": "changed"})
		in.Delete(table, rows[1])
	}
	awaitEach("update", 1)
	awaitEach("delete", 1)
	for range following / (2 * time.Second) {
		await(t, pipeline, time.Second, "every table's metrics", func() bool {
			return strings.Count(watch(), "\nservicenow_lag_seconds{") == tables
		})
		time.Sleep(2 * time.Second)
	}
	peak := pipeline.PeakRSS()
	stop(t, pipeline)
	require.Equal(t, tables*(rowsEach+2), strings.Count(pipeline.Stdout(), "\n"), "messages")
	r.atMost("peak RSS, 1,000 typed tables with deletes", memoryTarget, float64(peak), megabytes, "")
}
